// SPDX-License-Identifier: BSD-2-Clause
#include "plot/axis.h"

#include <math.h>
#include <string.h>

/* Beyond these, rounding to ticks would overflow or lose all digits. */
#define LARGEST 1e300
#define SMALLEST 1e-300
/* So that 0.30000000000000004 does not get a further tick. */
#define SLACK 1e-9

/* The least of 1, 2 and 5 times a power of ten that reaches `least`. */
static double round_step(double least)
{
	double power = pow(10, floor(log10(least)));
	double digit = least / power - SLACK;

	return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static double round_time_step(double least)
{
	static const double steps[] = {10,  15,	  30,	60,   120,   300,  600,
				       900, 1800, 3600, 7200, 21600, 43200};
	const double day = 86400;

	if (least <= 5)
		return round_step(least);
	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
		if (steps[i] >= least)
			return steps[i];
	return day * round_step(fmax(least / day, 1));
}

struct axis_scale axis_of_time(const struct plot *plot, double now_seconds, int most_ticks)
{
	struct axis_scale scale = {.high = fmax(now_seconds, plot->range_seconds)};

	if (!(scale.high > 0))
		scale.high = 1;
	if (plot->range_seconds > 0)
		scale.low = scale.high - plot->range_seconds;
	scale.step = round_time_step(fmax(scale.high - scale.low, SLACK) / fmax(most_ticks - 1, 1));
	return scale;
}

size_t axis_first_point(const struct plot_curve *curve, double seconds)
{
	size_t low = 0, high = curve->point_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (curve->points[middle].seconds < seconds)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void widen(struct axis_scale *scale, const struct plot_curve *curve, struct axis_scale time)
{
	for (size_t i = axis_first_point(curve, time.low);
	     i < curve->point_count && curve->points[i].seconds <= time.high; i++) {
		double value = curve->points[i].value;

		if (value < scale->low)
			scale->low = value;
		if (value > scale->high)
			scale->high = value;
	}
}

struct axis_scale axis_of_values(const struct plot_panel *panel, bool right, struct axis_scale time,
				 int most_ticks)
{
	struct axis_scale held = {0};
	double step, steps;

	for (size_t i = 0; i < panel->curve_count; i++)
		if (panel->curves[i]->right == right)
			widen(&held, panel->curves[i], time);
	held.low = fmax(held.low, -LARGEST);
	held.high = fmin(held.high, LARGEST);
	if (held.high - held.low < SMALLEST)
		held = (struct axis_scale){.high = 1};
	steps = fmax(most_ticks - 1, held.low < 0 && held.high > 0 ? 2 : 1);
	step = round_step((held.high - held.low) / steps);
	for (;;) {
		double below = ceil(-held.low / step - SLACK),
		       above = ceil(held.high / step - SLACK);

		if (below + above <= steps)
			return (struct axis_scale){below > 0 ? -below * step : 0,
						   above > 0 ? above * step : 0, step};
		step = round_step(step * 1.5);
	}
}

const char *axis_format(char text[AXIS_TEXT_SIZE], double value, const char *unit)
{
	static const char *const times[] = {" ns", " us", " ms", " s", NULL};
	static const char *const counts[] = {"", "K", "M", "G", "T", "P", "E", NULL};
	const char *const *suffix = unit && strcmp(unit, "ns") == 0 ? times : counts;

	if (!isfinite(value) || value == 0 || fabs(value) >= 1e21) {
		snprintf(text, AXIS_TEXT_SIZE, isfinite(value) ? "%.3g" : "-", value + 0.0);
		return text;
	}
	for (; fabs(value) >= 999.5 && suffix[1]; suffix++)
		value /= 1000;
	snprintf(text, AXIS_TEXT_SIZE, fabs(value) >= 999.5 ? "%.0f%s" : "%.3g%s", value, *suffix);
	return text;
}
