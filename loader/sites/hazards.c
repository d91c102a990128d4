// SPDX-License-Identifier: BSD-2-Clause
#include "sites/hazards.h"

#include <string.h>

#include "base/text.h"

static bool is_x86(const struct flow *flow)
{
	return binary_machine(flow->binary) == MACHINE_X86_64;
}

static bool pops_too_much(const struct flow *flow)
{
	for (size_t i = 0; i < flow->step_count; i++) {
		const struct step *step = &flow->steps[i];

		if (step->reached && !step->guessed && step->depth != DEPTH_UNKNOWN &&
		    step->depth < 0)
			return true;
	}
	return false;
}

/* Relative to the stack pointer on entry. */
static bool access_position(const struct step *step, int64_t *position)
{
	int64_t depth = step->is.access_base == BASE_STACK ? step->depth : step->frame_depth;

	if (!step->reached || step->is.access_base == BASE_NONE || depth == DEPTH_UNKNOWN)
		return false;
	*position = step->is.access_offset - depth;
	return true;
}

static bool find_return_slot(const struct flow *flow, int64_t *slot)
{
	*slot = 0;
	if (is_x86(flow))
		return true;
	for (size_t i = 0; i < flow->step_count; i++)
		if (flow->steps[i].is.saves_link && access_position(&flow->steps[i], slot))
			return true;
	return false;
}

bool flow_reads_return_address(const struct flow *flow)
{
	int64_t slot;
	bool has_slot = find_return_slot(flow, &slot);

	for (size_t i = 0; i < flow->step_count; i++) {
		const struct step *step = &flow->steps[i];
		int64_t position;

		if (!step->reached)
			continue;
		if (step->is.leaks_link)
			return true;
		if (!step->is.access_size)
			continue;
		/* With neither pointer known, it could be anywhere. */
		if (step->is.access_base == BASE_STACK && step->depth == DEPTH_UNKNOWN &&
		    step->frame_depth == DEPTH_UNKNOWN)
			return true;
		if (has_slot && access_position(step, &position) && position < slot + 8 &&
		    position + step->is.access_size > slot)
			return true;
	}
	return pops_too_much(flow);
}

static bool system_call_number(const struct flow *flow, const struct step *call, uint64_t *number)
{
	const struct step *value = flow_definition(flow, call, is_x86(flow) ? 0 : 8);

	if (value && value->is.value == VALUE_OFFSET && !value->is.constant)
		value = flow_definition(flow, value, value->is.source);
	if (!value || value->is.value != VALUE_CONSTANT)
		return false;
	for (const struct step *step = call; step > value; step--)
		if (step->is_target)
			return false;
	*number = value->is.constant;
	return true;
}

static bool system_call_switches(const struct flow *flow, const struct step *call)
{
	enum {
		X86_SIGRETURN = 15,
		X86_CLONE = 56,
		X86_VFORK = 58
	};
	enum {
		ARM64_SIGRETURN = 139,
		ARM64_CLONE = 220,
		CLONE3 = 435
	};
	uint64_t number;

	if (!system_call_number(flow, call, &number))
		return false;
	if (is_x86(flow))
		return number == X86_SIGRETURN || number == X86_CLONE || number == X86_VFORK ||
		       number == CLONE3;
	return number == ARM64_SIGRETURN || number == ARM64_CLONE || number == CLONE3;
}

bool flow_has_unknown_system_call(const struct flow *flow)
{
	uint64_t number;

	for (size_t i = 0; i < flow->step_count; i++)
		if (flow->steps[i].reached && flow->steps[i].is.system_call &&
		    !system_call_number(flow, &flow->steps[i], &number))
			return true;
	return false;
}

bool flow_switches_stacks(const struct flow *flow)
{
	bool replaces = false;
	bool resizes = false;

	for (size_t i = 0; i < flow->step_count; i++) {
		const struct step *step = &flow->steps[i];

		if (!step->reached)
			continue;
		if (step->is.system_call && system_call_switches(flow, step))
			return true;
		if ((step->is.stack == STACK_REPLACED || step->is.stack == STACK_FROM_FRAME) &&
		    step->frame_depth == DEPTH_UNKNOWN)
			return true;
		replaces |= step->is.stack == STACK_REPLACED;
		resizes |= step->is.stack == STACK_RESIZED;
	}
	/* Freeing a variable-length array puts a saved stack pointer back. */
	return replaces && !resizes;
}

bool flow_is_called(const struct flow *flow)
{
	const char *name = flow->function->name;

	if (name && (!strcmp(name, "_start") || text_after(name, "_dl_runtime_")))
		return false;
	if (pops_too_much(flow))
		return false;
	for (size_t i = 0; i < flow->step_count; i++)
		if (flow_leaves(flow, &flow->steps[i]))
			return true;
	return false;
}
