/* SPDX-License-Identifier: BSD-2-Clause */
/* A plot whose every point is known, for the tests of its server and page. */
#pragma once

#include <math.h>

#include "plot/plot.h"

#define MADE_CURVES 64
#define MADE_POINTS 4000
#define MARKUP "</script><img src=x onerror=alert(1)><!--{{data}}\"\\"

static struct plot_point points[MADE_CURVES][MADE_POINTS];
static struct plot_curve curves[MADE_CURVES];
static const struct plot_curve *curve_list[MADE_CURVES];
static struct plot_panel panels[2];
static const struct plot_panel *const panel_list[] = {&panels[0], &panels[1]};
static struct plot plot;

static inline void add_point(size_t curve, double seconds, double value)
{
	points[curve][curves[curve].point_count++] = (struct plot_point){seconds, value};
	plot.now_seconds = fmax(plot.now_seconds, seconds);
	plot.version++;
}

static inline void make_empty_plot(size_t curve_count)
{
	static char labels[MADE_CURVES][16];

	for (unsigned int i = 0; i < MADE_CURVES; i++) {
		snprintf(labels[i], sizeof(labels[i]), "cpu %u", i);
		curves[i] = (struct plot_curve){.id = 100 - i, .label = labels[i], .coverage = 1};
		curves[i].color = i % PLOT_COLORS;
		curves[i].points = points[i];
		curve_list[i] = &curves[i];
	}
	panels[0] = (struct plot_panel){.title = "MEM", .curves = curve_list};
	panels[0].curve_count = curve_count;
	panels[0].left = (struct plot_axis){"Bandwidth", "MB/s"};
	plot = (struct plot){.kind = "count", .panels = panel_list, .panel_count = 1};
	plot.start_ns = 1766660000000000000;
}

/* Each second s of ten: 1000 s; 500.5, with a gap at 5; and on the right, s milliseconds. */
static inline void make_plot(void)
{
	make_empty_plot(3);
	panels[0].right = (struct plot_axis){"p99", "ns"};
	curves[2].right = true;
	for (int second = 1; second <= 10; second++) {
		add_point(0, second, 1000 * second);
		add_point(1, second, second == 5 ? NAN : 500.5);
		add_point(2, second, 1e6 * second);
	}
}
