// SPDX-License-Identifier: BSD-2-Clause
/* Follows a function's jumps from its start, and the stack pointer with them. */
#include <errno.h>
#include <stdlib.h>

#include "sites/flow.h"

/* Each step is reached once, so neither list outgrows the function. */
struct walk {
	struct flow *flow;
	size_t *pending;
	size_t pending_count;
	size_t *calls;
	size_t call_count;
};

struct position {
	int64_t depth;
	int64_t frame_depth;
	bool guessed;
};

static int64_t deeper(int64_t depth, int64_t bytes)
{
	return depth == DEPTH_UNKNOWN ? depth : depth + bytes;
}

static struct position position_after(const struct step *step)
{
	struct position after = {DEPTH_UNKNOWN, step->frame_depth, step->guessed};

	if (step->is.stack == STACK_GROWS)
		after.depth = deeper(step->depth, step->is.growth);
	else if (step->is.stack == STACK_FROM_FRAME)
		after.depth = deeper(step->frame_depth, step->is.growth);
	if (step->is.sets_frame)
		after.frame_depth = deeper(step->depth, -(int64_t)step->is.constant);
	else if (step->is.clobbers_frame)
		after.frame_depth = DEPTH_UNKNOWN;
	return after;
}

static void reach(struct walk *walk, struct step *step, struct position position)
{
	if (step->reached) {
		walk->flow->depths_disagree |= !position.guessed && position.depth != step->depth;
		return;
	}
	step->reached = true;
	step->depth = position.depth;
	step->frame_depth = position.frame_depth;
	step->guessed = position.guessed;
	walk->pending[walk->pending_count++] = step - walk->flow->steps;
}

static void jump_to(struct walk *walk, struct step *target, struct position position)
{
	if (!target)
		return;
	target->is_target = true;
	reach(walk, target, position);
}

static struct step *next_step(const struct flow *flow, struct step *step)
{
	bool last = step + 1 == flow->steps + flow->step_count;

	return !last && flow_previous(flow, step + 1) ? step + 1 : NULL;
}

static void leave_step(struct walk *walk, struct step *step)
{
	struct flow *flow = walk->flow;
	struct position after = position_after(step);
	struct step *next = next_step(flow, step);

	if (instruction_jumps_directly(&step->is))
		jump_to(walk, flow_step_at(flow, step->is.target), after);
	for (size_t i = 0; i < step->case_count; i++)
		jump_to(walk, &flow->steps[flow->cases[step->first_case + i]], after);
	if (next && instruction_calls(&step->is))
		walk->calls[walk->call_count++] = step - flow->steps;
	else if (next)
		reach(walk, next, after);
}

/* A call may never return, so any other way to the code after it is believed first. */
static void run(struct walk *walk)
{
	struct step *steps = walk->flow->steps;

	while (walk->pending_count || walk->call_count) {
		struct step *call;
		struct step *next;

		if (walk->pending_count) {
			leave_step(walk, &steps[walk->pending[--walk->pending_count]]);
			continue;
		}
		call = &steps[walk->calls[--walk->call_count]];
		next = call + 1;
		while (next->is.padding && !next->reached && next_step(walk->flow, next))
			next++;
		if (!next->reached || next->depth == call->depth)
			reach(walk, call + 1, position_after(call));
	}
}

/*
 * Code that nothing leads to can still run: after a jump whose table was not read, or as the
 * handler of an exception from a call. Returns the likeliest such origin, or NULL if there is none
 * or if the bytes might be data.
 */
static const struct step *hidden_origin(const struct flow *flow)
{
	const struct step *jump = NULL;
	const struct step *call = NULL;
	bool points_inside = false;

	for (const struct step *step = flow->steps; step < flow->steps + flow->step_count; step++) {
		if (!step->reached)
			continue;
		if (step->is.value == VALUE_GLOBAL && flow_holds(flow, step->is.constant))
			return NULL;
		if (step->is.value == VALUE_ADDRESS && flow_holds(flow, step->is.constant)) {
			const struct step *label = flow_step_at(flow, step->is.constant);

			points_inside |= !label || !label->reached;
		}
		if (instruction_jumps_indirectly(&step->is) ||
		    (step->is.control == CONTROL_SWITCH && !step->case_count)) {
			if (!jump || step->depth > jump->depth)
				jump = step;
		} else if (instruction_calls(&step->is) || step->is.control == CONTROL_SWITCH) {
			if (!call || call->depth <= 0 ||
			    (step->depth > 0 && step->depth < call->depth))
				call = step;
		}
	}
	if (jump && (jump->depth || !call))
		return jump;
	return points_inside && !jump ? NULL : call;
}

static void reach_hidden(struct walk *walk)
{
	struct flow *flow = walk->flow;
	const struct step *origin = hidden_origin(flow);

	for (size_t i = 0; origin && i < flow->step_count; i++) {
		struct step *step = &flow->steps[i];

		if (step->reached || step->is.padding || step->is.control == CONTROL_TRAP)
			continue;
		reach(walk, step, (struct position){origin->depth, origin->frame_depth, true});
		run(walk);
	}
}

/* After pushing arguments, gcc may put back a copy of rsp that it made just before. */
static bool resolve_restore(const struct flow *flow, struct step *restore)
{
	const struct step *copy;
	int64_t growth;

	if (restore->is.stack != STACK_REPLACED || restore->is.value != VALUE_OFFSET ||
	    binary_machine(flow->binary) != MACHINE_X86_64)
		return false;
	copy = flow_definition(flow, restore, restore->is.source);
	if (!copy || copy->is.value != VALUE_OFFSET || copy->is.source != X86_RSP)
		return false;
	growth = -(int64_t)(copy->is.constant + restore->is.constant);
	for (const struct step *step = copy; step < restore; step++) {
		if (step[1].is_target || step->is.stack != STACK_GROWS)
			return false;
		growth -= step->is.growth;
	}
	restore->is.stack = STACK_GROWS;
	restore->is.growth = (int32_t)growth;
	return true;
}

static void walk_all(struct walk *walk)
{
	struct flow *flow = walk->flow;

	flow->depths_disagree = false;
	for (size_t i = 0; i < flow->step_count; i++)
		flow->steps[i].reached = false;
	reach(walk, flow->steps, (struct position){0, DEPTH_UNKNOWN, false});
	run(walk);
	reach_hidden(walk);
}

int flow_walk(struct flow *flow)
{
	struct walk walk = {.flow = flow, .pending = calloc(flow->step_count, 2 * sizeof(size_t))};
	bool resolved = false;

	if (!walk.pending)
		return -ENOMEM;
	walk.calls = walk.pending + flow->step_count;
	walk_all(&walk);
	for (size_t i = 0; i < flow->step_count; i++)
		resolved |= resolve_restore(flow, &flow->steps[i]);
	if (resolved)
		walk_all(&walk);
	free(walk.pending);
	return 0;
}
