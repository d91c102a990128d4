/* SPDX-License-Identifier: BSD-2-Clause */
/* A stack as a path from the root, with the steps that are not code: keys, marks and states. */
#pragma once

#include "base/buffer.h"
#include "report/report.h"

#define OTHER_NAME "[other]"
#define CUT_NAME "[cut]"

#define MOST_EVENTS 256
#define TOO_MANY_EVENTS "this format holds at most 256 events; choose json, csv or folded"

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

/* The measures that a report's stacks have, each by the first stack that has it. */
struct measures {
	const struct ktally_stack *first[MOST_EVENTS];
	size_t count;
};

/* False if there are too many. */
bool measures_list(struct measures *measures, const struct ktally_report *report);
/* `count` if the stack's is not among them. */
size_t measures_find(const struct measures *measures, const struct ktally_stack *stack);

static inline bool stacks_share_measure(const struct ktally_stack *a, const struct ktally_stack *b)
{
	return a->measure == b->measure || strcmp(a->measure->name, b->measure->name) == 0;
}

/* "lost: 3 samples: lower the rate", not escaped. */
void loss_describe(struct buffer *out, const struct ktally_loss *loss);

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
