// SPDX-License-Identifier: BSD-2-Clause
#include "report/stack_path.h"

const char *stack_state_name(const struct ktally_stack *stack)
{
	if (stack->state && strcmp(stack->state, "blocked") == 0)
		return "[blocked]";
	return stack->state && strcmp(stack->state, "waiting") == 0 ? "[waiting]" : NULL;
}

/* The event is left to the format. Of the keys that only describe, a task's name is worth a step.
 */
static bool is_step(const struct ktally_column *key, const struct ktally_value *value)
{
	return !value_is_null(value) && strcmp(key->name, "event") != 0 &&
	       (!key->annotation || strcmp(key->name, "comm") == 0);
}

static const char *key_name(struct buffer *scratch, const struct ktally_column *key,
			    const struct ktally_value *value)
{
	if (value->type == KTALLY_TEXT && *value->text)
		return value->text;
	scratch->length = 0;
	buffer_text(scratch, key->name);
	buffer_text(scratch, "=");
	buffer_number(scratch, value);
	return buffer_string(scratch);
}

static enum step_kind kind_of(const struct ktally_frame *frame)
{
	if (frame->kernel)
		return STEP_KERNEL;
	return frame->inlined ? STEP_INLINED : STEP_USER;
}

void stack_walk(const struct ktally_report *report, const struct ktally_stack *stack,
		struct buffer *scratch, step_visitor *visit, void *context)
{
	const char *state = stack_state_name(stack);

	for (size_t i = 0; stack->keys && i < report->key_count; i++)
		if (is_step(&report->keys[i], &stack->keys[i]))
			visit(context,
			      &(struct step){STEP_KEY, .name = key_name(scratch, &report->keys[i],
									&stack->keys[i])});
	if (stack->cut || !stack->depth)
		visit(context,
		      &(struct step){STEP_MARK, .name = stack->depth ? CUT_NAME : OTHER_NAME});
	for (size_t i = stack->depth; i--;)
		visit(context,
		      &(struct step){kind_of(stack->frames[i]), .frame = stack->frames[i]});
	if (state)
		visit(context,
		      &(struct step){strcmp(stack->state, "blocked") ? STEP_WAITING : STEP_BLOCKED,
				     .name = state});
}
