// SPDX-License-Identifier: BSD-2-Clause
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plot/terminal_panel.h"

#define SWATCH_WIDTH 3
#define GAP 2
#define MIN_LABEL_WIDTH 18
/* Room for most numbers, so that entries stay put as their values change. */
#define MIN_VALUE_WIDTH 5
#define COVERAGE_WIDTH 6
/* Curves compete for the legend by this many of their last points. */
#define RANKED_POINTS 16

struct entry {
	size_t index;
	size_t point_count;
	double weight;
};

struct legend {
	int label_width;
	int value_width;
	int coverage_width;
	int columns;
};

static int entry_width(const struct legend *legend)
{
	return SWATCH_WIDTH + legend->label_width + 1 + legend->value_width +
	       legend->coverage_width;
}

static const char *unit_of(const struct plot_panel *panel, const struct plot_curve *curve)
{
	return curve->right ? panel->right.unit : panel->left.unit;
}

static bool is_partly_covered(const struct plot_curve *curve)
{
	return curve->coverage > 0 && curve->coverage < 1;
}

/* On a single line, an entry takes only the room that it needs. */
static struct legend alone(const struct canvas *canvas, struct legend legend,
			   const struct plot_curve *curve)
{
	legend.label_width = canvas_text_width(canvas, curve->label);
	legend.coverage_width = is_partly_covered(curve) ? COVERAGE_WIDTH : 0;
	return legend;
}

static struct legend lay_out(const struct canvas *canvas, struct box box,
			     const struct plot_panel *panel)
{
	struct legend legend = {.value_width = MIN_VALUE_WIDTH};
	int wanted_columns = (int)((panel->curve_count + box.height - 1) / box.height);

	for (size_t i = 0; i < panel->curve_count; i++) {
		const struct plot_curve *curve = panel->curves[i];
		const char *unit = unit_of(panel, curve);
		int width = canvas_text_width(canvas, curve->label);

		legend.label_width = MAX(legend.label_width, width);
		if (is_partly_covered(curve))
			legend.coverage_width = COVERAGE_WIDTH;
		if (unit && !strcmp(unit, "ns"))
			legend.value_width = MIN_VALUE_WIDTH + (int)strlen(" m");
	}

	/* Labels are shortened to make room for more entries, but stay readable. */
	int fixed = entry_width(&legend) - legend.label_width;
	int room = MAX((box.width + GAP) / wanted_columns - GAP - fixed, MIN_LABEL_WIDTH);

	legend.label_width = MAX(MIN(legend.label_width, MIN(room, box.width - fixed)), 1);
	legend.columns = MAX((box.width + GAP) / (entry_width(&legend) + GAP), 1);
	return legend;
}

static double weigh(const struct panel_view *view, const struct entry *entry)
{
	const struct plot_curve *curve = view->panel->curves[entry->index];
	double sum = 0;

	for (size_t i = entry->point_count - MIN(entry->point_count, RANKED_POINTS);
	     i < entry->point_count; i++)
		if (isfinite(curve->points[i].value))
			sum += fabs(curve->points[i].value);
	return sum;
}

static int by_index(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->index > b->index) - (a->index < b->index);
}

static int by_weight(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->weight == b->weight)
		return by_index(a, b);
	return a->weight < b->weight ? 1 : -1;
}

/* Moves the highest curves of each axis to the front, in their usual order. */
static void choose(struct entry *entries, size_t wanted, const struct panel_view *view)
{
	const struct plot_curve *const *curves = view->panel->curves;
	double heaviest[2] = {DBL_MIN, DBL_MIN};

	for (size_t i = 0; i < view->panel->curve_count; i++) {
		entries[i].weight = weigh(view, &entries[i]);
		heaviest[curves[i]->right] = MAX(heaviest[curves[i]->right], entries[i].weight);
	}
	for (size_t i = 0; i < view->panel->curve_count; i++)
		entries[i].weight /= heaviest[curves[i]->right];
	qsort(entries, view->panel->curve_count, sizeof(*entries), by_weight);
	qsort(entries, wanted, sizeof(*entries), by_index);
}

static void draw_swatch(struct canvas *canvas, int x, int y, const struct plot_curve *curve,
			char marker)
{
	enum ink ink = INK_CURVE + curve->color % PLOT_COLORS;

	if (marker)
		canvas_put(canvas, x, y, (unsigned char)marker, marker, ink);
	else
		canvas_put(canvas, x, y, curve->right ? U'╍' : U'━', '-', ink);
	if (curve->right)
		canvas_put(canvas, x + 1, y, U'▸', '>', ink);
	else
		canvas_put(canvas, x + 1, y, marker ? U'─' : U'━', '-', ink);
}

static void draw_entry(struct canvas *canvas, int x, int y, const struct legend *legend,
		       const struct panel_view *view, const struct entry *entry)
{
	const struct plot_curve *curve = view->panel->curves[entry->index];
	double value = entry->point_count ? curve->points[entry->point_count - 1].value : NAN;
	char text[AXIS_TEXT_SIZE] = "-";

	if (isfinite(value))
		axis_format(text, value, unit_of(view->panel, curve));

	/* A long number takes its room from the label. */
	int width = canvas_text_width(canvas, text);
	int room = MAX(legend->label_width - MAX(width - legend->value_width - 1, 0), 1);

	draw_swatch(canvas, x, y, curve, curves_marker(canvas->look, entry->index));
	x += SWATCH_WIDTH;
	canvas_name(canvas, x, y, room, curve->label, INK_PLAIN);
	x += room + 1;
	x += canvas_text(canvas, x, y, width, text, isfinite(value) ? INK_BOLD : INK_FAINT);
	if (is_partly_covered(curve)) {
		snprintf(text, sizeof(text), " (%.0f%%)", fmin(curve->coverage * 100, 99));
		canvas_text(canvas, x, y, COVERAGE_WIDTH, text, INK_FAINT);
	}
}

/* Returns false, and draws nothing, unless all entries fit. */
static bool draw_line(struct canvas *canvas, struct box box, struct legend legend,
		      const struct panel_view *view, const struct entry *entries)
{
	const struct plot_panel *panel = view->panel;
	int x = 0;

	for (size_t i = 0; i < panel->curve_count; i++) {
		legend = alone(canvas, legend, panel->curves[i]);
		x += entry_width(&legend) + GAP;
		if (x > box.width + GAP)
			return false;
	}
	x = box.x;
	for (size_t i = 0; i < panel->curve_count; i++) {
		legend = alone(canvas, legend, panel->curves[i]);
		draw_entry(canvas, x, box.y + box.height - 1, &legend, view, &entries[i]);
		x += entry_width(&legend) + GAP;
	}
	return true;
}

static int draw_grid(struct canvas *canvas, struct box box, struct legend legend,
		     const struct panel_view *view, struct entry *entries)
{
	size_t count = view->panel->curve_count;
	int lines = (int)MIN((count + legend.columns - 1) / legend.columns, (size_t)box.height);
	int places = lines * legend.columns;
	int shown = count <= (size_t)places ? (int)count : places - 1;
	int pitch = entry_width(&legend) + GAP;

	if ((size_t)shown < count)
		choose(entries, shown, view);
	for (int i = 0; i < places && (size_t)i < count; i++) {
		int x = box.x + i % legend.columns * pitch;
		int y = box.y + box.height - lines + i / legend.columns;
		char more[32];

		if (i < shown) {
			draw_entry(canvas, x, y, &legend, view, &entries[i]);
			continue;
		}
		snprintf(more, sizeof(more), "+%zu more", count - shown);
		canvas_text(canvas, x, y, pitch, more, INK_FAINT);
	}
	return lines;
}

int legend_draw(struct canvas *canvas, struct box box, const struct panel_view *view)
{
	size_t count = view->panel->curve_count;
	struct entry *entries = count && box.height > 0 ? calloc(count, sizeof(*entries)) : NULL;

	if (!entries)
		return 0;
	for (size_t i = 0; i < count; i++)
		entries[i] = (struct entry){
			i, curves_points_until(view->panel->curves[i], view->now_seconds), 0};

	struct legend legend = lay_out(canvas, box, view->panel);
	int lines = draw_line(canvas, box, legend, view, entries)
			    ? 1
			    : draw_grid(canvas, box, legend, view, entries);

	free(entries);
	return lines;
}
