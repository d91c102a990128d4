/* SPDX-License-Identifier: BSD-2-Clause */
/* A parsed formula is a list of steps for a stack machine. */
#pragma once

#include "metrics/formula.h"

struct formula_function {
	const char *name;
	double (*of_one)(double value);
	double (*of_list)(double *values, size_t count); /* or else; it may reorder them */
};

struct formula_step {
	enum {
		STEP_NUMBER,
		STEP_INPUT,
		STEP_NEGATE,
		STEP_OPERATOR,
		STEP_CALL
	} kind;
	unsigned int operands; /* how many values it takes off the stack; it puts one back */
	union {
		double number;
		size_t input;
		char symbol;
		const struct formula_function *function;
	};
};

/* Ends with a NULL name. */
extern const struct formula_function formula_functions[];

/* By the first `length` bytes of `text`, in any case. NULL if there is none. */
const struct formula_function *formula_function_find(const char *text, size_t length);
