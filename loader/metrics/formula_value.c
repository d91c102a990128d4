// SPDX-License-Identifier: BSD-2-Clause
/* Works a parsed formula out. */
#include <math.h>
#include <stdlib.h>

#include "metrics/formula_steps.h"
#include "metrics/words.h"

static double least(double *values, size_t count)
{
	double result = values[0];

	for (size_t i = 1; i < count; i++)
		result = fmin(result, values[i]);
	return result;
}

static double greatest(double *values, size_t count)
{
	double result = values[0];

	for (size_t i = 1; i < count; i++)
		result = fmax(result, values[i]);
	return result;
}

static double sum(double *values, size_t count)
{
	double result = 0;

	for (size_t i = 0; i < count; i++)
		result += values[i];
	return result;
}

static double mean(double *values, size_t count)
{
	return sum(values, count) / (double)count;
}

static int compare_values(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_values);
	return values[(count - 1) / 2]; /* of two in the middle, likwid takes the lower */
}

static double variance(double *values, size_t count)
{
	double centre = mean(values, count);

	for (size_t i = 0; i < count; i++)
		values[i] = (values[i] - centre) * (values[i] - centre);
	return mean(values, count);
}

const struct formula_function formula_functions[] = {
	{"abs", fabs, NULL},	  {"floor", floor, NULL},  {"ceil", ceil, NULL},
	{"sqrt", sqrt, NULL},	  {"cbrt", cbrt, NULL},	   {"exp", exp, NULL},
	{"log", log, NULL},	  {"sin", sin, NULL},	   {"cos", cos, NULL},
	{"tan", tan, NULL},	  {"asin", asin, NULL},	   {"acos", acos, NULL},
	{"atan", atan, NULL},	  {"arcsin", asin, NULL},  {"arccos", acos, NULL},
	{"arctan", atan, NULL},	  {"min", NULL, least},	   {"max", NULL, greatest},
	{"sum", NULL, sum},	  {"avg", NULL, mean},	   {"mean", NULL, mean},
	{"median", NULL, median}, {"var", NULL, variance}, {0},
};

const struct formula_function *formula_function_find(const char *text, size_t length)
{
	for (const struct formula_function *known = formula_functions; known->name; known++)
		if (word_is(text, length, known->name))
			return known;
	return NULL;
}

static double operate(char symbol, double left, double right)
{
	switch (symbol) {
	case '+':
		return left + right;
	case '-':
		return left - right;
	case '*':
		return left * right;
	case '/':
		return right == 0 ? NAN : left / right;
	case '%':
		return fmod(left, right);
	default:
		return pow(left, right);
	}
}

static double step_value(const struct formula_step *step, double *operands, const double *inputs)
{
	switch (step->kind) {
	case STEP_NUMBER:
		return step->number;
	case STEP_INPUT:
		return inputs[step->input];
	case STEP_NEGATE:
		return -operands[0];
	case STEP_OPERATOR:
		return operate(step->symbol, operands[0], operands[1]);
	default:
		return step->function->of_one ? step->function->of_one(operands[0])
					      : step->function->of_list(operands, step->operands);
	}
}

double formula_value(const struct formula *formula, const double *inputs)
{
	double stack[FORMULA_MAX_PENDING], value = NAN;
	size_t pending = 0;

	for (size_t i = 0; i < formula->step_count; i++) {
		pending -= formula->steps[i].operands;
		value = step_value(&formula->steps[i], stack + pending, inputs);
		/* At once, since max(), x^0 and 1/x would turn it into a number again. */
		if (!isfinite(value))
			return NAN;
		stack[pending++] = value;
	}
	return value == 0 ? 0 : value; /* never -0 */
}
