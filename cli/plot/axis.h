/* SPDX-License-Identifier: BSD-2-Clause */
/* Ranges, ticks and numbers for an axis. */
#pragma once

#include "plot/plot.h"

struct axis_scale {
	double low;
	double high;
	double step; /* ticks are at its multiples */
};

/* The stretch of time to show when the plot is at `now_seconds`. */
struct axis_scale axis_of_time(const struct plot *plot, double now_seconds, int most_ticks);
/* Holds 0 and the points of that side's curves in that time, and ends on ticks. */
struct axis_scale axis_of_values(const struct plot_panel *panel, bool right, struct axis_scale time,
				 int most_ticks);

/* The index of the first point at or after that time; point_count if there is none. */
size_t axis_first_point(const struct plot_curve *curve, double seconds);

#define AXIS_TEXT_SIZE 32

/* "1.5K", or "20 ms" for the unit ns; other units are left to the axis's title. Returns `text`. */
const char *axis_format(char text[AXIS_TEXT_SIZE], double value, const char *unit);
