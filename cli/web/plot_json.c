// SPDX-License-Identifier: BSD-2-Clause
#include "web/plot_json.h"

#include <math.h>
#include <stdlib.h>

#include "web/json.h"

/* Keeps the difference of two times within 64 bits. */
#define LATEST_MICROSECONDS 1e18

static int compare_ends(const void *one, const void *other)
{
	const struct curve_end *a = one, *b = other;

	return (a->id > b->id) - (a->id < b->id);
}

void plot_cursor_move(struct plot_cursor *cursor, const struct plot *plot)
{
	size_t room = 1;

	for (size_t i = 0; i < plot->panel_count; i++)
		room += plot->panels[i]->curve_count;
	free(cursor->ends);
	cursor->ends = calloc(room, sizeof(*cursor->ends));
	cursor->end_count = 0;
	if (!cursor->ends)
		return;
	for (size_t i = 0; i < plot->panel_count; i++) {
		for (size_t j = 0; j < plot->panels[i]->curve_count; j++) {
			const struct plot_curve *curve = plot->panels[i]->curves[j];

			if (curve->point_count)
				cursor->ends[cursor->end_count++] = (struct curve_end){
					curve->id, curve->points[curve->point_count - 1].seconds};
		}
	}
	qsort(cursor->ends, cursor->end_count, sizeof(*cursor->ends), compare_ends);
}

/* The page's last point is sent again, in case it has changed. */
static size_t first_to_send(const struct plot_curve *curve, const struct plot_cursor *since)
{
	const struct curve_end wanted = {.id = curve->id}, *end = NULL;
	size_t first = curve->point_count;

	if (since && since->ends)
		end = bsearch(&wanted, since->ends, since->end_count, sizeof(*end), compare_ends);
	if (!end)
		return 0;
	while (first > 0 && curve->points[first - 1].seconds >= end->seconds)
		first--;
	return first;
}

static void write_text(FILE *stream, const char *before, const char *text)
{
	fputs(before, stream);
	json_write_text(stream, text);
}

static void write_number(FILE *stream, const char *before, double value)
{
	fputs(before, stream);
	json_write_number(stream, value);
}

static int64_t microseconds(double seconds)
{
	return llround(fmax(-LATEST_MICROSECONDS, fmin(seconds * 1e6, LATEST_MICROSECONDS)));
}

/* Two numbers a point: microseconds since the point before it, and its value. */
static void write_points(FILE *stream, const struct plot_curve *curve, size_t first)
{
	int64_t before = 0;

	for (size_t i = first; i < curve->point_count; i++) {
		int64_t time = microseconds(curve->points[i].seconds);

		if (i > first)
			putc_unlocked(',', stream);
		json_write_integer(stream, time - before);
		putc_unlocked(',', stream);
		json_write_number(stream, curve->points[i].value);
		before = time;
	}
}

static void write_curve(FILE *stream, const struct plot_curve *curve,
			const struct plot_cursor *since)
{
	write_number(stream, "{\"id\":", (double)curve->id);
	write_text(stream, ",\"label\":", curve->label);
	write_number(stream, ",\"color\":", curve->color);
	write_number(stream, ",\"coverage\":", curve->coverage);
	fputs(curve->right ? ",\"side\":\"right\"" : ",\"side\":\"left\"", stream);
	fputs(",\"points\":[", stream);
	write_points(stream, curve, first_to_send(curve, since));
	fputs("]}", stream);
}

static void write_axis(FILE *stream, const char *before, const struct plot_axis *axis)
{
	fputs(before, stream);
	write_text(stream, "{\"title\":", axis->title);
	write_text(stream, ",\"unit\":", axis->unit);
	fputs("}", stream);
}

static void write_panel(FILE *stream, const struct plot_panel *panel,
			const struct plot_cursor *since)
{
	write_text(stream, "{\"title\":", panel->title);
	write_text(stream, ",\"x_title\":", panel->x_title);
	write_axis(stream, ",\"left\":", &panel->left);
	write_axis(stream, ",\"right\":", &panel->right);
	write_number(stream, ",\"rows_omitted\":", (double)panel->rows_omitted);
	write_text(stream, ",\"unmeasured\":", panel->unmeasured);
	fputs(",\"curves\":[", stream);
	for (size_t i = 0; i < panel->curve_count; i++) {
		fputs(i ? ",\n" : "\n", stream);
		write_curve(stream, panel->curves[i], since);
	}
	fputs("]}", stream);
}

void plot_write_json(const struct plot *plot, FILE *stream, const char *name,
		     const struct plot_cursor *since)
{
	write_text(stream, "{\"cursor\":", name);
	fprintf(stream, ",\"whole\":%s,\"ended\":%s", since ? "false" : "true",
		plot->ended ? "true" : "false");
	write_text(stream, ",\"kind\":", plot->kind);
	write_number(stream, ",\"start_ms\":", floor((double)plot->start_ns / 1e6));
	write_number(stream, ",\"now_us\":", (double)microseconds(plot->now_seconds));
	write_number(stream, ",\"range_seconds\":", plot->range_seconds);
	fputs(",\"hosts\":[", stream);
	for (size_t i = 0; i < plot->host_count; i++) {
		write_text(stream, i ? ",{\"name\":" : "{\"name\":", plot->hosts[i].name);
		write_text(stream, ",\"problem\":", plot->hosts[i].problem);
		fputs("}", stream);
	}
	fputs("],\"notes\":[", stream);
	for (size_t i = 0; i < plot->note_count; i++)
		write_text(stream, i ? "," : "", plot->notes[i]);
	fputs("],\"panels\":[", stream);
	for (size_t i = 0; i < plot->panel_count; i++) {
		fputs(i ? ",\n" : "\n", stream);
		write_panel(stream, plot->panels[i], since);
	}
	fputs("]}\n", stream);
}
