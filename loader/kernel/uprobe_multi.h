/* SPDX-License-Identifier: BSD-2-Clause */
/* Links of many uprobes (Linux 6.6), which libbpf 1.1 cannot make. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ATTACH_UPROBE_MULTI 48

/* For process `pid`, or all if that is 0. Returns a descriptor or a negative errno. */
int uprobe_multi_link(int program, const char *path, const uint64_t *offsets,
		      const uint64_t *cookies, size_t count, bool returns, int pid);
