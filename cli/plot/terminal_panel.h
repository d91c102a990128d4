/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of one panel on a canvas. */
#pragma once

#include "plot/axis.h"
#include "plot/canvas.h"

struct panel_view {
	const struct plot_panel *panel;
	double now_seconds; /* later points are not shown */
	struct axis_scale time;
	struct axis_scale values[2]; /* left, then right */
	int margins[2];		     /* columns for each axis; the same in all panels */
	bool long_legend;
};

/* Title, axes, curves and legend. Fills in `view->values`. */
void panel_draw(struct canvas *canvas, struct box box, struct panel_view *view);

void curves_draw(struct canvas *canvas, struct box box, const struct panel_view *view);
/* The character that tells a curve apart where colours or dots cannot; else 0. */
char curves_marker(struct look look, size_t index);
/* How many of its points are no later than that. */
size_t curves_points_until(const struct plot_curve *curve, double seconds);

/* Takes as few of the box's last lines as it can, and returns how many. */
int legend_draw(struct canvas *canvas, struct box box, const struct panel_view *view);
