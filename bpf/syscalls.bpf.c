// SPDX-License-Identifier: BSD-2-Clause
/* Times system calls from entry to exit. */
#include "syscall_abi.h"

#define meter_task syscall_task

#include "calls.h"

/* Earlier than any enabling, so such a call counts as unfinished. */
#define LONG_AGO_NS 1

static __always_inline __u64 *meter_clock(struct task_state *state)
{
	return state->meter.phase == PHASE_INSIDE ? &state->meter.words[syscalls.clock_at] : NULL;
}

/* A command is not measured before its exec, but that call is its first. */
static __always_inline struct task_state *state_if_wanted(struct task_struct *task)
{
	struct owner owner = {};
	struct task_state *state;

	if (owner_select(&owner, task))
		return task_state_obtain(task);
	state = target.selects_tasks ? task_state_find(task) : NULL;
	return state && state->marks.before_exec ? state : NULL;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(syscall_enter, struct pt_regs *registers, long number)
{
	struct task_struct *task = current_task();
	struct task_state *state;
	struct syscall_task *own;
	__u64 item = 0;

	if (syscalls.filters) {
		item = syscall_item(task, number);
		if (!syscall_is_wanted(item))
			return 0;
	}
	state = state_if_wanted(task);
	if (!state)
		return 0;
	own = &state->meter;
	own->item = syscalls.filters ? item : syscall_item(task, number);
	if (stream.wake_bytes)
		syscall_arguments(registers, own->item, own->words);
	if (calls.clock_words) {
		own->words[syscalls.clock_at + CLOCK_OFF_SINCE] = 0;
		clock_snapshot(&own->words[syscalls.snapshot_at], &own->words[syscalls.clock_at],
			       task);
	}
	own->start_ns = bpf_ktime_get_ns();
	barrier();
	own->phase = PHASE_INSIDE;
	return 0;
}

static __always_inline __u32 outcome_of(struct task_struct *task, __u64 item, __s64 result)
{
	if (result >= 0 || result < -MAX_ERRNO || returns_from_signal(item))
		return OUTCOME_RETURNED;
	/* A task that is being killed leaves its call, but never gets back to its code. */
	if (PEEK(task, pending.signal.sig[0]) & 1 << (SIGKILL - 1))
		return OUTCOME_UNFINISHED;
	return -result;
}

/*
 * A seccomp filter runs before the entry hook, so a call that it refuses or answers has an exit
 * alone. So has the first return of a new task, which is told apart by its result of 0. Returns the
 * task's state, as if the call had been entered this moment.
 */
static __always_inline struct task_state *
enter_filtered(struct task_struct *task, struct pt_regs *registers, __s64 result, __u64 *now)
{
	struct task_state *state = state_if_wanted(task);
	struct syscall_task *own;
	__s32 number;

	if (!state)
		return NULL;
	own = &state->meter;
	if (own->phase == PHASE_UNKNOWN && (__s32)result >= 0) {
		own->phase = PHASE_OUTSIDE;
		return NULL;
	}
	number = syscall_number(registers);
	own->item = syscall_item(task, number);
	if (number < 0 || !syscall_is_wanted(own->item))
		return NULL;
	if (stream.wake_bytes)
		syscall_arguments(registers, own->item, own->words);
	own->start_ns = *now = bpf_ktime_get_ns();
	return state;
}

static __always_inline bool has_filter(struct task_struct *task)
{
	return bpf_core_field_exists(task->seccomp.mode) && PEEK(task, seccomp.mode);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(syscall_exit, struct pt_regs *registers, long raw_result)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	__u64 now = 0;
	struct syscall_task *own;
	bool timed = state && state->meter.phase == PHASE_INSIDE;
	struct call call;
	__s64 result;

	if (timed)
		now = bpf_ktime_get_ns();
	else
		state = has_filter(task) ? enter_filtered(task, registers, raw_result, &now) : NULL;
	if (!state)
		return 0;
	own = &state->meter;
	if (calls.clock_words && timed) {
		__u64 *end = &own->words[syscalls.snapshot_at + calls.clock_words];
		clock_catch_up(&own->words[syscalls.clock_at], task, now);
		clock_snapshot(end, &own->words[syscalls.clock_at], task);
		clock_difference(call.extra, &own->words[syscalls.snapshot_at], end,
				 now - own->start_ns);
	} else {
		for_each_extra(i) WRITE_ONCE(call.extra[i], 0);
	}
	own->phase = PHASE_OUTSIDE;

	result = syscall_result(own->item, raw_result);
	call.key = (struct call_key){.item = own->item,
				     .outcome = outcome_of(task, own->item, result)};
	if (!owner_of(&call.key.owner, task) || !call_close(&call, own->start_ns, now) ||
	    call_was_listed(own->listed_ns) || !call_count_alone(&call) || !stream.wake_bytes)
		return 0;
	own->words[SYSCALL_ARGUMENTS] = result;
	call_send(ctx, task, &call, own->words, SYSCALL_RECORD_WORDS);
	return 0;
}

/* exit and exit_group never return. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(syscall_death, struct task_struct *task)
{
	struct task_state *state = task_state_find(task);
	struct call call = {.key.outcome = OUTCOME_UNFINISHED};

	if (!state || state->meter.phase != PHASE_INSIDE)
		return 0;
	state->meter.phase = PHASE_OUTSIDE;
	call.key.item = state->meter.item;
	if (owner_of(&call.key.owner, task) &&
	    call_close(&call, state->meter.start_ns, bpf_ktime_get_ns()) &&
	    !call_was_listed(state->meter.listed_ns))
		call_count_as_guest(&call, false);
	return 0;
}

/* Finds the calls that were in flight before the hooks were attached. */
SEC("iter/task")
int calls_seed(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_state *state;
	struct pt_regs *registers;
	__u64 item;

	if (!task || (task->flags & (PF_KTHREAD | PF_EXITING | PF_IO_WORKER)) ||
	    task_handle(task) == task_handle(current_task()))
		return 0;
	registers = (struct pt_regs *)bpf_task_pt_regs(task);
	item = syscall_item(task, syscall_number(registers));
	if (!seems_inside_call(task, registers) || !syscall_is_wanted(item))
		return 0;
	state = state_if_wanted(task);
	if (!state || state->meter.phase != PHASE_UNKNOWN)
		return 0;
	state->meter.item = item;
	state->meter.start_ns = LONG_AGO_NS;
	state->meter.phase = PHASE_INSIDE;
	/* It may have left the call since. */
	if (!seems_inside_call(task, registers) && READ_ONCE(state->meter.start_ns) == LONG_AGO_NS)
		state->meter.phase = PHASE_OUTSIDE;
	return 0;
}

SEC("iter/task")
int calls_list(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_state *state;

	/* The walk is itself a call of the loader's. */
	if (!task || task_handle(task) == task_handle(current_task()))
		return 0;
	state = task_state_find(task);
	if (state && state->meter.phase == PHASE_INSIDE)
		call_list(context->meta->seq, task, state->meter.item, state->meter.start_ns,
			  &state->meter.listed_ns);
	return 0;
}
