/* SPDX-License-Identifier: BSD-2-Clause */
/* The numbers in what `ktally scope --format gnuplot` prints. */
#pragma once

#include "harness.h"

#define PLOTTED_MOST_POINTS 4096

struct plotted {
	size_t count;
	double seconds[PLOTTED_MOST_POINTS];
	double values[PLOTTED_MOST_POINTS];
};

/* The first curve whose label holds `part`. */
const struct plotted *plotted_curve(const char *script, const char *part);
/* Of the points between two times. */
double plotted_sum(const struct plotted *curve, double from_seconds, double to_seconds);
double plotted_peak(const struct plotted *curve);
