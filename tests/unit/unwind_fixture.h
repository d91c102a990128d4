/* SPDX-License-Identifier: BSD-2-Clause */
/* An address space for the unwinder's tests, whose programs are built in a scratch directory. */
#pragma once

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stacks/unwind.h"
#include "support/scratch.h"
#include "symbols/tables.h"

#define ROOM 160
#define MAX_REGIONS 16

static struct region {
	uint64_t start, end, bias;
	struct binary *binary; /* NULL for a JIT's code */
	struct unwind_table *table;
} regions[MAX_REGIONS];
static size_t region_count;
static char *root;

struct result {
	struct unwound frames[ROOM];
	size_t depth;
	bool cut;
};

static inline void forget_regions(void)
{
	for (; region_count; region_count--) {
		unwind_table_free(regions[region_count - 1].table);
		binary_close(regions[region_count - 1].binary);
	}
}

static inline void set_up(void)
{
	root = scratch_create();
	cr_assert_eq(chdir(root), 0);
}

static inline void tear_down(void)
{
	forget_regions();
	scratch_remove(root);
}

static inline bool succeeds(const char *command)
{
	return system(command) == 0; /* NOLINT(cert-env33-c): the commands are the tests' own */
}

#define run(command) cr_assert(succeeds(command), "failed: %s", command)
#define need(tool)                                                                                 \
	do {                                                                                       \
		if (!succeeds("command -v " tool " >/dev/null"))                                   \
			cr_skip_test(tool " is not installed");                                    \
	} while (0)

/* The file's code, from `start`, or with 0 at the file's own addresses. */
static inline struct region *map_file(const char *path, enum machine machine, uint64_t start)
{
	int fd = open(path, O_RDONLY), root_fd = open("/", O_PATH);
	struct region *region = &regions[region_count++];
	char *full = realpath(path, NULL);
	struct ktally_error error;

	cr_assert(full && region_count <= MAX_REGIONS);
	cr_assert_eq(binary_open(&region->binary, fd, full, root_fd, machine, &error), 0, "%s",
		     error.message);
	region->table = unwind_table_create(region->binary);
	for (size_t i = 0; i < region->binary->image.segment_count; i++) {
		const Elf64_Phdr *segment = &region->binary->image.segments[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		region->bias = start ? start - (segment->p_vaddr & -(uint64_t)getpagesize()) : 0;
		region->start = segment->p_vaddr + region->bias;
		region->end = region->start + segment->p_filesz;
	}
	free(full);
	close(fd);
	close(root_fd);
	return region;
}

static inline const struct region *region_at(uint64_t address)
{
	for (size_t i = 0; i < region_count; i++)
		if (address >= regions[i].start && address < regions[i].end)
			return &regions[i];
	return NULL;
}

static inline struct code_at find_code(void *context, uint64_t address)
{
	const struct region *region = region_at(address);

	(void)context;
	return region ? (struct code_at){true, region->table, address - region->bias}
		      : (struct code_at){0};
}

static inline const char *name_of(struct unwound frame)
{
	uint64_t address = frame.address - !frame.exact;
	const struct region *region = region_at(address);
	const struct function *function =
		region && region->binary
			? binary_function_at(region->binary, address - region->bias)
			: NULL;

	return function && function->name ? function->name : "?";
}

static inline struct result unwound(struct user_stack stack)
{
	struct result result;

	result.depth = unwind(&stack, find_code, NULL, result.frames, ROOM, &result.cut);
	return result;
}
