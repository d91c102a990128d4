/* SPDX-License-Identifier: BSD-2-Clause */
/* What the meters that time calls share with the loader. */
#pragma once

#include "counter_types.h"
#include "histogram.h"
#include "table_types.h"

/* Beside its time, a call has these words, each only if it is in use, in this order. */
#define OFF_CPU_WORDS 2 /* off the CPU; waiting for it */
#define MAX_CALL_COUNTER_WORDS 24
#define MAX_OWN_WORDS 2
#define MAX_EXTRA_WORDS (OFF_CPU_WORDS + MAX_CALL_COUNTER_WORDS + MAX_OWN_WORDS)

/* A thread's clock is these words and one for each of the counters'. So is a snapshot of it. */
enum clock_word {
	CLOCK_OFF_SINCE, /* in a snapshot: the scheduler's sum of its waits for a CPU */
	CLOCK_OFF_NS,
	CLOCK_BAD_READS,
	CLOCK_WORDS,
};

#define MAX_CLOCK_WORDS (CLOCK_WORDS + MAX_CALL_COUNTER_WORDS)

struct calls_settings {
	__u64 slower_ns;
	__u32 extra_words;
	__u32 clock_words; /* 0 if neither counters nor off-CPU time are wanted */
	__u8 off_cpu;
};

struct calls_shared {
	__u64 from_ns;	/* when the meter was last enabled */
	__u64 until_ns; /* when it was disabled; 0 while it is enabled */
	__u64 walk_ns;	/* the time for which open calls are being listed */
};

/* Outcomes from 1 to 4095 are errnos. */
#define OUTCOME_RETURNED 0
#define OUTCOME_SOME_ERROR 4096 /* in the overflow cells */
#define OUTCOME_UNFINISHED 4097
#define OUTCOME_SIGSYS 4098

/* In place of a range, for a call whose start the kernel does not show. */
#define UNTIMED RANGES

/* One for each range of calls that returned, the same for those that failed, one for the
 * unfinished. */
#define CALL_OVERFLOW_CELLS (2 * (UNTIMED + 1) + 1)

struct call_key {
	__u64 item; /* what was called */
	__u32 range;
	__u32 outcome;
	struct owner owner;
};

/* Only the extra words in use exist. */
struct call_sums {
	__u64 seen_ns; /* 0 in an unused cell */
	__u64 calls;
	__u64 total_ns;
	__u64 max_ns;
	__u64 inverted_min_ns; /* ~min, so that it starts as 0 too */
	union {
		__u32 buckets[RANGE_BUCKETS];
		__u64 bucket_pairs[RANGE_BUCKETS / 2];
	};
	__u64 extra[MAX_EXTRA_WORDS];
};

struct call_cell {
	struct call_key key;
	struct call_sums sums;
};

/*
 * A call that is being counted; only the extra words in use exist. It is kept in its thread's
 * state: on the stack, older verifiers would follow each of its values along every path.
 */
struct timed_call {
	struct call_key key;
	__u64 end_ns;
	__u64 duration_ns;
	__u64 bucket;
	__u64 extra[MAX_EXTRA_WORDS];
};

#define CALL_WORDS (__builtin_offsetof(struct timed_call, extra) / sizeof(__u64))

/* A call that is in progress now. */
struct open_call {
	struct owner owner;
	__u64 item;
	__u64 so_far_ns;
};

/* The start of a record's own part. The call's extra words follow, and then the meter's. */
struct call_record {
	__u64 item;
	__u64 duration_ns;
	__u32 outcome;
	__u32 range;
};

struct call_cpu {
	struct cpu_control control;
	__u64 writers; /* probes that have counted a call, and have yet to send its record */
};
