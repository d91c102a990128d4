/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * State per task. The meter defines struct meter_task before it includes this.
 *
 * A task lives in the array slot that its address hashes to, or in a hash table if that slot is
 * taken. So finding a task, or finding that it has no state, usually takes no helper call. Unlike
 * task storage, this is safe to fill under the scheduler's locks on every kernel.
 */
#pragma once

#include "common.h"

#define TASK_SLOT_BITS 14
#define MAX_CROWDED_TASKS 262144

/* Only the first target.task_words of `meter` exist. */
struct task_state {
	struct task_marks marks;
	struct meter_task meter;
};

_Static_assert(TASK_SLOT_HEAD == 2 * sizeof(__u64), "the loader sizes the slots");

struct task_slot {
	__u64 handle;
	__u64 tasks; /* that hash to this slot, wherever they live */
	struct task_state state;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << TASK_SLOT_BITS);
	__uint(key_size, sizeof(__u32));
} task_slots SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_CROWDED_TASKS);
	__uint(key_size, sizeof(__u64));
} crowded_tasks SEC(".maps");

/* A number that stays with a task for life, which its tid does not: exec can swap two. */
static __always_inline __u64 task_handle(struct task_struct *task)
{
	__u64 handle = (__u64)task;

	/* To the verifier, a negated pointer is a plain number. */
	asm("%0 = -%0" : "+r"(handle));
	return handle;
}

static __always_inline struct task_slot *task_slot(__u64 handle)
{
	__u32 index = spread(handle, TASK_SLOT_BITS);

	return bpf_map_lookup_elem(&task_slots, &index);
}

static __always_inline struct task_state *task_state_find(struct task_struct *task)
{
	__u64 handle = task_handle(task);
	struct task_slot *slot = task_slot(handle);

	if (!slot || !slot->tasks)
		return NULL;
	if (slot->handle == handle)
		return &slot->state;
	return bpf_map_lookup_elem(&crowded_tasks, &handle);
}

/* A task's id in the caller's pid namespace, or 0 if it cannot be seen from there. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
			      (__u64)shared.pid_level * bpf_core_type_size(struct upid);

	if (BPF_CORE_READ(pid, level) < shared.pid_level ||
	    (__u64)BPF_CORE_READ(number, ns) != shared.pid_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

/* Kept in the state, since an exiting task loses its ids before it last runs. */
static __always_inline void remember_ids(struct task_struct *task, struct task_state *state)
{
	if (!target.own_pid_namespace)
		return;
	state->marks.tid = visible_id(task);
	state->marks.pid = visible_id(BPF_CORE_READ(task, group_leader));
}

/* For a task that has no state. A failure is counted. */
static __always_inline struct task_state *task_state_create(struct task_struct *task)
{
	__u64 handle = task_handle(task);
	struct task_slot *slot = task_slot(handle);
	struct task_state *state;

	if (!slot)
		return NULL;
	/*
	 * Whoever finds itself alone after adding has the slot. Older kernels have no other atomic
	 * operation; and as additions commute, it needs no ordering against the last owner's
	 * leaving.
	 */
	atomic_add(slot->tasks, 1);
	if (READ_ONCE(slot->tasks) == 1) {
		state = &slot->state;
		state->marks = (struct task_marks){};
		for (__u32 i = 0; i < sizeof(state->meter) / 8 && i < target.task_words; i++)
			WRITE_ONCE(((__u64 *)&state->meter)[i], 0);
		atomic_add(slot->handle, handle);
	} else {
		if (bpf_map_update_elem(&crowded_tasks, &handle, zeros, BPF_NOEXIST))
			atomic_add(slot->tasks, -1);
		state = bpf_map_lookup_elem(&crowded_tasks, &handle);
	}
	if (state)
		remember_ids(task, state);
	else
		lose(LOSS_TASKS);
	return state;
}

static __always_inline struct task_state *task_state_obtain(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	return state ? state : task_state_create(task);
}

static __always_inline void task_state_remove(struct task_struct *task)
{
	__u64 handle = task_handle(task);
	struct task_slot *slot = task_slot(handle);

	if (!slot)
		return;
	if (slot->handle == handle) {
		atomic_add(slot->handle, -handle);
		atomic_add(slot->tasks, -1);
	}
	/* Two CPUs that create one task's state at once can leave it in both places. */
	if (READ_ONCE(slot->tasks) && !bpf_map_delete_elem(&crowded_tasks, &handle))
		atomic_add(slot->tasks, -1);
}
