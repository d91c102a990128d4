/* SPDX-License-Identifier: BSD-2-Clause */
/* What syscalls.bpf.c shares with the loader. */
#pragma once

#include "calls_types.h"

/* A call's item is its ABI << 32 | its number in that ABI. */
enum syscall_abi {
	ABI_NATIVE,
	ABI_COMPAT, /* i386, or 32-bit Arm */
	ABI_X32,    /* numbers are without its marker bit */
	ABI_COUNT,
};

#define FILTERED_NUMBERS 1024
#define SYSCALL_ARGUMENTS 6
#define SYSCALL_RECORD_WORDS (SYSCALL_ARGUMENTS + 1) /* and the result */

struct syscalls_settings {
	__u64 wanted[ABI_COUNT * FILTERED_NUMBERS / 64];
	__u32 signal_returns[ABI_COUNT][2]; /* their results are not their own */
	__u32 record_at;		    /* places in a task's words */
	__u32 clock_at;
	__u32 snapshot_at;
	__u8 filters;
	__u8 excludes; /* `wanted` holds the calls that are not */
	__u8 arm64;
};

enum syscall_phase {
	PHASE_UNKNOWN,
	PHASE_INSIDE,
	PHASE_OUTSIDE,
	PHASE_ENTERING, /* the entry hook, which may be preempted, has started the clock */
};

/* Only the words in use exist: a struct timed_call; for records, the arguments; the clock and two
 * snapshots. */
struct syscall_task {
	__u64 phase;
	__u64 start_ns;
	__u64 listed_ns; /* the meter's until_ns, if it was disabled with this call unfinished */
	__u64 words[sizeof(struct timed_call) / sizeof(__u64) + SYSCALL_RECORD_WORDS +
		    3 * MAX_CLOCK_WORDS];
};
