/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading this CPU's perf events. */
#pragma once

#include "common.h"
#include "counter_types.h"

#define NO_READING (~0ULL)

const volatile struct counter_settings counters;

/* Indexed by CPU * counters.count + counter. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} perf_events SEC(".maps");

static __always_inline long read_counter(__u32 index, struct bpf_perf_event_value *value)
{
	__s64 count;

	if (counters.have_times)
		return bpf_perf_event_read_value(&perf_events, index, value, sizeof(*value));
	count = (__s64)bpf_perf_event_read(&perf_events, index);
	value->counter = count;
	return count < 0 ? count : 0;
}

/*
 * Reads every counter into `last`, and adds to `sums`, unless that is NULL, what each has counted
 * since the reading that was there.
 */
static __always_inline void advance_counters(__u32 cpu, __u64 *last, __u64 *sums)
{
	__u32 word = 0;

	for (__u32 i = 0; i < MAX_COUNTERS && i < counters.count; i++) {
		struct bpf_perf_event_value value = {};
		long err = read_counter(cpu * counters.count + i, &value);
		bool timed = i < counters.timed;

		if (err) {
			/* An event that belongs to one kind of core is absent on the others. */
			if (err != -ENOENT && sums)
				lose(LOSS_COUNTER_READS);
			value.counter = NO_READING;
		} else if (sums && last[word] != NO_READING) {
			sums[word] += value.counter - last[word];
			if (timed) {
				sums[word + 1] += value.enabled - last[word + 1];
				sums[word + 2] += value.running - last[word + 2];
			}
		}
		last[word++] = value.counter;
		if (timed) {
			last[word++] = value.enabled;
			last[word++] = value.running;
		}
	}
}

static __always_inline __u32 counter_words(void)
{
	return counters.count + counters.timed * (TIMED_WORDS - 1);
}
