/* SPDX-License-Identifier: BSD-2-Clause */
/* Single records, through a ring buffer. A full buffer drops and counts; it never blocks. */
#pragma once

#include "stacks.h"
#include "target.h"

#define IS_LITERAL_NULL(pointer) (__builtin_constant_p((pointer) == NULL) && (pointer) == NULL)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* Reading and writing records would make more of them, so the loader is left out unless named. */
static __always_inline bool stream_wants(const struct owner *owner, struct task_struct *task)
{
	return owner->process_selector || owner->thread_selector ||
	       (__u32)PEEK(task, tgid) != shared.own_process;
}

static __always_inline void *record_payload(struct record_head *head)
{
	return head + 1;
}

/* A record that is in a draft, if `drafted`, or else in the ring. A failure is counted. */
static __always_inline struct record_head *record_create(bool drafted, struct task_struct *task,
							 const struct owner *owner, __u64 now,
							 const __u64 payload_size)
{
	struct record_head *head;

	if (drafted) {
		struct draft *draft = draft_at(draft_claim());

		head = NULL;
		if (draft) {
			barrier_var(draft); /* or the compiler would add before it tests */
			head = &draft->head;
		}
	} else {
		head = bpf_ringbuf_reserve(&records, sizeof(*head) + payload_size, 0);
	}
	if (!head) {
		lose(LOSS_RECORDS);
		return NULL;
	}
	*head = (struct record_head){.owner = *owner, .made_ns = now, .payload_size = payload_size};
	head->owner.cpu = PEEK(task, wake_cpu);
	head->owner.tid = stream.own_pid_namespace ? visible_id(task) : PEEK(task, pid);
	head->owner.pid =
		stream.own_pid_namespace ? visible_id(PEEK(task, group_leader)) : PEEK(task, tgid);
	read_comm(task, head->owner.comm);
	return head;
}

/*
 * Starts a record of the running `task`, or without stacks of any if `context` is a literal NULL,
 * with room for a constant number of the meter's own words. `owner` is from owner_select(). Finish
 * it with record_send().
 */
static __always_inline struct record_head *record_begin(void *context, struct task_struct *task,
							const struct owner *owner, __u64 now,
							const __u64 payload_size)
{
	bool drafted = !IS_LITERAL_NULL(context) && stream_has_stacks();
	struct record_head *head = record_create(drafted, task, owner, now, payload_size);

	if (head && !IS_LITERAL_NULL(context))
		head->owner.cpu = bpf_get_smp_processor_id();
	if (head && drafted)
		take_stacks(context, head, payload_size);
	return head;
}

/* Waking the reader costs more than a record, so it mostly comes by its own timer. */
static __always_inline __u64 wakeup_flag(__u64 waiting, __u64 size)
{
	return waiting + size - stream.wake_bytes < 4 * size ? BPF_RB_FORCE_WAKEUP
							     : BPF_RB_NO_WAKEUP;
}

/* Sends a draft and releases it. Returns whether there was room. */
__noinline int draft_send(__u32 index)
{
	struct draft *draft = draft_at(index);
	__u64 waiting, size;
	bool sent = false;

	if (!stream_has_stacks() || !draft)
		return false;
	waiting = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
	size = record_size_of(&draft->head);
	barrier_var(size);
	if (waiting < stream.full_bytes && size <= stream.draft_bytes)
		sent = !bpf_ringbuf_output(&records, &draft->head, size,
					   draft->urgent ? BPF_RB_FORCE_WAKEUP
							 : wakeup_flag(waiting, size));
	if (!sent)
		lose(LOSS_RECORDS);
	draft_release(draft);
	return sent;
}

/* `context` is as it was for record_begin(). Returns whether there was room. */
static __always_inline bool record_send(void *context, struct record_head *head)
{
	if (!IS_LITERAL_NULL(context) && stream_has_stacks())
		return draft_send(draft_holding(head)->index);
	bpf_ringbuf_submit(head, wakeup_flag(bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA),
					     record_size_of(head)));
	return true;
}
