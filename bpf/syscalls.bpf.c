// SPDX-License-Identifier: BSD-2-Clause
/* Times system calls from entry to exit. */
#include "syscall_abi.h"

#define meter_task syscall_task

#include "calls.h"

/* Earlier than any enabling, so such a call counts as unfinished. */
#define LONG_AGO_NS 1

struct call_cell taken_row;

static __always_inline __u64 *meter_clock(struct task_state *state)
{
	__u64 phase = state->meter.phase;

	if (phase != PHASE_INSIDE && phase != PHASE_ENTERING)
		return NULL;
	return &state->meter.words[syscalls.clock_at];
}

static __always_inline struct timed_call *call_of(struct task_state *state)
{
	return (struct timed_call *)state->meter.words;
}

static __always_inline __u64 *record_words(struct task_state *state)
{
	return &state->meter.words[syscalls.record_at];
}

/* A command is not measured before its exec, but that call is its first. */
static __always_inline struct task_state *state_if_wanted(struct task_struct *task)
{
	struct task_state *state = marked_state(task);

	if (is_measured_by(task, state))
		return state ? state : task_state_obtain(task);
	return state && state->marks.before_exec ? state : NULL;
}

/* A hook that gets no registers passes a literal NULL. */
static __always_inline struct pt_regs *or_own(struct pt_regs *registers)
{
	return IS_LITERAL_NULL(registers)
		       ? (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf())
		       : registers;
}

static __always_inline void note_call(struct task_state *state, __u64 item,
				      struct pt_regs *registers)
{
	call_of(state)->key.item = item;
	if (stream.wake_bytes)
		syscall_arguments(or_own(registers), item, record_words(state));
}

static __always_inline int on_entry(struct pt_regs *registers, long number)
{
	struct task_struct *task = current_task();
	struct task_state *state;
	struct syscall_task *own;

	if (syscalls.filters && !syscall_is_wanted(syscall_item(task, number)))
		return 0;
	state = state_if_wanted(task);
	if (!state)
		return 0;
	own = &state->meter;
	note_call(state, syscall_item(task, number), registers);
	if (calls.clock_words) {
		own->words[syscalls.clock_at + CLOCK_OFF_SINCE] = 0;
		barrier();
		WRITE_ONCE(own->phase, PHASE_ENTERING);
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
	return signal_is_pending(task, SIGKILL) ? OUTCOME_UNFINISHED : -result;
}

/*
 * A seccomp filter runs before the entry hook, so a call that it refuses or answers has an exit
 * alone. So has the first return of a new task, which is told apart by its result of 0. Returns
 * whether the task's state now holds such a call.
 */
__noinline int note_filtered_call(__u64 registers_address, __s64 result)
{
	struct pt_regs *registers = (struct pt_regs *)registers_address;
	struct task_struct *task = current_task();
	struct task_state *state = state_if_wanted(task);
	__s32 number = syscall_number(registers);
	__u64 item = syscall_item(task, number);

	if (!state)
		return false;
	if (state->meter.phase == PHASE_UNKNOWN && (__s32)result >= 0 &&
	    !signal_is_pending(task, SIGSYS)) {
		state->meter.phase = PHASE_OUTSIDE;
		return false;
	}
	if (number < 0 || !syscall_is_wanted(item))
		return false;
	note_call(state, item, registers);
	for_each_extra(i)
		WRITE_ONCE(call_of(state)->extra[i], 0);
	state->meter.start_ns = bpf_ktime_get_ns();
	return true;
}

/* A function of its own, which the verifier walks once. */
__noinline int read_thread_clock(__u64 now)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	__u64 *start, *end, *clock;

	if (!state || !calls.clock_words)
		return 0;
	clock = &state->meter.words[syscalls.clock_at];
	start = &state->meter.words[syscalls.snapshot_at];
	end = start + calls.clock_words;
	clock_catch_up(clock, task, now);
	clock_snapshot(end, clock, task);
	clock_difference(call_of(state)->extra, start, end, now - state->meter.start_ns);
	return 0;
}

static __always_inline bool has_filter(struct task_struct *task)
{
	return bpf_core_field_exists(task->seccomp.mode) && PEEK(task, seccomp.mode);
}

static __always_inline bool close_call(struct task_state *state, struct task_struct *task,
				       __u64 now)
{
	__u64 listed_ns = state->meter.listed_ns;

	state->meter.phase = PHASE_OUTSIDE;
	return !(listed_ns && listed_ns == calls_shared.until_ns) &&
	       call_close_by(call_of(state), task, state, state->meter.start_ns, now);
}

static __always_inline int on_exit(void *context, struct pt_regs *registers, long raw_result)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	bool timed = state && state->meter.phase == PHASE_INSIDE;
	struct timed_call *call;
	__s64 result;
	__u64 now;

	if (!timed) {
		if (!has_filter(task) || !is_measured_by(task, state) ||
		    !note_filtered_call(address_of(or_own(registers)), raw_result))
			return 0;
		state = task_state_find(task);
		if (!state)
			return 0;
	}
	now = bpf_ktime_get_ns();
	if (calls.clock_words && timed)
		read_thread_clock(now);
	call = call_of(state);
	result = syscall_result(call->key.item, raw_result);
	if (stream.wake_bytes)
		record_words(state)[SYSCALL_ARGUMENTS] = result;
	call->key.outcome = outcome_of(task, call->key.item, result);
	if (!close_call(state, task, now))
		return 0;
	if (!timed) {
		call->key.range = UNTIMED;
		call->duration_ns = 0;
		if (signal_is_pending(task, SIGSYS))
			call->key.outcome = OUTCOME_SIGSYS;
	}
	barrier();
	if (call_count_alone(call))
		call_send(context, task, call, record_words(state), SYSCALL_RECORD_WORDS);
	return 0;
}

/* exit and exit_group never return. */
static __always_inline int on_death(void *context, struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	if (!state || state->meter.phase != PHASE_INSIDE)
		return 0;
	call_of(state)->key.outcome = OUTCOME_UNFINISHED;
	if (close_call(state, task, bpf_ktime_get_ns()) &&
	    call_count_as_guest(call_of(state), false))
		call_send(context, task, call_of(state), record_words(state), SYSCALL_RECORD_WORDS);
	return 0;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(syscall_enter, struct pt_regs *registers, long number)
{
	return on_entry(registers, number);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(syscall_exit, struct pt_regs *registers, long result)
{
	return on_exit(ctx, registers, result);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(syscall_death, struct task_struct *task)
{
	return on_death(ctx, task);
}

/* The same three on perf events, where they cost more but are never preempted. */
SEC("tracepoint")
int perf_call_enter(struct trace_event_raw_sys_enter *record)
{
	on_entry(NULL, record->id);
	return PASS_ON;
}

SEC("tracepoint")
int perf_call_exit(struct trace_event_raw_sys_exit *record)
{
	on_exit(record, NULL, record->ret);
	return PASS_ON;
}

SEC("tracepoint")
int perf_call_death(void *record)
{
	on_death(record, current_task());
	return PASS_ON;
}

/* Takes the row with the key of `taken_row` out of a half. See table_take_by_program(). */
SEC("raw_tp")
int take_row(__u64 *args)
{
	void *rows = args[0] ? (void *)&rows_1 : (void *)&rows_0;
	const struct call_sums *row = bpf_map_lookup_elem(rows, &taken_row.key);

	if (!row)
		return -1;
	bpf_probe_read_kernel(&taken_row.sums,
			      __builtin_offsetof(struct call_sums, extra) +
				      calls.extra_words * sizeof(__u64),
			      row);
	return (int)bpf_map_delete_elem(rows, &taken_row.key);
}

/* The walk is itself a call of the loader's. */
static __always_inline bool is_walker(struct task_struct *task)
{
	return task_handle(task) == task_handle(current_task());
}

/* Finds the calls that were in flight before the hooks were attached. */
SEC("iter/task")
int calls_seed(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_state *state;
	struct pt_regs *registers;
	__u64 item;

	if (!task || (task->flags & PF_EXITING) || never_leaves_kernel(task) || is_walker(task))
		return 0;
	registers = (struct pt_regs *)bpf_task_pt_regs(task);
	item = syscall_item(task, syscall_number(registers));
	if (!seems_inside_call(task, registers) || !syscall_is_wanted(item))
		return 0;
	state = state_if_wanted(task);
	if (!state || state->meter.phase != PHASE_UNKNOWN)
		return 0;
	note_call(state, item, registers);
	state->meter.start_ns = LONG_AGO_NS;
	state->meter.phase = PHASE_INSIDE;
	/* It may have left the call since. */
	if (!seems_inside_call(task, registers) && READ_ONCE(state->meter.start_ns) == LONG_AGO_NS)
		state->meter.phase = PHASE_OUTSIDE;
	return 0;
}

/* Lists the calls in progress. When the meter is being disabled, that is the last word on them. */
SEC("iter/task")
int calls_list(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct open_call open = {};
	struct task_state *state;
	struct timed_call call = {};
	__u64 start_ns;

	state = task && !is_walker(task) ? task_state_find(task) : NULL;
	if (!state || state->meter.phase != PHASE_INSIDE)
		return 0;
	start_ns = READ_ONCE(state->meter.start_ns);
	if (start_ns < calls_shared.from_ns)
		start_ns = calls_shared.from_ns;
	if (start_ns >= calls_shared.walk_ns || !owner_of(&open.owner, task))
		return 0;
	open.owner.cpu = task->wake_cpu;
	open.item = call_of(state)->key.item;
	open.so_far_ns = calls_shared.walk_ns - start_ns;
	/* A record that overflows the kernel's buffer is asked for again, and so is sent only then.
	 */
	if (bpf_seq_write(context->meta->seq, &open, sizeof(open)) || !calls_shared.until_ns)
		return 0;
	state->meter.listed_ns = calls_shared.until_ns;
	call.key = (struct call_key){open.item, 0, OUTCOME_UNFINISHED, open.owner};
	call.end_ns = calls_shared.walk_ns;
	call.duration_ns = open.so_far_ns;
	if (cpu_is_measured(open.owner.cpu))
		call_send(NULL, task, &call, record_words(state), SYSCALL_RECORD_WORDS);
	return 0;
}
