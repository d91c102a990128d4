/* SPDX-License-Identifier: BSD-2-Clause */
/* Single records, through a ring buffer. A full buffer drops and counts; it never blocks. */
#pragma once

#include "stream_types.h"
#include "target.h"

#define STACK_BYTES (MAX_FRAMES * sizeof(__u64))

const volatile struct stream_settings stream;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

/* Reading and writing records would make more of them, so the loader is left out unless named. */
static __always_inline bool stream_wants(const struct owner *owner, struct task_struct *task)
{
	return owner->process_selector || owner->thread_selector ||
	       (__u32)PEEK(task, tgid) != shared.own_process;
}

static __always_inline __u64 record_payload_offset(void)
{
	return sizeof(struct record_head) + (stream.user_stacks ? STACK_BYTES : 0) +
	       (stream.kernel_stacks ? STACK_BYTES : 0);
}

static __always_inline __u16 take_stack(void *context, void *frames, __u64 flags)
{
	long bytes = bpf_get_stack(context, frames, STACK_BYTES, flags);

	return bytes > 0 ? bytes / sizeof(__u64) : 0;
}

/*
 * Starts a record of the running `task`, or without stacks of any if `context` is a literal NULL,
 * with room for a constant number of the meter's own bytes at record_payload_offset(). `owner` is
 * from owner_select(). Finish it with record_send().
 */
static __always_inline struct record_head *record_begin(void *context, struct task_struct *task,
							const struct owner *owner, __u64 now,
							__u64 payload_size)
{
	struct record_head *head =
		bpf_ringbuf_reserve(&records, record_payload_offset() + payload_size, 0);
	bool running = !(__builtin_constant_p(context == NULL) && context == NULL);
	void *frames;

	if (!head) {
		lose(LOSS_RECORDS);
		return NULL;
	}
	*head = (struct record_head){.owner = *owner, .made_ns = now};
	head->owner.cpu = running ? bpf_get_smp_processor_id() : PEEK(task, wake_cpu);
	head->owner.tid = stream.own_pid_namespace ? visible_id(task) : PEEK(task, pid);
	head->owner.pid =
		stream.own_pid_namespace ? visible_id(PEEK(task, group_leader)) : PEEK(task, tgid);
	read_comm(task, head->owner.comm);
	frames = head + 1;
	if (running && stream.user_stacks) {
		head->user_frames = take_stack(context, frames, BPF_F_USER_STACK);
		frames += STACK_BYTES;
	}
	if (running && stream.kernel_stacks)
		head->kernel_frames = take_stack(context, frames, 0);
	return head;
}

/* Waking the reader costs more than a record, so it mostly comes by its own timer. */
static __always_inline void record_send(struct record_head *head, __u64 payload_size)
{
	__u64 waiting = bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
	bool crossed = waiting - stream.wake_bytes < 4 * (record_payload_offset() + payload_size);

	bpf_ringbuf_submit(head, crossed ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
