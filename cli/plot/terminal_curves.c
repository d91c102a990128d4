// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>
#include <sys/param.h>

#include "plot/terminal_panel.h"

#define BRAILLE 0x2800
#define DOTS_ACROSS 2
#define DOTS_DOWN 4
#define MARKER_SPACING 12

/* Draws one curve, in dots from the box's top left corner. */
struct tracer {
	struct canvas *canvas;
	struct box box;
	enum ink ink;
	bool dashed;
	char marker;
	int marker_phase;
	bool marked;
};

/* The points that fall into one column of dots. */
struct stroke {
	int x;
	int first;
	int last;
	int top;
	int bottom;
};

char curves_marker(struct look look, size_t index)
{
	static const char markers[] =
		"*ox#@%&=abcdefghijkmnpqrstuvwyzABCDEFGHJKLMNPQRSTUVWYZ123456789$";

	if (look.unicode && look.colors)
		return 0;
	return markers[index % (sizeof(markers) - 1)];
}

size_t curves_points_until(const struct plot_curve *curve, double seconds)
{
	return axis_first_point(curve, nextafter(seconds, INFINITY));
}

static struct cell *cell_at(const struct tracer *tracer, int x, int y)
{
	return tracer->canvas->cells + (tracer->box.y + y / DOTS_DOWN) * tracer->canvas->width +
	       tracer->box.x + x / DOTS_ACROSS;
}

/* Dots of several curves share a cell, in the ink of the last. They never replace a marker. */
static void fill_dots(const struct tracer *tracer, int x, int top, int bottom)
{
	/* The bits of a cell's dots from the given one down, for each of its two columns. */
	static const uint8_t from[DOTS_ACROSS][DOTS_DOWN + 1] = {{0x47, 0x46, 0x44, 0x40, 0},
								 {0xb8, 0xb0, 0xa0, 0x80, 0}};
	const uint8_t *bits = from[x % DOTS_ACROSS];
	const struct cell *last = cell_at(tracer, x, bottom);
	const int stride = tracer->canvas->width;
	const enum ink ink = tracer->ink;
	uint32_t dots = bits[top % DOTS_DOWN];

	for (struct cell *cell = cell_at(tracer, x, top);; cell += stride, dots = bits[0]) {
		uint32_t code = cell->code == ' ' ? BRAILLE : cell->code;

		if (cell == last)
			dots &= ~bits[bottom % DOTS_DOWN + 1];
		if (code >= BRAILLE)
			*cell = (struct cell){code | dots, ink};
		if (cell == last)
			return;
	}
}

static void put_marker(struct tracer *tracer, int x, int y)
{
	*cell_at(tracer, x, y) = (struct cell){(unsigned char)tracer->marker, tracer->ink};
	tracer->marked = true;
}

static void fill(struct tracer *tracer, int x, int from, int to)
{
	int top = MIN(from, to);
	int bottom = MAX(from, to);

	if (!tracer->canvas->look.unicode) {
		for (int y = top - top % DOTS_DOWN; y <= bottom; y += DOTS_DOWN)
			put_marker(tracer, x, y);
		return;
	}
	fill_dots(tracer, x, top, bottom);
	if (tracer->marker && x % (MARKER_SPACING * DOTS_ACROSS) == tracer->marker_phase)
		put_marker(tracer, x, to);
}

/* Dashes are cut only from level stretches, so that no peak is lost. */
static void fill_line(struct tracer *tracer, int x, int from, int to)
{
	if (x >= 0 && !(tracer->dashed && from == to && x / DOTS_ACROSS % 2))
		fill(tracer, x, from, to);
}

/* Draws the line from the stroke before, if any, and then the stroke. */
static void join(struct tracer *tracer, const struct stroke *before, const struct stroke *stroke)
{
	if (!before) {
		if (stroke->x >= 0)
			fill(tracer, stroke->x, stroke->top, stroke->bottom);
		return;
	}

	int run = stroke->x - before->x;
	double slope = (double)(stroke->first - before->last) / run;
	int x = MAX(before->x + 1, 0);
	int y = (int)(before->last + slope * (x - 1 - before->x) + 0.5);

	for (; x <= stroke->x; x++) {
		int next = (int)(before->last + slope * (x - before->x) + 0.5);
		int from = y + (next > y) - (next < y);

		if (x < stroke->x)
			fill_line(tracer, x, from, next);
		else if (y != next && stroke->top == stroke->bottom)
			fill(tracer, x, from, next);
		else
			fill_line(tracer, x, MIN(from, stroke->top), MAX(from, stroke->bottom));
		y = next;
	}
}

static int dot_line(const struct tracer *tracer, const struct axis_scale *scale, double per_unit,
		    double value)
{
	int lowest = tracer->box.height * DOTS_DOWN - 1;
	double y = (scale->high - value) * per_unit + 0.5;

	if (y >= lowest)
		return lowest;
	return y > 0 ? (int)y : 0;
}

static void trace(struct tracer *tracer, const struct plot_curve *curve,
		  const struct panel_view *view)
{
	const struct axis_scale *scale = &view->values[curve->right];
	const int last_x = tracer->box.width * DOTS_ACROSS - 1;
	const double per_second = last_x / (view->time.high - view->time.low);
	const double seconds_per_dot = 1 / per_second;
	const double per_unit = (tracer->box.height * DOTS_DOWN - 1) / (scale->high - scale->low);
	const struct plot_point *points = curve->points;
	size_t end = curves_points_until(curve, fmin(view->now_seconds, view->time.high));
	size_t i = curves_points_until(curve, view->time.low);
	struct stroke before = {.x = -1};
	bool joined = false;

	/* The line enters from the last point that is out of sight. */
	for (i -= i > 0; i < end;) {
		double first = points[i].value;
		double low = first;
		double high = first;

		if (!isfinite(first)) {
			joined = false;
			i++;
			continue;
		}

		double place = (points[i].seconds - view->time.low) * per_second + 0.5;
		int x = place >= 0 ? (int)MIN(place, last_x) : (int)fmax(place - 1, -1e6);
		double column_end = view->time.low + (x + 0.5) * seconds_per_dot;

		for (i++; i < end && points[i].seconds < column_end && isfinite(points[i].value);
		     i++) {
			low = MIN(low, points[i].value);
			high = MAX(high, points[i].value);
		}

		struct stroke stroke = {x, dot_line(tracer, scale, per_unit, first),
					dot_line(tracer, scale, per_unit, points[i - 1].value),
					dot_line(tracer, scale, per_unit, high),
					dot_line(tracer, scale, per_unit, low)};

		join(tracer, joined && x > before.x ? &before : NULL, &stroke);
		before = stroke;
		joined = true;
	}
	if (tracer->marker && !tracer->marked && before.x >= 0)
		put_marker(tracer, before.x, before.last);
}

void curves_draw(struct canvas *canvas, struct box box, const struct panel_view *view)
{
	if (box.width < 1 || box.height < 1 || !(view->time.high > view->time.low))
		return;
	/* The first curve is drawn last, on top. */
	for (size_t i = view->panel->curve_count; i--;) {
		const struct plot_curve *curve = view->panel->curves[i];
		struct tracer tracer = {
			.canvas = canvas,
			.box = box,
			.ink = INK_CURVE + curve->color % PLOT_COLORS,
			.dashed = curve->right,
			.marker = curves_marker(canvas->look, i),
			/* Staggered, and clear of the gaps between dashes. */
			.marker_phase =
				(int)((2 + i * 2 + i / 6 * 2) % MARKER_SPACING) * DOTS_ACROSS,
		};

		trace(&tracer, curve, view);
	}
}
