/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Time off the CPU. A task's stack is sent when it leaves the CPU, and its times when it is back.
 * So the loader knows who is asleep at any moment, and where.
 */
#pragma once

#include "profile_types.h"
#include "stream.h"

#define STATE_DEAD 0x80 /* TASK_DEAD */

struct profile_shared profile_shared;

static __always_inline bool kernel_times_waits(void)
{
	return kernel_sums_waits() && bpf_core_field_exists(struct sched_entity, cfs_rq);
}

/* The scheduler adds a wait to its sum only after the switch's tracepoint. */
static __always_inline __u64 time_waited(struct task_struct *task)
{
	struct cfs_rq *queue;
	struct rq *cpu_queue;
	__u64 queued, sum;

	if (!kernel_times_waits())
		return 0;
	queued = PEEK(task, sched_info.last_queued);
	sum = PEEK(task, sched_info.run_delay);
	queue = PEEK(task, se.cfs_rq);
	cpu_queue = PEEK(queue, rq);
	return queued ? sum + PEEK(cpu_queue, clock) - queued : sum;
}

static __always_inline bool is_asleep(const struct task_state *state)
{
	__u64 from_ns = READ_ONCE(profile_shared.from_ns);

	return state && from_ns && READ_ONCE(state->meter.since_ns) >= from_ns;
}

/* The last sixteenth is for the ends of sleeps that the loader knows of, or they would never end.
 */
static __always_inline bool has_room_for_stackless(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) <
	       stream.full_bytes + stream.wake_bytes;
}

static __always_inline void end_sleep(struct task_struct *task, struct task_state *state, __u64 now)
{
	__u64 since_ns = state->meter.since_ns;
	struct profile_record *record;
	struct record_head *head;
	struct owner owner = {};

	state->meter.since_ns = 0;
	if (state->meter.stackless && !has_room_for_stackless())
		return;
	/* The owner that it fell asleep with, so that the loader takes both records or neither. */
	__builtin_memcpy(&owner, state->meter.owner, OWNER_SHORT_SIZE);
	head = record_begin(NULL, task, &owner, now, sizeof(*record));
	if (!head)
		return;
	record = record_payload(head);
	*record = (struct profile_record){
		.kind = PROFILE_WAKE,
		.sleep = {task_handle(task), since_ns, time_waited(task) - state->meter.run_delay},
	};
	record_send(NULL, head);
}

/* For the running task, in case it got the CPU in a switch that the hook did not see. */
__noinline int end_unseen_sleep(void)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);

	if (is_asleep(state))
		end_sleep(task, state, bpf_ktime_get_ns() - time_since_arrival(task));
	return 0;
}

static __always_inline void describe_sleep(struct profile_record *record, struct task_struct *task,
					   enum profile_news kind, __u64 since_ns, bool runnable)
{
	record->kind = kind;
	record->runnable = runnable;
	record->sleep.task = task_handle(task);
	record->sleep.since_ns = since_ns;
}

static __always_inline void remember_sleep(struct task_state *state, struct task_struct *task,
					   const struct owner *owner, __u64 since_ns)
{
	__builtin_memcpy(state->meter.owner, owner, OWNER_SHORT_SIZE);
	state->meter.stackless = false;
	state->meter.run_delay = time_waited(task);
	barrier();
	WRITE_ONCE(state->meter.since_ns, since_ns);
}

/* Until its last switch, an exiting task waits and sleeps like any other. */
static __always_inline bool has_left_for_good(struct task_struct *task)
{
	return run_state(task) & STATE_DEAD;
}

static __always_inline struct task_state *sleeper_if_wanted(struct owner *owner,
							    struct task_struct *task)
{
	if (!owner_select(owner, task) || owner->kind != OWNER_TASK || !stream_wants(owner, task) ||
	    has_left_for_good(task))
		return NULL;
	return task_state_obtain(task);
}
