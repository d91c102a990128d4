/* SPDX-License-Identifier: BSD-2-Clause */
/* A chip as a sysfs root, with the faults that its files can have. */
#pragma once

#define FUSE_USE_VERSION 31
#include <fuse3/fuse.h>

#include "chip.h"

enum fault {
	HEALTHY,
	DEAF,
	REFUSING,
	UNREADABLE,
	GARBLED,
	VANISHED,
	FAULTS
};

/* Returns NULL, having said why, if it cannot. */
struct fuse *tree_mount(struct chip *chip, const char *directory);
/* The glob is over paths below the hwmon device. Returns how many it matched. */
int tree_set_fault(const char *glob, enum fault fault);
