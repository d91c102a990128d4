/* SPDX-License-Identifier: BSD-2-Clause */
/* The programs that keep a target up to date as tasks and cgroups come and go. */
#pragma once

#include "target.h"

#define MAX_SUBSYSTEMS 32
/* From a program on a perf event, any other result would take the event from every user of perf. */
#define PASS_ON 1

/*
 * Defined by the meter: the running task has a new owner although it was not switched out.
 * `new_comm` is the name that it is about to get, or NULL.
 */
static __always_inline void meter_owner_changed(const char *new_comm);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct selected_id);
} selected_ids SEC(".maps");

/* Run once by the loader, to learn its own pid namespace and clock, and where the hierarchy's
 * cgroups are. */
SEC("raw_tp")
int target_setup(void *context)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 level = BPF_CORE_READ(pid, level);
	struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
			      level * bpf_core_type_size(struct upid);
	__u32 subsystems = bpf_core_field_size(struct css_set, subsys) / sizeof(void *);

	shared.own_process = BPF_CORE_READ(task, tgid);
	shared.pid_level = level;
	shared.pid_namespace = (__u64)BPF_CORE_READ(number, ns);
	shared.setup_ns = bpf_ktime_get_ns();
	if (!target.hierarchy_id)
		return 0;
	for (__u32 i = 0; i < MAX_SUBSYSTEMS && i < subsystems; i++) {
		struct cgroup *cgroup = v1_cgroup(task, i);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == target.hierarchy_id) {
			shared.subsystem = i;
			return 0;
		}
	}
	return 1;
}

static __always_inline void member_joins(struct task_state *state)
{
	if (state->marks.live_member)
		return;
	state->marks.live_member = true;
	atomic_add(shared.live_members, 1);
}

static __always_inline void member_leaves(struct task_state *state)
{
	if (!state || !state->marks.live_member)
		return;
	state->marks.live_member = false;
	atomic_add(shared.live_members, -1);
	if (READ_ONCE(shared.live_members) == 0)
		send_news(NOTE_MEMBERS_ENDED);
}

/* Marks the selected tasks that exist already. */
SEC("iter/task")
int target_seed(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct selected_id *process, *thread;
	struct task_state *state;
	__u32 pid, tid;

	if (!task || (task->flags & PF_EXITING))
		return 0;
	pid = visible_id(task->group_leader);
	tid = visible_id(task) | SELECTED_THREAD;
	process = bpf_map_lookup_elem(&selected_ids, &pid);
	thread = bpf_map_lookup_elem(&selected_ids, &tid);
	barrier_var(process); /* or the compiler would test the two pointers' bitwise or */
	if (!process) {
		barrier_var(thread);
		if (!thread)
			return 0;
	}
	state = task_state_obtain(task);
	if (!state)
		return 0;
	if (!state->marks.live_member)
		shared.seeded++;
	if (process && state->marks.process_selector != process->selector) {
		state->marks.before_exec = process->from_exec;
		state->marks.process_selector = process->selector;
	}
	if (process)
		process->found = true;
	if (thread) {
		state->marks.thread_selector = thread->selector;
		thread->found = true;
	}
	member_joins(state);
	return 0;
}

/* A runtime may be starting a container in a cgroup that was nobody's. */
static __always_inline void announce_join(__u64 id, bool is_root)
{
	__u64 note[3 + COMM_SIZE / sizeof(__u64)] = {NOTE_CGROUP_JOINED, id};
	struct task_struct *mover = current_task();

	if (is_root)
		return;
	if (target.selects_names) {
		bpf_map_delete_elem(&ignored_cgroups, &id);
		WRITE_ONCE(shared.verdicts[id % VERDICT_CACHE_SIZE], 0);
	}
	read_comm(PEEK(mover, group_leader), (char *)&note[3]);
	send_note(note, sizeof(note));
}

/* Not sched_process_fork, which misses the threads that the kernel starts for io_uring and vhost.
 */
SEC("tp_btf/task_newtask")
int BPF_PROG(target_fork, struct task_struct *child, __u64 clone_flags)
{
	struct task_state *elder = target.selects_tasks ? task_state_find(current_task()) : NULL;
	struct task_state *state;

	if (target.needs_cgroup && !target.hierarchy_id && (clone_flags & CLONE_INTO_CGROUP))
		announce_join(task_cgroup_id(child), !child->cgroups->dfl_cgrp->self.parent);
	if (!elder || !elder->marks.process_selector)
		return 0;
	state = task_state_obtain(child);
	if (!state)
		return 0;
	state->marks.before_exec = elder->marks.before_exec;
	state->marks.process_selector = elder->marks.process_selector;
	member_joins(state);
	return 0;
}

/* An exec renames its task just where perf's enable_on_exec starts to count. */
SEC("tp_btf/task_rename")
int BPF_PROG(target_rename, struct task_struct *task, const char *comm)
{
	if (task_handle(task) != task_handle(current_task()))
		return 0;
	if ((target.selects_tasks || target.own_pid_namespace) && PEEK_INT(task, in_execve)) {
		struct task_state *state = task_state_find(task);

		if (state) {
			state->marks.before_exec = false;
			remember_ids(task, state);
		}
	}
	meter_owner_changed(comm);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(target_exit, struct task_struct *task)
{
	member_leaves(task_state_find(task));
	return 0;
}

/* State is kept until now, since a task runs on for a while after it exits. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(target_free, struct task_struct *task)
{
	member_leaves(task_state_find(task));
	task_state_remove(task);
	return 0;
}

static __always_inline bool in_hierarchy(struct cgroup *cgroup)
{
	return (__u32)cgroup->root->hierarchy_id == target.hierarchy_id;
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(target_mkdir, struct cgroup *cgroup)
{
	struct note note = {.kind = NOTE_CGROUP_MADE};
	__u64 length;

	if (!in_hierarchy(cgroup))
		return 0;
	note.cgroup = cgroup_id(cgroup);
	note.parent = cgroup_id(cgroup->self.parent->cgroup);
	if (target.selects_cgroups && !target.whole_machine) {
		__u8 *ignoring = bpf_map_lookup_elem(&ignored_cgroups, &note.parent);

		if (ignoring && *ignoring == IGNORE_SUBTREE)
			bpf_map_update_elem(&ignored_cgroups, &note.cgroup, ignoring, BPF_ANY);
	}
	length = bpf_probe_read_kernel_str(note.name, sizeof(note.name),
					   BPF_CORE_READ(cgroup, kn, name));
	/* For a name that is too long, the loader reads the tree again. */
	if (length < NOTE_NAME_SIZE)
		send_note(&note, __builtin_offsetof(struct note, name) + length);
	else
		send_news(NOTE_CGROUP_RENAMED);
	return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(target_rmdir, struct cgroup *cgroup)
{
	__u64 note[2] = {NOTE_CGROUP_REMOVED, cgroup_id(cgroup)};

	if (in_hierarchy(cgroup))
		send_note(note, sizeof(note));
	return 0;
}

SEC("tp_btf/cgroup_rename")
int BPF_PROG(target_mvdir, struct cgroup *cgroup)
{
	if (in_hierarchy(cgroup))
		send_news(NOTE_CGROUP_RENAMED);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(target_attach, struct cgroup *cgroup, const char *path, struct task_struct *task,
	     bool whole_process)
{
	if (!in_hierarchy(cgroup))
		return 0;
	announce_join(cgroup_id(cgroup), !cgroup->self.parent);
	meter_owner_changed(NULL);
	if ((whole_process && task->signal->nr_threads > 1) ||
	    (task_handle(task) != task_handle(current_task()) && PEEK_INT(task, on_cpu)))
		send_news(NOTE_RUNNING_TASK_MOVED);
	return 0;
}
