/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of system calls in each ABI of this architecture, from tables in the build. */
#pragma once

#include "ktally.h"
#include "syscalls_types.h"

#define SYSCALL_SET_WORDS (ABI_COUNT * FILTERED_NUMBERS / 64)

/* "x86_64", "i386" and "x32", or "arm64" and "arm". NULL for one that the architecture lacks. */
const char *syscall_abi_name(enum syscall_abi abi);
/* NULL for a number that the tables do not have. */
const char *syscall_name(enum syscall_abi abi, uint32_t number);
/* -1 for a name that the ABI does not have. */
int syscall_number(enum syscall_abi abi, const char *name);

/*
 * Parses a list of names, globs, numbers (in the native ABI) and classes such as %file. Sets the
 * bit abi * FILTERED_NUMBERS + number of each in the zeroed `set`.
 */
int syscall_set_parse(__u64 set[SYSCALL_SET_WORDS], const char *text, struct ktally_error *error);

struct syscall_description {
	const char *name;
	int numbers[ABI_COUNT]; /* -1 in an ABI that lacks it */
	char classes[96];	/* "%file %desc" */
};

/* Visits this architecture's calls by name, until `visit` returns nonzero. */
int syscall_walk(int (*visit)(void *context, const struct syscall_description *call),
		 void *context);
