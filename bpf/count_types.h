/* SPDX-License-Identifier: BSD-2-Clause */
/* What count.bpf.c shares with the loader. */
#pragma once

#include "counter_types.h"
#include "table_types.h"

/* What the scheduler's hook knows without reading a counter. The counters' words follow. */
enum count_word {
	WORD_TIME,
	WORD_SWITCHES,
	WORD_MIGRATIONS,
	WORD_WAIT,
	WORD_THROTTLED,
	FIXED_WORDS,
};

/* What --waits keeps per task. */
struct wait {
	__u64 since_ns;	      /* 0 when not waiting */
	__u64 queue_since_ns; /* the same moment by the run queue's clock */
	__u64 throttle_clock; /* of its present queue, then */
	__u64 throttled_ns;   /* on queues that it has left */
};

struct count_settings {
	__u8 migrations;
	__u8 waits;
};

struct count_shared {
	__u64 waits_from_ns; /* when the meter was last enabled */
	__u64 walk_ns;	     /* the time for which the tasks are being walked */
	__u8 tracks_waits;
};

/* Only the words in use exist. */
struct count_sums {
	__u64 seen_ns; /* when the owner last got a CPU; 0 in an unused cell */
	__u64 words[FIXED_WORDS + MAX_COUNTER_WORDS];
};

struct count_cell {
	struct owner owner;
	struct count_sums sums;
};

struct count_cpu {
	struct cpu_control control;
	__u64 switches; /* these three are not yet in the owner's cell */
	__u64 migrations;
	__u64 since_ns;
	__u64 running; /* the handle of the task that was last seen to get the CPU */
	struct owner owner;
	__u32 cell;
	__u32 cpu;
	char new_comm[COMM_SIZE];
	__u64 readings[MAX_COUNTER_WORDS];
};

/* A task that is waiting for a CPU now. */
struct open_wait {
	struct owner owner;
	__u64 wait_ns;
	__u64 throttled_ns;
};
