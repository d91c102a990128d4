/* SPDX-License-Identifier: BSD-2-Clause */
/* Real libraries to copy and map, each with a function whose place the dynamic loader tells. */
#pragma once

#include "stacks/spaces.h"

struct specimen {
	const char *function;
	const char *path;
	uint64_t address; /* of the function, in this process */
	uint64_t offset;  /* and in the file */
	uint64_t size;
};

/* Each of these aborts if it fails. */
struct specimen specimen_zlib(void);
struct specimen specimen_zstd(void);
/* Writes over the file, if there is one. */
void specimen_copy(const struct specimen *specimen, const char *path);
/* Maps all of a copy as code, at `start` unless that is 0, and returns where. */
uint64_t specimen_map(const struct specimen *specimen, const char *path, uint64_t start);

const struct ktally_frame *frame_at(struct spaces *spaces, uint32_t pid, uint64_t time_ns,
				    uint64_t address);
/* "?" if it has no name. */
const char *function_at(struct spaces *spaces, uint32_t pid, uint64_t time_ns, uint64_t address);
