// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "plot/axis.h"
#include "plot/points.h"
#include "support/random.h"

static struct axis_scale scale_of(double first, double second, int ticks)
{
	const struct plot_point points[] = {
		{0, 1e305}, {1, first}, {2, NAN}, {3, second}, {4, 1e305}};
	const struct plot_curve curve = {.points = points, .point_count = 5}, *curves = &curve;
	const struct plot_panel panel = {.curves = &curves, .curve_count = 1};

	return axis_of_values(&panel, false, (struct axis_scale){1, 3, 1}, ticks);
}

static double random_value(uint64_t *seed)
{
	double digits = (double)(random_next(seed) % 2001) - 500;

	return digits * pow(10, (double)(random_next(seed) % 30) - 15);
}

Test(plot_axis, values_fit_between_round_ticks)
{
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		double a = random_value(&seed), b = random_value(&seed);
		double low = fmin(0, fmin(a, b)), high = fmax(0, fmax(a, b));
		int ticks = 3 + (int)(random_next(&seed) % 10);
		struct axis_scale scale = scale_of(a, b, ticks);
		double slack = scale.step * 1e-6;
		double digit = scale.step / pow(10, floor(log10(scale.step) + 1e-9));

		if (scale.low > low + slack || scale.high < high - slack ||
		    low - scale.low > scale.step || scale.high - high > scale.step ||
		    scale.high - scale.low > (ticks - 1) * scale.step + slack ||
		    fabs(remainder(scale.high, scale.step)) > slack ||
		    fabs(remainder(10, digit)) > 1e-6)
			cr_assert_fail("%g and %g gave %g to %g by %g", a, b, scale.low, scale.high,
				       scale.step);
	}
}

Test(plot_axis, odd_values_give_a_usable_scale)
{
	static const double values[] = {0, NAN, DBL_MAX, -DBL_MAX, DBL_TRUE_MIN, 1};

	for (int i = 0; i < 36 * 3; i++) {
		struct axis_scale scale = scale_of(values[i % 6], values[i / 6 % 6], i / 36);

		cr_assert(scale.step > 0 && scale.high > scale.low &&
			  isfinite(scale.high - scale.low));
	}
}

Test(plot_axis, time_follows_the_range)
{
	struct axis_scale early = axis_of_time(&(struct plot){.range_seconds = 60}, 5, 6);
	struct axis_scale late = axis_of_time(&(struct plot){.range_seconds = 60}, 100, 6);
	struct axis_scale whole = axis_of_time(&(struct plot){0}, 7000, 6);

	cr_expect(early.low == 0 && early.high == 60 && early.step == 15);
	cr_expect(late.low == 40 && late.high == 100);
	cr_expect(whole.low == 0 && whole.high == 7000 && whole.step == 1800);
	cr_expect_gt(axis_of_time(&(struct plot){0}, 0, 0).high, 0);
}

Test(plot_axis, numbers_are_short)
{
	static const struct {
		double value;
		const char *unit, *text;
	} cases[] = {{1500, "/s", "1.5K"}, {2e7, "ns", "20 ms"},   {999.9, "", "1K"},
		     {-0.0, "ns", "0"},	   {0.25, NULL, "0.25"},   {-3e9, "", "-3G"},
		     {NAN, "", "-"},	   {2e12, "ns", "2000 s"}, {1e300, "", "1e+300"}};
	char text[AXIS_TEXT_SIZE];

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_expect_str_eq(axis_format(text, cases[i].value, cases[i].unit), cases[i].text);
}

#define COUNT 60000
#define EVERY 3000 /* more than two slices */

/* Noise, with a peak, a dip and a gap far from each other. */
static double marked_value(int index, int offset, uint64_t *seed)
{
	switch ((index + offset) % EVERY) {
	case 0:
		return 1000;
	case EVERY / 3:
		return -1000;
	case 2 * EVERY / 3:
		return NAN;
	default:
		return (double)(random_next(seed) % 100);
	}
}

Test(plot_axis, thinning_keeps_peaks_gaps_and_the_newest)
{
	for (uint64_t round = 0, seed = 7; round < 6; round++) {
		int offset = (int)(random_next(&seed) % EVERY), marks[3] = {0};
		struct points points = {0};
		bool sound = true;

		for (int i = 0; i < COUNT; i++)
			sound &= points_add(&points,
					    (struct plot_point){i * 0.1,
								marked_value(i, offset, &seed)},
					    (double)(round % 3) * 200) &&
				 points.count <= POINTS_MOST;
		for (size_t i = 0; i < points.count; i++) {
			marks[0] += points.items[i].value == 1000;
			marks[1] += points.items[i].value == -1000;
			marks[2] += !!isnan(points.items[i].value);
			sound &= !i || points.items[i - 1].seconds < points.items[i].seconds;
		}
		cr_expect(sound);
		for (int i = 0; i < 3; i++)
			cr_expect_eq(marks[i], COUNT / EVERY);
		cr_expect_eq(points.items[points.count - POINTS_EXACT].seconds,
			     (COUNT - POINTS_EXACT) * 0.1);
		free(points.items);
	}
}
