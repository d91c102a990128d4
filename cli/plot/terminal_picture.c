// SPDX-License-Identifier: BSD-2-Clause
#include "plot/terminal_picture.h"

#include <string.h>
#include <sys/param.h>

#include "plot/terminal.h"
#include "plot/terminal_panel.h"

#define PANEL_HEIGHT 7 /* the least that shows a shape */
#define REASON_HEIGHT 3
#define MOST_NOTE_LINES 3
#define AXIS_MARGIN 8
#define NARROW_AXIS_MARGIN 6
#define NARROW_WIDTH 50
#define COLUMNS_PER_TICK 10

static bool is_only_a_reason(const struct plot_panel *panel)
{
	return !panel->curve_count && panel->unmeasured;
}

static int least_height(const struct plot_panel *panel)
{
	return is_only_a_reason(panel) ? REASON_HEIGHT : PANEL_HEIGHT;
}

int picture_least_height(const struct plot *plot)
{
	int height = picture_note_lines(plot);

	for (size_t i = 0; i < plot->panel_count; i++)
		height += least_height(plot->panels[i]);
	return height;
}

static struct panel_view common_view(const struct canvas *canvas, const struct plot *plot,
				     const struct picture_view *view)
{
	int margin = canvas->width < NARROW_WIDTH ? NARROW_AXIS_MARGIN : AXIS_MARGIN;
	struct plot zoomed = *plot;
	struct panel_view common = {
		.now_seconds = view->paused ? view->paused_seconds : plot->now_seconds,
		.margins = {margin, 1},
		.long_legend = view->long_legend,
	};

	for (size_t i = 0; i < plot->panel_count; i++)
		if (plot->panels[i]->right.title && !is_only_a_reason(plot->panels[i]))
			common.margins[1] = margin;
	if (view->own_range)
		zoomed.range_seconds = view->range_seconds;
	common.time = axis_of_time(&zoomed, common.now_seconds,
				   MAX((canvas->width - 2 * margin) / COLUMNS_PER_TICK, 2));
	return common;
}

size_t picture_draw_panels(struct canvas *canvas, int height, const struct plot *plot,
			   const struct picture_view *view)
{
	if (height < 1)
		return 0;
	if (!plot->panel_count) {
		canvas_text(canvas, 0, 0, canvas->width,
			    plot->ended ? "nothing was measured" : "waiting for the first interval",
			    INK_FAINT);
		return 0;
	}

	size_t first = view->first_panel % plot->panel_count;
	struct panel_view common = common_view(canvas, plot, view);
	struct box box = {.width = canvas->width};
	size_t count = 0;
	int growing = 0;
	int spare = height;

	for (; first + count < plot->panel_count; count++) {
		const struct plot_panel *panel = plot->panels[first + count];

		if (count && (view->alone || least_height(panel) > spare))
			break;
		spare -= least_height(panel);
		growing += !is_only_a_reason(panel);
	}
	for (size_t i = 0; i < count; i++, box.y += box.height) {
		common.panel = plot->panels[first + i];
		box.height = least_height(common.panel);
		if (count == 1) {
			box.height = height;
		} else if (!is_only_a_reason(common.panel)) {
			int share = spare / MAX(growing, 1);

			growing--;
			spare -= share;
			box.height += share;
		}

		struct box filled = box;

		/* A blank line between panels, where one can be spared. */
		filled.height -= i + 1 < count && box.height > 2 * PANEL_HEIGHT - 2;
		panel_draw(canvas, filled, &common);
	}
	return count;
}

static size_t lost_hosts(const struct plot *plot)
{
	size_t count = 0;

	for (size_t i = 0; i < plot->host_count; i++)
		count += plot->hosts[i].problem != NULL;
	return count;
}

int picture_note_lines(const struct plot *plot)
{
	size_t count = (lost_hosts(plot) > 0) + plot->note_count;

	return (int)MIN(count, MOST_NOTE_LINES);
}

/* All names come before the first reason, so that the edge cuts reasons first. */
static void draw_lost_hosts(struct canvas *canvas, int y, const struct plot *plot)
{
	const char *problem = NULL;
	int x = 0;

	for (size_t i = 0; i < plot->host_count; i++) {
		if (!plot->hosts[i].problem)
			continue;
		x += canvas_text(canvas, x, y, canvas->width, problem ? ", " : "lost ", INK_ALERT);
		x += canvas_text(canvas, x, y, canvas->width, plot->hosts[i].name, INK_ALERT);
		problem = problem ? problem : plot->hosts[i].problem;
	}
	x += canvas_text(canvas, x, y, canvas->width, ": ", INK_ALERT);
	canvas_text(canvas, x, y, canvas->width, problem ? problem : "", INK_PLAIN);
}

void picture_draw_notes(struct canvas *canvas, int y, int height, const struct plot *plot)
{
	int end = y + height;

	if (y < end && lost_hosts(plot))
		draw_lost_hosts(canvas, y++, plot);
	for (size_t i = 0; i < plot->note_count && y < end; i++, y++) {
		const char *note = plot->notes[i];
		char more[32] = "";
		int x;

		if (y == end - 1 && i + 1 < plot->note_count)
			snprintf(more, sizeof(more), " (+%zu more)", plot->note_count - i - 1);
		x = canvas_text(canvas, 0, y, canvas->width - (int)strlen(more), note,
				strstr(note, "lost: ") ? INK_ALERT : INK_FAINT);
		canvas_text(canvas, x, y, canvas->width, more, INK_FAINT);
	}
}

void picture_draw_still(struct canvas *canvas, const struct plot *plot,
			const struct picture_view *view)
{
	int notes = MIN(picture_note_lines(plot), canvas->height / 3);
	int height = canvas->height - notes;
	bool crowded = plot->panel_count > 1 && picture_least_height(plot) > canvas->height;
	size_t drawn = picture_draw_panels(canvas, height - crowded, plot, view);

	if (crowded && drawn < plot->panel_count) {
		char text[64];

		snprintf(text, sizeof(text), "%zu of %zu panels fit", drawn, plot->panel_count);
		canvas_text(canvas, 0, height - 1, canvas->width, text, INK_FAINT);
	}
	picture_draw_notes(canvas, height, notes, plot);
}

/* From the right edge, as many as fit after column `start`. */
static void draw_keys(struct canvas *canvas, int start, const struct plot *plot,
		      const struct picture_view *view)
{
	const struct {
		const char *key;
		const char *action;
		bool useful;
	} keys[] = {
		{"q", "quit", true},
		{"space", view->paused ? "resume" : "pause", view->paused || !plot->ended},
		{"tab", "panel", plot->panel_count > 1},
		{"+ -", "zoom", true},
		{canvas->look.unicode ? "← →" : "< >", "pan", true},
		{"l", "legend", true},
	};
	int y = canvas->height - 1;
	int x = canvas->width;

	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		int width = canvas_text_width(canvas, keys[i].key);

		if (!keys[i].useful)
			continue;
		x -= width + 1 + (int)strlen(keys[i].action);
		if (x < start)
			return;
		canvas_text(canvas, x, y, width, keys[i].key, INK_BOLD);
		canvas_text(canvas, x + width + 1, y, canvas->width, keys[i].action, INK_FAINT);
		x -= 2;
	}
}

void picture_draw_status(struct canvas *canvas, const struct plot *plot,
			 const struct picture_view *view, size_t panels_drawn, bool keyboard)
{
	const char *state = view->paused ? " paused " : " live ";
	double range = view->own_range ? view->range_seconds : plot->range_seconds;
	int y = canvas->height - 1;
	int x = canvas_text(canvas, 0, y, canvas->width, plot->ended ? " ended " : state,
			    INK_BADGE);
	char text[96];

	snprintf(text, sizeof(text), " %.1f s", plot->now_seconds);
	x += canvas_text(canvas, x, y, canvas->width, text, INK_PLAIN);
	if (range > 0) {
		snprintf(text, sizeof(text), "  range %.4g s", range);
		x += canvas_text(canvas, x, y, canvas->width, text, INK_FAINT);
	}
	if (panels_drawn && panels_drawn < plot->panel_count) {
		size_t first = view->first_panel % plot->panel_count + 1;

		if (panels_drawn == 1)
			snprintf(text, sizeof(text), "  panel %zu of %zu", first,
				 plot->panel_count);
		else
			snprintf(text, sizeof(text), "  panels %zu-%zu of %zu", first,
				 first + panels_drawn - 1, plot->panel_count);
		x += canvas_text(canvas, x, y, canvas->width, text, INK_PLAIN);
	}
	if (keyboard)
		draw_keys(canvas, x + 2, plot, view);
}

void plot_write_text(const struct plot *plot, FILE *stream, uint32_t width, uint32_t height)
{
	struct canvas canvas = {.look.unicode = look_from_environment().unicode};

	if (!canvas_resize(&canvas, width, height))
		return;
	picture_draw_still(&canvas, plot, &(struct picture_view){0});
	canvas_write(&canvas, stream, false);
	canvas_free(&canvas);
}
