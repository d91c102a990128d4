/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "target_types.h"

#define MAX_COUNTERS 64

/*
 * A reading is a row of words. The counters that can be multiplexed come first, with three words
 * each: count, time enabled and time running. The others have one.
 */
#define TIMED_WORDS 3
#define MAX_COUNTER_WORDS (MAX_COUNTERS * TIMED_WORDS)

struct counter_settings {
	__u32 timed;
	__u32 count;
	__u8 have_times; /* bpf_perf_event_read_value can be used */
};
