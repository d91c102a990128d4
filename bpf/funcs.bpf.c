// SPDX-License-Identifier: BSD-2-Clause
/* Times user functions, from a probe at or near their entry to one at an exit or on their return.
 */
#include "funcs_timing.h"

#define GO_STACK_TOP_AT 8 /* in struct g */

/*
 * Containers of one image reach one file by several paths, each with links of its own, and all of
 * them fire. They do so in a row and in a fixed order, so only the first link's hit is taken.
 */
static __always_inline bool is_echo(struct task_state *state, struct task_struct *task,
				    __u64 cookie)
{
	__u64 last = state->meter.last_hit, exec = PEEK(task, self_exec_id);

	if ((__u32)last == (__u32)cookie && last != cookie && state->meter.last_exec == exec)
		return true;
	state->meter.last_hit = cookie;
	state->meter.last_exec = exec;
	return false;
}

/* Sets the task's key from where the stack pointer was on entry. NULL for a hit to pass over. */
static __always_inline struct task_state *locate_hit(void *registers, const struct probe_site *site,
						     __u64 cookie, __s64 pushed)
{
	struct task_struct *task = current_task(), *leader;
	struct task_state *state;
	struct frame_key *key;

	if (site->calibrates ? (__u32)PEEK(task, tgid) != shared.own_process : !is_measured(task))
		return NULL;
	state = task_state_obtain(task);
	if (!state || is_echo(state, task, cookie))
		return NULL;
	key = &state->meter.key;
	leader = PEEK(task, group_leader);
	key->process = PEEK(leader, start_time) ^ (__u64)PEEK(task, tgid) << 42;
	key->goroutine = site->go ? KNOWN_REGISTER(registers, X86_R14, ARM64_X28) : 0;
	key->place.function = site->function;
	key->place.position = -(KNOWN_REGISTER(registers, X86_SP, ARM64_SP) + pushed);
	if (key->goroutine)
		key->place.position += user_word(key->goroutine + GO_STACK_TOP_AT);
	if (stream.wake_bytes && !funcs.hits)
		state->meter.goroutine_id =
			key->goroutine && site->goroutine_id_at >= 0
				? user_word(key->goroutine + site->goroutine_id_at)
				: 0;
	barrier();
	return state;
}

/* The task's call has the hit's owner and time. */
static __always_inline void send_hit(void *registers, struct task_state *state, bool returning)
{
	const struct timed_call *call = call_of(state);
	struct task_struct *task = current_task();
	struct record_head *head;
	struct hit_record *hit;

	barrier();
	if (!stream_wants(&call->key.owner, task))
		return;
	head = record_begin(registers, task, &call->key.owner, call->end_ns, sizeof(*hit));
	if (!head)
		return;
	hit = record_payload(head);
	hit->function = state->meter.key.place.function;
	hit->returning = returning;
	hit->address = KNOWN_REGISTER(registers, X86_IP, ARM64_PC);
	hit->goroutine = state->meter.key.goroutine;
	record_send(registers, head);
}

/* This comes before the call's start is taken, so that the record is no part of its time. */
static __always_inline void send_entry(void *registers, struct task_state *state,
				       const struct probe_site *site)
{
	struct timed_call *call = call_of(state);

	if (site->calibrates || !cpu_is_measured(bpf_get_smp_processor_id()) ||
	    only_loops(state, site))
		return;
	clear_owner(&call->key.owner);
	if (!owner_of(&call->key.owner, current_task()))
		return;
	call->end_ns = bpf_ktime_get_ns();
	send_hit(registers, state, false);
}

static __always_inline void send_end(void *registers, struct task_state *state)
{
	if (funcs.hits)
		send_hit(registers, state, true);
	else
		call_send(registers, current_task(), call_of(state), &state->meter.goroutine_id, 1);
	owe_records(call_of(state), -1);
}

SEC("uprobe")
int funcs_site(struct pt_regs *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers), now = 0;
	const struct probe_site *site = site_of(cookie);
	struct task_state *state;

	keep_ordinary_stack(registers);
	if (!site)
		return 0;
	if (!site->enters || funcs.count_only)
		now = bpf_ktime_get_ns();
	if (site->enters && calls_shared.until_ns && !site->calibrates)
		return 0;
	state = locate_hit(registers, site, cookie, site->depth);
	if (!state)
		return 0;
	if (funcs.count_only) {
		count_bare(state, site->function, OUTCOME_RETURNED, now, now);
		return 0;
	}
	if (funcs.hits && site->enters)
		send_entry(registers, state, site);
	barrier();
	if (site->enters && enter(cookie) && !funcs.hits)
		send_end(registers, state);
	barrier();
	if (site_exits(site, registers) && leave(site->exit_kind, now, site->calibrates))
		send_end(registers, state);
	return 0;
}

SEC("uretprobe")
int funcs_return(struct pt_regs *registers)
{
	__u64 now = bpf_ktime_get_ns(), cookie = bpf_get_attach_cookie(registers);
	const struct probe_site *site = site_of(cookie);
	struct task_state *state;

	keep_ordinary_stack(registers);
	if (!site)
		return 0;
	/* On x86, the return has taken its address off the stack. */
	state = locate_hit(registers, site, cookie, funcs.arm64 ? 0 : -8);
	if (state && leave(EXIT_TRAMPOLINE, now, site->calibrates))
		send_end(registers, state);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(funcs_death, struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	if (!state || !state->meter.innermost.function)
		return 0;
	if (state->meter.holds_innermost)
		shelve();
	state->meter.key.goroutine = 0;
	state->meter.key.place = (struct frame_place){};
	find_parent(bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(funcs_fork, struct task_struct *child, __u64 clone_flags)
{
	if (!(clone_flags & CLONE_THREAD) && is_measured(child)) {
		atomic_add(funcs_shared.births, 1);
		send_news(NOTE_NEW_CODE);
	}
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(funcs_exec, struct task_struct *task)
{
	if (is_measured(task))
		send_news(NOTE_NEW_CODE);
	return 0;
}

/* Lists the processes whose files may need probes. */
SEC("iter/task")
int funcs_processes(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct seen_process process = {};
	struct task_state *state;

	if (!task || !task->mm || (task->flags & (PF_KTHREAD | PF_EXITING)))
		return 0;
	state = task_state_find(task);
	process.before_exec = state && state->marks.before_exec;
	if (!owner_select(&process.owner, task) && !process.before_exec)
		return 0;
	if (task->pid != task->tgid && task->group_leader->mm && !process.owner.thread_selector)
		return 0;
	process.born = task->group_leader->start_time;
	process.image = task->self_exec_id;
	process.code_pages = task->mm->exec_vm;
	process.leader = task_handle(task->group_leader);
	/* Neither an exec nor the end of the whole process, which both take a moment. */
	process.leader_ended = !task->group_leader->mm && !PEEK_INT(task, in_execve) &&
			       !signal_is_pending(task, SIGKILL);
	process.pid = pid_of(task);
	bpf_seq_write(context->meta->seq, &process, sizeof(process));
	return 0;
}

/* Lists the calls in progress whose frames are not in the table. */
SEC("iter/task")
int funcs_held(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct task_state *state = task ? task_state_find(task) : NULL;
	struct open_call open = {};
	__u64 start_ns;

	if (!state || !state->meter.holds_innermost)
		return 0;
	open.owner = draft_of(state)->owner;
	open.item = draft_of(state)->item;
	start_ns = draft_of(state)->start_ns;
	if (start_ns < calls_shared.from_ns)
		start_ns = calls_shared.from_ns;
	open.so_far_ns = calls_shared.walk_ns - start_ns;
	barrier();
	/* The draft may have been taken for the next call meanwhile. */
	if (start_ns < calls_shared.walk_ns && open.item && state->meter.holds_innermost)
		bpf_seq_write(context->meta->seq, &open, sizeof(open));
	return 0;
}
