/* SPDX-License-Identifier: BSD-2-Clause */
/* A whole plot on a canvas: its panels, and the lines below them. */
#pragma once

#include "plot/canvas.h"

/* What the keys change. All zero follows the plot. */
struct picture_view {
	bool paused;
	double paused_seconds; /* the right edge, while paused */
	bool own_range;
	double range_seconds;
	bool alone;
	size_t first_panel;
	bool long_legend;
};

/* The lines that picture_draw_notes() would like. */
int picture_note_lines(const struct plot *plot);
/* Lost hosts, then losses and remarks. */
void picture_draw_notes(struct canvas *canvas, int y, int height, const struct plot *plot);
/* Into the first `height` lines, which are blank. Returns how many panels it drew. */
size_t picture_draw_panels(struct canvas *canvas, int height, const struct plot *plot,
			   const struct picture_view *view);
/* Panels and notes, on all of a blank canvas. */
void picture_draw_still(struct canvas *canvas, const struct plot *plot,
			const struct picture_view *view);
/* The height at which no panel is left out. */
int picture_least_height(const struct plot *plot);
/* The last line: the state, the view and, if there is a keyboard, the keys. */
void picture_draw_status(struct canvas *canvas, const struct plot *plot,
			 const struct picture_view *view, size_t panels_drawn, bool keyboard);
