// SPDX-License-Identifier: BSD-2-Clause
/* The stacks of a profile's report. */
#include "report/report.h"

struct ktally_stack *report_add_stack(struct ktally_report *report)
{
	struct ktally_stack *stack = arena_alloc(&report->arena, sizeof(*stack));
	struct ktally_stack **place =
		stack ? array_push(report->stacks, report->stack_count) : NULL;

	if (!place) {
		report->arena.failed = true;
		return NULL;
	}
	return *place = stack;
}

const struct ktally_frame *report_copy_frame(struct ktally_report *report,
					     const struct ktally_frame *frame)
{
	struct arena *arena = &report->arena;
	struct ktally_frame *copy = arena_alloc(arena, sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *frame;
	copy->function = arena_copy(arena, frame->function);
	copy->symbol = arena_copy(arena, frame->symbol);
	copy->binary = arena_copy(arena, frame->binary);
	copy->build_id = arena_copy(arena, frame->build_id);
	copy->file = arena_copy(arena, frame->file);
	copy->mapping = NULL;
	return arena->failed ? NULL : copy;
}

const struct ktally_stack *ktally_report_stack(const struct ktally_report *report, size_t index)
{
	return index < report->stack_count ? report->stacks[index] : NULL;
}
