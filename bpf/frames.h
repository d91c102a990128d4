/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The calls in progress, found by their place on their stack rather than by order. So recursion,
 * exceptions, longjmp, fibers and goroutines pair entries with the right exits, or with none.
 *
 * Each frame names the timed call that it was made in. That serves self time and paths only.
 */
#pragma once

#include "funcs_types.h"

#define meter_task funcs_task

#include "calls.h"

#define MOST_FRAMES_LEFT 64 /* at once, as by one exception */

const volatile struct funcs_settings funcs;
struct funcs_shared funcs_shared;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_OPEN_CALLS);
	__uint(key_size, sizeof(struct frame_key));
} frames SEC(".maps");

/* From an item to its caller's. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, __u64);
} paths SEC(".maps");

static __always_inline struct timed_call *call_of(struct task_state *state)
{
	return (struct timed_call *)state->meter.words;
}

/* Where a frame is put together. */
static __always_inline struct frame *draft_of(struct task_state *state)
{
	return (struct frame *)&state->meter.words[funcs.frame_at];
}

/* A thread keeps its clock from its first call on, since a call on another stack may be open. */
static __always_inline __u64 *meter_clock(struct task_state *state)
{
	return state->meter.key.process ? &state->meter.words[funcs.clock_at] : NULL;
}

static __always_inline struct frame *frame_at(const struct frame_key *stack,
					      struct frame_place place)
{
	struct frame_key key = {stack->process, stack->goroutine, place};

	return bpf_map_lookup_elem(&frames, &key);
}

static __always_inline struct frame_place innermost_of(struct task_state *state)
{
	const struct frame *head;

	if (!state->meter.key.goroutine)
		return state->meter.innermost;
	head = frame_at(&state->meter.key, (struct frame_place){});
	return head ? head->parent : (struct frame_place){};
}

static __always_inline void set_innermost(struct task_state *state, struct frame_place place,
					  __u32 pid)
{
	struct frame_key key = {state->meter.key.process, state->meter.key.goroutine, {}};
	struct frame *head;

	if (!key.goroutine) {
		state->meter.innermost = place;
		return;
	}
	if (!place.function) {
		bpf_map_delete_elem(&frames, &key);
		return;
	}
	bpf_map_update_elem(&frames, &key, zeros, BPF_NOEXIST);
	head = bpf_map_lookup_elem(&frames, &key);
	if (head) {
		head->parent = place;
		head->pid = pid;
	}
}

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline bool encloses(const struct frame *frame, struct frame_place place,
				     const struct frame_place *inner)
{
	/* A tail call has the place of its caller, which goes on only if it has a trampoline. */
	if (place.position == inner->position)
		return frame->trampoline && place.function != inner->function;
	return place.position < inner->position &&
	       (!frame->return_address || user_word(-place.position) == frame->return_address);
}

/*
 * Sets the draft's `parent` to the innermost frame that encloses the place in the task's key, and
 * notes when those inside that were left. They are kept: they may be on another stack, and return.
 */
__noinline int find_parent(__u64 now)
{
	struct task_state *state = task_state_find(current_task());
	struct frame *draft;

	if (!state)
		return 0;
	draft = draft_of(state);
	draft->parent = innermost_of(state);
	for (int left = 0; left < MOST_FRAMES_LEFT; left++) {
		struct frame *frame;

		barrier();
		frame = draft->parent.function ? frame_at(&state->meter.key, draft->parent) : NULL;
		if (!frame)
			break;
		if (encloses(frame, draft->parent, &state->meter.key.place)) {
			draft->item = frame->item;
			draft->depth = frame->depth + 1;
			return 0;
		}
		if (!frame->left_ns)
			frame->left_ns = now;
		draft->parent = frame->parent;
	}
	draft->parent = (struct frame_place){};
	return 0;
}

/* The draft has its parent's item, and gets its own. */
static __always_inline void extend_path(struct frame *draft, __u32 function)
{
	__u64 caller = draft->item;

	draft->item = function;
	if (!funcs.tree || !draft->parent.function)
		return;
	if (draft->depth >= MAX_PATH_DEPTH) {
		draft->item |= LOST_PATH;
		return;
	}
	draft->item |= ((caller ^ caller >> 29) * 0x9e3779b97f4a7c15ULL | 1ULL << FUNCTION_BITS) &
		       ~(__u64)FUNCTION_MASK;
	if (!bpf_map_lookup_elem(&paths, &draft->item))
		bpf_map_update_elem(&paths, &draft->item, &caller, BPF_NOEXIST);
}

/*
 * Where a trampoline is safe, a call ends on the thread and the stack that it began on. So while it
 * is the innermost, its frame stays in the draft, which spares a leaf all use of the table. This
 * puts it there after all, before the draft is needed for another.
 */
__noinline int shelve(void)
{
	struct task_state *state = task_state_find(current_task());
	struct frame_key key = {};

	if (!state)
		return 0;
	key.process = state->meter.key.process;
	key.place = state->meter.innermost;
	if (bpf_map_update_elem(&frames, &key, draft_of(state), BPF_NOEXIST))
		atomic_add(funcs_shared.lost_frames, 1);
	state->meter.holds_innermost = false;
	return 0;
}
