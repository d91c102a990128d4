/* SPDX-License-Identifier: BSD-2-Clause */
/* A stack as a path from the root, with the steps that are not code: keys, marks and states. */
#pragma once

#include "report/buffer.h"
#include "report/report.h"

#define OTHER_NAME "[other]"
#define CUT_NAME "[cut]"

/* The flame graph's script knows these by number. */
enum step_kind {
	STEP_USER,
	STEP_KERNEL,
	STEP_INLINED,
	STEP_BLOCKED,
	STEP_WAITING,
	STEP_KEY,
	STEP_MARK, /* for what is missing */
};

struct step {
	enum step_kind kind;
	const struct ktally_frame *frame; /* of code */
	const char *name;		  /* of all else; not escaped */
};

typedef void step_visitor(void *context, const struct step *step);

/* `scratch` holds a key's name during its visit. */
void stack_walk(const struct ktally_report *report, const struct ktally_stack *stack,
		struct buffer *scratch, step_visitor *visit, void *context);

/* "[blocked]" or "[waiting]"; NULL for a stack that ran. */
const char *stack_state_name(const struct ktally_stack *stack);

/* What a stack's width is drawn from: nanoseconds where it has a state, else samples. */
static inline int64_t stack_size(const struct ktally_stack *stack)
{
	return stack->state ? stack->weight : stack->samples;
}

/* A saved report may hold any number. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
	int64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}
