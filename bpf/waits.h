/* SPDX-License-Identifier: BSD-2-Clause */
/* How long a task has been runnable without running, and for how much of that a quota held it. */
#pragma once

#include "common.h"
#include "count_types.h"

#define NO_THROTTLE_CLOCK (~0ULL)

static __always_inline bool kernel_times_throttling(void)
{
	return bpf_core_field_exists(struct cfs_rq, throttled_clock_self_time) ||
	       bpf_core_field_exists(struct cfs_rq, throttled_clock_pelt_time);
}

/*
 * For how long in all a queue has been throttled, by its own quota or an ancestor's. The clock of
 * an idle CPU stands still, so `queue_now` may be ahead of it.
 */
static __always_inline __u64 throttle_clock(struct cfs_rq *queue, __u64 queue_now)
{
	struct rq *cpu_queue = PEEK(queue, rq);
	__u64 total, start;

	if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
		total = PEEK(queue, throttled_clock_self_time);
		start = PEEK(queue, throttled_clock_self);
	} else {
		total = PEEK(queue, throttled_clock_pelt_time);
		start = PEEK(queue, throttle_count) ? PEEK(queue, throttled_clock_pelt) : 0;
		queue_now += PEEK(cpu_queue, clock_pelt) - PEEK(cpu_queue, lost_idle_time) -
			     PEEK(cpu_queue, clock);
	}
	return start && (__s64)(queue_now - start) > 0 ? total + queue_now - start : total;
}

static __always_inline void wait_begin(struct wait *wait, struct task_struct *task, __u64 now)
{
	__u32 policy = PEEK(task, policy);

	wait->throttled_ns = 0;
	wait->throttle_clock = NO_THROTTLE_CLOCK;
	if (kernel_times_throttling() && policy != SCHED_FIFO && policy != SCHED_RR &&
	    policy != SCHED_DEADLINE) {
		struct cfs_rq *queue = PEEK(task, se.cfs_rq);
		struct rq *cpu_queue = PEEK(queue, rq);

		wait->queue_since_ns = PEEK(cpu_queue, clock);
		wait->throttle_clock = throttle_clock(queue, wait->queue_since_ns);
	}
	WRITE_ONCE(wait->since_ns, now);
}

/* The throttled part of a wait that has lasted `waited_ns` so far. */
static __always_inline __u64 wait_throttled(const struct wait *wait, struct task_struct *task,
					    __u64 waited_ns)
{
	__s64 here = 0;

	if (kernel_times_throttling() && wait->throttle_clock != NO_THROTTLE_CLOCK)
		here = (__s64)(throttle_clock(PEEK(task, se.cfs_rq),
					      wait->queue_since_ns + waited_ns) -
			       wait->throttle_clock);
	if (here < 0)
		here = 0;
	return wait->throttled_ns + here < waited_ns ? wait->throttled_ns + here : waited_ns;
}

/* Another queue has another clock. The balancer does not move tasks to a throttled one. */
static __always_inline void wait_leaves_queue(struct wait *wait, struct task_struct *task,
					      __u64 now)
{
	wait->throttled_ns = wait_throttled(wait, task, now - wait->since_ns);
	wait->throttle_clock = NO_THROTTLE_CLOCK;
}
