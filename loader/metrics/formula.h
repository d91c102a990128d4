/* SPDX-License-Identifier: BSD-2-Clause */
/* Arithmetic over named inputs, in likwid's notation. */
#pragma once

#include "base/memory.h"
#include "ktally.h"

/* Where some text starts, for messages: "FILE:LINE:COLUMN: ...". Both count from 1. */
struct text_place {
	const char *source;
	size_t line;
	size_t column;
};

/*
 * Says which input the text starts with: returns the length of its name and sets `*input`, or
 * returns 0. A name may hold operators, as "page-faults" does. `quoted` is true for a name that
 * was written in quotes, all of which is in `text`.
 */
struct formula_names {
	size_t (*find)(void *context, const char *text, bool quoted, size_t *input);
	void *context;
	const char *const *known; /* for suggestions; ends with NULL, and may be NULL */
};

struct formula {
	const char *text;
	const struct formula_step *steps;
	size_t step_count;
	const size_t *inputs; /* those that it reads, each once */
	size_t input_count;
};

/* All that it makes is in the arena. */
int formula_parse(struct formula *formula, struct arena *arena, const char *text,
		  struct formula_names names, struct text_place place, struct ktally_error *error);

/* NaN is null, in and out. A zero denominator, and anything else that is not finite, gives it. */
double formula_value(const struct formula *formula, const double *inputs);
