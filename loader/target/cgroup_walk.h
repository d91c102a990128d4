/* SPDX-License-Identifier: BSD-2-Clause */
/* Walking a mounted cgroup tree. */
#pragma once

#include "target/hierarchy.h"

/* Visits every cgroup, parents first. `path` is "" for the root. Returns 0 or a negative errno. */
int cgroup_walk(const struct hierarchy *hierarchy,
		int (*visit)(void *context, uint64_t id, const char *path), void *context);
