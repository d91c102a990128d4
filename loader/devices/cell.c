// SPDX-License-Identifier: BSD-2-Clause
/* What a driver's samples do to a cell. */
#include <math.h>
#include <stdarg.h>

#include "devices/bank.h"

static void add_sample(struct cell *cell, double numerator, double denominator, double coverage,
		       double weight)
{
	cell->failing = false;
	for (struct span_sums *sums = cell->spans; sums < cell->spans + 2; sums++) {
		sums->lowest = sums->samples ? fmin(sums->lowest, numerator) : numerator;
		sums->highest = sums->samples ? fmax(sums->highest, numerator) : numerator;
		sums->samples++;
		sums->numerator += numerator;
		sums->denominator += denominator;
		sums->coverage += coverage * weight;
		sums->weight += weight;
	}
}

void cell_add_amount(struct cell *cell, double amount, double seconds, double coverage)
{
	if (!(coverage > 0)) {
		cell_fail(cell, "%s had no turn on a counter; measure less at once", cell->source);
		return;
	}
	cell->amount += amount / coverage;
	add_sample(cell, amount, seconds, coverage, seconds / coverage);
}

void cell_add_ratio(struct cell *cell, double numerator, double denominator, double coverage)
{
	/* Scaled, so that a place with fewer turns on a counter does not weigh less. */
	double scale = coverage > 0 ? 1 / coverage : 1;

	add_sample(cell, numerator * scale, denominator * scale, coverage, 1);
}

void cell_add_level(struct cell *cell, double level)
{
	cell->level = level;
	add_sample(cell, level, 1, 1, 1);
}

void cell_fail(struct cell *cell, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cell->reason, sizeof(cell->reason), format, arguments);
	va_end(arguments);
	cell->failing = true;
	cell->level = NAN;
	cell->spans[KTALLY_TOTAL].failures++;
	cell->spans[KTALLY_INTERVAL].failures++;
}
