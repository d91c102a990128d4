/* SPDX-License-Identifier: BSD-2-Clause */
/* A perf-PID.map: the lines "START SIZE NAME" that a JIT writes as it makes code. */
#pragma once

#include "stacks/code_name.h"

#define PERF_MAP_MAX_SIZE ((uint64_t)256 << 20)

struct perf_map;

/* Takes over `fd`, and reads nothing yet. NULL when out of memory. */
struct perf_map *perf_map_open(int fd);
void perf_map_close(struct perf_map *map);

/* Reads what is new. Returns 1 if there was something, 0 if not, or -ENOMEM. */
int perf_map_refresh(struct perf_map *map);
/* By the last line that covers the address. The name lasts until the next refresh. */
struct code_name perf_map_find(const struct perf_map *map, uint64_t address);
/* Why some of it was not read, as a phrase, or NULL. */
const char *perf_map_problem(const struct perf_map *map);
