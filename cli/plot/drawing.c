// SPDX-License-Identifier: BSD-2-Clause
#include "plot/drawing.h"

#include <math.h>

#include "plot/glyph.h"

#define TIME_TICKS 11
#define VALUE_TICKS 6
#define MOST_TICKS 20

const char *const drawing_colors[2][PLOT_COLORS] = {
	{"#2563eb", "#ea670c", "#16a34a", "#dc2645", "#9333ea", "#0891b2", "#b88a04", "#db4fa8",
	 "#6b8e0f", "#64748b"},
	{"#60a5fa", "#fb923c", "#4ade80", "#f87185", "#c084fc", "#22d3ee", "#facc15", "#f9a8d4",
	 "#b5d95a", "#a3b1c6"},
};

static double step_count(struct axis_scale scale)
{
	return round((scale.high - scale.low) / scale.step);
}

struct drawing_axes drawing_axes(const struct plot *plot, const struct plot_panel *panel)
{
	struct drawing_axes axes = {.time = axis_of_time(plot, plot->now_seconds, TIME_TICKS)};
	double steps;

	for (int side = 0; side < 2; side++)
		axes.sides[side] = axis_of_values(panel, side, axes.time, VALUE_TICKS);
	steps = fmax(panel->left.title ? step_count(axes.sides[0]) : 1,
		     panel->right.title ? step_count(axes.sides[1]) : 1);
	for (int side = 0; side < 2; side++)
		axes.sides[side].high = axes.sides[side].low + steps * axes.sides[side].step;
	return axes;
}

bool drawing_tick(struct axis_scale scale, int index, double *value)
{
	const double slack = 1e-6;

	*value = (ceil(scale.low / scale.step - slack) + index) * scale.step;
	return index < MOST_TICKS && *value <= scale.high + slack * scale.step;
}

bool drawing_next_run(const struct plot_curve *curve, struct axis_scale time,
		      struct drawing_run *run)
{
	size_t at = run->points ? (size_t)(run->points - curve->points) + run->count
				: axis_first_point(curve, time.low);
	size_t end;

	while (at < curve->point_count && isnan(curve->points[at].value))
		at++;
	for (end = at; end < curve->point_count && !isnan(curve->points[end].value);)
		end++;
	if (end == at)
		return false;
	*run = (struct drawing_run){curve->points + at, end - at};
	return true;
}

int drawing_text(FILE *to, const char *text, int most, drawing_escape *escape)
{
	char bytes[GLYPH_MAX_BYTES];
	int columns = 0;

	while (*text && columns < most) {
		struct glyph glyph = glyph_next(&text);

		if (*text && columns + glyph.width >= most)
			glyph = (struct glyph){0x2026, most - columns}; /* an ellipsis */
		columns += glyph.width;
		if (to && escape(glyph.code))
			fputs(escape(glyph.code), to);
		else if (to)
			fwrite(bytes, 1, glyph_encode(bytes, glyph.code), to);
	}
	return columns;
}
