/* SPDX-License-Identifier: BSD-2-Clause */
/* What the SVG and gnuplot writers share. */
#pragma once

#include "plot/axis.h"

struct drawing_axes {
	struct axis_scale time;
	struct axis_scale sides[2]; /* left and right, with their ticks on the same grid lines */
};

/* "#rrggbb" for a light and for a dark page. */
extern const char *const drawing_colors[2][PLOT_COLORS];

struct drawing_axes drawing_axes(const struct plot *plot, const struct plot_panel *panel);
/* False past the last tick. */
bool drawing_tick(struct axis_scale scale, int index, double *value);

/* A stretch of a curve without a gap. */
struct drawing_run {
	const struct plot_point *points;
	size_t count;
};

/* Moves to the next one within `time`, from a zeroed `run`. False at the end. */
bool drawing_next_run(const struct plot_curve *curve, struct axis_scale time,
		      struct drawing_run *run);

/* What a character is written as, or NULL for itself. */
typedef const char *drawing_escape(uint32_t code);

/* Writes valid UTF-8 without controls, cut to `most` columns. Only counts them if `to` is NULL. */
int drawing_text(FILE *to, const char *text, int most, drawing_escape *escape);
