/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread's own view of time off the CPU and of the CPUs' counters. It is kept up only while the
 * thread is inside a timed call, so only differences between two snapshots in one call mean
 * anything.
 *
 * While the thread runs, a counter's word is what to add to its CPU's reading. While it does not,
 * the word is that sum, standing still.
 */
#pragma once

#include "calls_types.h"
#include "counters.h"

#define SNAPSHOT_TRIES 2

const volatile struct calls_settings calls;

/* Adds `sign` times this CPU's readings to the counters' words of `words`. */
static __always_inline void add_readings(__u64 *words, __s64 sign)
{
	__u32 first = bpf_get_smp_processor_id() * counters.count, word = CLOCK_WORDS;

	for (__u32 i = 0; i < MAX_CALL_COUNTER_WORDS && i < counters.count; i++) {
		struct bpf_perf_event_value value = {};
		long err = read_counter(first + i, &value);

		/* An event that belongs to one kind of core is absent on the others. */
		if (err && err != -ENOENT) {
			words[CLOCK_BAD_READS]++;
			lose(LOSS_COUNTER_READS);
		}
		words[word++] += err ? 0 : sign * value.counter;
		if (i < counters.timed) {
			words[word++] += sign * value.enabled;
			words[word++] += sign * value.running;
		}
	}
}

static __always_inline void clock_switch_in(__u64 *clock, __u64 now)
{
	if ((__s64)(now - clock[CLOCK_OFF_SINCE]) > 0)
		clock[CLOCK_OFF_NS] += now - clock[CLOCK_OFF_SINCE];
	clock[CLOCK_OFF_SINCE] = 0;
	add_readings(clock, -1);
}

/* For the running task, in case it got the CPU in a switch that the hook did not see. */
static __always_inline void clock_catch_up(__u64 *clock, struct task_struct *task, __u64 now)
{
	if (!clock[CLOCK_OFF_SINCE])
		return;
	clock_switch_in(clock, now - time_since_arrival(task));
	if (counters.count) {
		lose(LOSS_UNSEEN_SWITCHES);
		send_news(NOTE_SWITCH_UNSEEN);
	}
}

static __always_inline void clock_switch_out(__u64 *clock, struct task_struct *task, __u64 now)
{
	clock_catch_up(clock, task, now);
	clock[CLOCK_OFF_SINCE] = now;
	add_readings(clock, 1);
}

/* If the thread is preempted before it has read the counters, they hold other tasks' counts too. */
static __always_inline void clock_snapshot(__u64 *snapshot, const __u64 *clock,
					   struct task_struct *task)
{
#pragma nounroll
	for (int tries = 0; tries < SNAPSHOT_TRIES; tries++) {
		for (__u32 i = CLOCK_OFF_NS; i < MAX_CLOCK_WORDS && i < calls.clock_words; i++)
			snapshot[i] = READ_ONCE(clock[i]);
		add_readings(snapshot, 1);
		snapshot[CLOCK_OFF_SINCE] =
			kernel_sums_waits() ? PEEK(task, sched_info.run_delay) : 0;
		if (!counters.count || snapshot[CLOCK_OFF_NS] == READ_ONCE(clock[CLOCK_OFF_NS]))
			return;
	}
	/* A value that no other snapshot has. */
	snapshot[CLOCK_BAD_READS] = ~snapshot[CLOCK_OFF_NS];
	lose(LOSS_COUNTER_READS);
}

static __always_inline __u64 at_most(__u64 value, __u64 most)
{
	return value < most ? value : most;
}

/* Fills in a call's first extra words from the snapshots at its two ends. */
static __always_inline void clock_difference(__u64 *extra, const __u64 *start, const __u64 *end,
					     __u64 duration)
{
	__u64 sound = start[CLOCK_BAD_READS] == end[CLOCK_BAD_READS] ? ~0ULL : 0;

	if (calls.off_cpu) {
		__u64 off = at_most(end[CLOCK_OFF_NS] - start[CLOCK_OFF_NS], duration);

		*extra++ = off;
		*extra++ = at_most(end[CLOCK_OFF_SINCE] - start[CLOCK_OFF_SINCE], off);
	}
	for (__u32 i = CLOCK_WORDS; i < MAX_CLOCK_WORDS && i < calls.clock_words; i++) {
		__s64 counted = (__s64)(end[i] - start[i]);

		/* It goes back if the CPU's events were reopened meanwhile. */
		*extra++ = counted & ~(counted >> 63) & sound;
	}
}
