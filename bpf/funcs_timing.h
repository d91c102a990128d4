/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens a frame when a call begins, and counts the call when it ends. */
#pragma once

#include "funcs_sites.h"

#define MOST_TRAMPOLINES 64 /* per thread; the kernel silently skips more */

__noinline int add_writers(int count)
{
	struct call_cpu *cpu = cpu_state(bpf_get_smp_processor_id());

	if (cpu)
		atomic_add(cpu->writers, count);
	return 0;
}

/* A probe can be preempted between counting a call and sending it, so the loader must know. */
static __always_inline void owe_records(const struct timed_call *call, int count)
{
	if (stream.wake_bytes && !funcs.hits && !funcs.count_only &&
	    call->duration_ns >= calls.slower_ns)
		add_writers(count);
}

/* Counts the task's call, whose item, outcome and extra words are set. */
__noinline int count_call(__u64 start_ns, __u64 end_ns)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);

	if (!state || !call_close(call_of(state), task, start_ns, end_ns))
		return false;
	owe_records(call_of(state), 1);
	if (call_count_as_guest(call_of(state), true))
		return true;
	owe_records(call_of(state), -1);
	return false;
}

static __always_inline int count_bare(struct task_state *state, __u64 item, __u32 outcome,
				      __u64 start_ns, __u64 end_ns)
{
	struct timed_call *call = call_of(state);

	call->key.item = item;
	call->key.outcome = outcome;
	for_each_extra(i)
		WRITE_ONCE(call->extra[i], 0);
	return count_call(start_ns, end_ns);
}

/* Puts the thread's clock in the draft. */
__noinline int read_thread_clock(void)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	__u64 *clock;

	if (!state || !calls.clock_words)
		return 0;
	clock = &state->meter.words[funcs.clock_at];
	if (clock[CLOCK_OFF_SINCE])
		clock_catch_up(clock, task, bpf_ktime_get_ns());
	clock_snapshot(draft_of(state)->snapshot, clock, task);
	return 0;
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
	return funcs.own_pid_namespace ? visible_id(PEEK(task, group_leader)) : PEEK(task, tgid);
}

static __always_inline __u32 trampolines_of(struct task_struct *task)
{
	struct uprobe_task *probing;

	/* On a kernel without uprobes, it is for the first probe to fail and say so. */
	if (!bpf_core_field_exists(task->utask))
		return 0;
	probing = PEEK(task, utask);
	return PEEK(probing, depth);
}

static __always_inline void draft_frame(struct task_state *state, struct task_struct *task,
					const struct probe_site *site)
{
	const struct frame_key *key = &state->meter.key;
	struct frame *draft = draft_of(state);

	__builtin_memset(draft, 0, __builtin_offsetof(struct frame, snapshot));
	if (key->goroutine || state->meter.innermost.function)
		find_parent(bpf_ktime_get_ns());
	barrier();
	extend_path(draft, site->function);
	draft->thread = task_handle(task);
	draft->pid = pid_of(task);
	draft->entry_kind = site->entry_kind;
	draft->trampoline = site->exit_kind == EXIT_TRAMPOLINE;
	if (!funcs.arm64 && !site->go && !draft->trampoline)
		draft->return_address = user_word(-key->place.position);
	barrier();
	owner_of(&draft->owner, task);
	draft->owner.cpu = bpf_get_smp_processor_id();
	barrier();
}

/* Whether an entry that is the head of a loop was reached by a call that is open already. */
static __always_inline bool only_loops(struct task_state *state, const struct probe_site *site)
{
	struct frame *open = site->repeats ? bpf_map_lookup_elem(&frames, &state->meter.key) : NULL;

	/* A signal handler on another stack makes it look left, but its return address is still
	 * there. */
	if (open && open->left_ns >= calls_shared.from_ns && open->return_address &&
	    open->return_address == user_word(-state->meter.key.place.position))
		open->left_ns = 0;
	return open && !open->left_ns;
}

/* Returns whether the task's call holds one that was counted: an older one, which never returned.
 */
__noinline int enter(__u32 site_number)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	const struct probe_site *site = site_of(site_number);
	struct frame *draft, *older;
	int counted = false;
	long err;

	if (!state || !site || only_loops(state, site))
		return false;
	if (state->meter.holds_innermost)
		shelve();
	draft = draft_of(state);
	draft_frame(state, task, site);
	if (calls.clock_words)
		read_thread_clock();
	draft->start_ns = bpf_ktime_get_ns();
	if (draft->trampoline && trampolines_of(task) >= MOST_TRAMPOLINES) {
		atomic_add(funcs_shared.too_deep, 1);
		return count_bare(state, draft->item, OUTCOME_UNFINISHED, draft->start_ns,
				  draft->start_ns);
	}
	if (funcs.holds_frames && draft->trampoline && !site->repeats) {
		state->meter.innermost = state->meter.key.place;
		state->meter.holds_innermost = true;
		return false;
	}
	err = bpf_map_update_elem(&frames, &state->meter.key, draft, BPF_NOEXIST);
	older = err ? bpf_map_lookup_elem(&frames, &state->meter.key) : NULL;
	if (older) {
		/* One that was left before this enabling has been reported already. */
		if (!older->left_ns || older->left_ns >= calls_shared.from_ns)
			counted =
				count_bare(state, older->item, OUTCOME_UNFINISHED, older->start_ns,
					   older->left_ns ? older->left_ns : draft->start_ns);
		draft->start_ns = bpf_ktime_get_ns();
		err = bpf_map_update_elem(&frames, &state->meter.key, draft, BPF_ANY);
	}
	if (err)
		atomic_add(funcs_shared.lost_frames, 1);
	else
		set_innermost(state, state->meter.key.place, draft->pid);
	return counted;
}

/* Sets the call's words from the thread's clock, which is another's if the call changed threads. */
static __always_inline void take_clock(struct task_state *state, const struct frame *frame,
				       __u64 duration)
{
	struct timed_call *call = call_of(state);

	if (frame->thread == task_handle(current_task())) {
		clock_difference(call->extra, frame->snapshot, draft_of(state)->snapshot, duration);
		return;
	}
	atomic_add(funcs_shared.thread_changes, 1);
	for_each_extra(i)
		WRITE_ONCE(call->extra[i], 0);
	if (calls.off_cpu)
		call->extra[0] = duration;
}

static __always_inline void charge_probes(struct task_state *state, const struct frame *frame,
					  struct probe_cost cost, __u64 duration)
{
	struct frame *parent =
		frame->parent.function ? frame_at(&state->meter.key, frame->parent) : NULL;
	__u64 *own = &call_of(state)->extra[calls.extra_words - FUNCS_WORDS];

	own[FUNCS_SELF_NS] = duration - at_most(frame->children_ns, duration);
	own[FUNCS_PROBES_NS] = cost.inside_ns + frame->probes_ns;
	if (parent) {
		parent->children_ns += duration + cost.whole_ns - cost.inside_ns;
		parent->probes_ns += cost.whole_ns + frame->probes_ns;
	}
}

/* Returns whether the task's call holds one that was counted. `now` is 0 where entry and exit are
 * one. */
__noinline int leave(__u32 exit_kind, __u64 now, bool calibrates)
{
	struct task_state *state = task_state_find(current_task());
	struct frame_place innermost;
	struct probe_cost cost;
	struct frame *frame;
	__u64 start_ns;
	bool held;

	if (!state || exit_kind >= EXIT_KINDS)
		return false;
	if (calls.clock_words)
		read_thread_clock();
	held = funcs.holds_frames && state->meter.holds_innermost;
	if (held && (state->meter.innermost.position != state->meter.key.place.position ||
		     state->meter.innermost.function != state->meter.key.place.function ||
		     (calls_shared.until_ns && !calibrates))) {
		shelve();
		held = false;
	}
	state->meter.holds_innermost = false;
	frame = held ? draft_of(state) : bpf_map_lookup_elem(&frames, &state->meter.key);
	if (!frame)
		return false;
	start_ns = frame->start_ns;
	cost = funcs_shared.costs[frame->entry_kind % ENTRY_KINDS][exit_kind];
	if (!now) {
		cost = (struct probe_cost){.whole_ns = cost.whole_ns / 2};
		now = start_ns;
	}
	innermost = innermost_of(state);
	if (innermost.position > state->meter.key.place.position)
		find_parent(now);
	set_innermost(state, frame->parent, frame->pid);
	/* The loader is listing it as unfinished, or has. */
	if (calls_shared.until_ns && !calibrates && !held) {
		frame->left_ns = now;
		return false;
	}
	frame->left_ns = 0;
	call_of(state)->key.item = frame->item;
	call_of(state)->key.outcome = OUTCOME_RETURNED;
	if (calls.clock_words)
		take_clock(state, frame, now - start_ns);
	barrier();
	charge_probes(state, frame, cost, now - start_ns);
	if (!held)
		bpf_map_delete_elem(&frames, &state->meter.key);
	if (!calibrates)
		return count_call(start_ns, now);
	funcs_shared.calibration_ns = now - start_ns;
	return false;
}
