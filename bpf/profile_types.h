/* SPDX-License-Identifier: BSD-2-Clause */
/* What profile.bpf.c shares with the loader. */
#pragma once

#include "stream_types.h"
#include "table_types.h"

#define MAX_PROFILE_EVENTS 16
#define MAX_BRANCHES 64
#define BRANCH_BYTES 24 /* a struct perf_branch_entry */
#define RATIO_BITS 24

struct profile_settings {
	__u64 periods[MAX_PROFILE_EVENTS]; /* of the tracepoints */
	__u64 ratio;			   /* for --when, with RATIO_BITS after the point */
	__u8 tests_ratio;
	__u8 below;
	__u8 cookies;
	__u8 sums; /* samples that need no unwinding are summed in the kernel */
	__u8 branches;
	__u8 off_cpu;
	__u8 names_threads; /* says whose each thread is, for samples that BPF does not see */
};

struct profile_shared {
	__u64 from_ns; /* when the meter was enabled; 0 while it is not */
	__u64 tested;  /* samples, against the ratio */
	__u64 passed;
};

enum profile_news {
	PROFILE_SAMPLE,
	PROFILE_SLEEP,
	PROFILE_SLEEP_FOUND, /* it began before the meter was enabled */
	PROFILE_WAKE,
	PROFILE_THREAD,
};

/* A record's payload. With branches, a sample's is followed by room for MAX_BRANCHES. */
struct profile_record {
	struct owner owner; /* as rows are cut */
	__u16 kind;
	__u8 event;
	__u8 runnable; /* a sleep that is all waiting */
	__u32 branch_count;
	union {
		struct {
			__u64 count;
			__u64 period;
		} sample;
		struct {
			__u64 task;
			__u64 since_ns;
			__u64 waited_ns;
		} sleep;
	};
};

/* The value is the first such sample's whole record, with the count and period of them all. */
struct profile_key {
	__u64 hash;
	__u64 event;
	struct owner owner; /* last, since only its short part may be in use */
};

#define PROFILE_STACK_AT (sizeof(struct record_head) + sizeof(struct profile_record))
#define PROFILE_ROW_SIZE (PROFILE_STACK_AT + MAX_TAKEN_FRAMES_SIZE)

struct profile_cpu {
	struct cpu_control control;
	__u64 whole; /* the two counters of the ratio, at the last sample or switch */
	__u64 part;
	__u64 hits[MAX_PROFILE_EVENTS]; /* of each tracepoint, since its last sample */
};

struct profile_task {
	__u64 since_ns; /* off the CPU, or 0 */
	__u64 run_delay;
	__u64 stackless; /* the record of its start was lost */
	__u64 owner[OWNER_SHORT_SIZE / sizeof(__u64)];
};
