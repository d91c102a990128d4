/* SPDX-License-Identifier: BSD-2-Clause */
/* Arithmetic over named inputs, in likwid's notation. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "ktally.h"

#define FORMULA_MAX_LENGTH 16384
#define FORMULA_MAX_NESTING 64	 /* of parentheses, calls and powers */
#define FORMULA_MAX_PENDING 1024 /* values that wait for their operator or function */

/* Where some text starts, for messages: "FILE:LINE:COLUMN: ...". Both count from 1. */
struct text_place {
	const char *source;
	size_t line;
	size_t column;
};

/* The place of `at`, where `text` starts at `place`. Columns count UTF-8 characters. */
struct text_place text_place_of(struct text_place place, const char *text, const char *at);

/* An EINVAL whose message starts with the place. */
#define fail_at(error, place, format, ...)                                                         \
	__extension__({                                                                            \
		const struct text_place fail_place = (place);                                      \
		fail(error, EINVAL, "%.300s:%zu:%zu: " format, fail_place.source, fail_place.line, \
		     fail_place.column, ##__VA_ARGS__);                                            \
	})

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
