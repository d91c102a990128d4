// SPDX-License-Identifier: BSD-2-Clause
#include "plot/terminal_panel.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define TITLE_SIZE 512
/* From this height, the times get a line of their own below their axis. */
#define ROOMY_HEIGHT 10
#define MOST_TICKS 100

static const char *axis_title(char text[TITLE_SIZE], const struct plot_axis *axis)
{
	const char *title = axis->title ? axis->title : "";
	const char *unit = axis->unit ? axis->unit : "";
	const char *found = strstr(title, unit);
	bool has_unit = found && (!strcmp(title, unit) || (found > title && found[-1] == '[') ||
				  (*unit == '/' && !strcmp(found, unit)));

	/* Times carry their unit in each tick. */
	if (!*title || !*unit || has_unit || !strcmp(unit, "ns"))
		return title;
	snprintf(text, TITLE_SIZE, "%s [%s]", title, unit);
	return text;
}

static void draw_heading(struct canvas *canvas, struct box box, const struct plot_panel *panel)
{
	char left_text[TITLE_SIZE], right_text[TITLE_SIZE];
	const char *title = panel->title ? panel->title : "";
	const char *left = axis_title(left_text, &panel->left);
	const char *right = axis_title(right_text, &panel->right);
	int x = canvas_text(canvas, 0, box.y, *left ? box.width / 2 : box.width, title, INK_BOLD);
	int end = box.width;

	x += x ? 2 : 0;
	if (*right) {
		int room = MAX((end - x) / 2, end - x - canvas_text_width(canvas, left) - 2) - 3;
		int width = MIN(canvas_text_width(canvas, right), room);

		if (width > 0) {
			end -= width + 3;
			canvas_put(canvas, end, box.y, U'╍', '-', INK_FAINT);
			canvas_put(canvas, end + 1, box.y, U'▸', '>', INK_FAINT);
			canvas_name(canvas, end + 3, box.y, width, right, INK_PLAIN);
			end -= 2;
		}
	}
	if (strcmp(left, title) != 0)
		canvas_name(canvas, x, box.y, end - x, left, INK_PLAIN);
}

/* Returns false past the last one. */
static bool tick(struct axis_scale scale, int index, double *value, double *fraction)
{
	*value = (ceil(scale.low / scale.step - 1e-6) + index) * scale.step;
	*fraction = (*value - scale.low) / (scale.high - scale.low);
	return index < MOST_TICKS && *fraction >= -1e-6 && *fraction <= 1 + 1e-6;
}

/* Every how many ticks get a label, so that both ends have one and none are adjacent. */
static int label_stride(struct axis_scale scale, int height)
{
	int steps = (int)fmin(round((scale.high - scale.low) / scale.step), MOST_TICKS);
	int stride = 1;

	while (stride < steps && (steps % stride || stride * (height - 1) < 2 * steps))
		stride++;
	return stride;
}

static void draw_value_axis(struct canvas *canvas, struct box area, const struct panel_view *view,
			    bool right)
{
	const char *unit = right ? view->panel->right.unit : view->panel->left.unit;
	int x = right ? area.x + area.width : area.x - 1;
	int room = view->margins[right] - 2;
	int stride = label_stride(view->values[right], area.height);
	int last_y = -1;
	double value, fraction;

	for (int y = 0; y < area.height; y++)
		canvas_put(canvas, x, area.y + y, U'│', '|', INK_FAINT);
	for (int i = 0; tick(view->values[right], i, &value, &fraction); i += stride) {
		char text[AXIS_TEXT_SIZE];
		int y = area.y + (int)((1 - fraction) * (area.height * 4 - 1) + 0.5) / 4;
		int width = canvas_text_width(canvas, axis_format(text, value, unit));
		int space = width <= room;

		if (y == last_y || width > room + 1)
			continue;
		last_y = y;
		canvas_put(canvas, x, y, right ? U'├' : U'┤', '+', INK_FAINT);
		canvas_text(canvas, right ? x + 1 + space : x - space - width, y, width, text,
			    INK_FAINT);
	}
}

static void draw_time_axis(struct canvas *canvas, struct box area, const struct panel_view *view,
			   bool roomy)
{
	const char *title = view->panel->x_title ? view->panel->x_title : "";
	int y = area.y + area.height;
	int decimals = view->time.step < 1 ? (int)ceil(-log10(view->time.step) - 1e-6) : 0;
	int title_width = MIN(canvas_text_width(canvas, title), area.width / 3);
	int title_x = area.x + area.width - title_width - 1;
	int end = canvas->width;
	int free_x = 0;
	double value, fraction;

	canvas_put(canvas, area.x - 1, y, U'└', '+', INK_FAINT);
	for (int x = 0; x < area.width; x++)
		canvas_put(canvas, area.x + x, y, U'─', '-', INK_FAINT);
	if (view->panel->right.title)
		canvas_put(canvas, area.x + area.width, y, U'┘', '+', INK_FAINT);
	for (int i = 0; tick(view->time, i, &value, &fraction); i++) {
		char text[AXIS_TEXT_SIZE];
		int x = area.x + (int)(fraction * (area.width * 2 - 1) + 0.5) / 2;
		int width = snprintf(text, sizeof(text), "%.*f", MIN(decimals, 9), value + 0.0);
		int start = MIN(x - width / 2, end - width);

		if (roomy)
			canvas_put(canvas, x, y, U'┬', '+', INK_FAINT);
		if (start < free_x || (!roomy && title_width && start + width >= title_x - 1))
			continue;
		free_x = start + canvas_text(canvas, start, y + roomy, width, text, INK_FAINT) + 1;
	}
	if (!title_width)
		return;
	canvas_put(canvas, title_x - 1, y, ' ', ' ', INK_PLAIN);
	title_x += canvas_text(canvas, title_x, y, title_width, title, INK_FAINT);
	canvas_put(canvas, title_x, y, ' ', ' ', INK_PLAIN);
}

/* Breaks at spaces. The last line takes what is left. */
static void draw_paragraph(struct canvas *canvas, struct box box, const char *text, enum ink ink)
{
	for (int line = 0; line < box.height && *text && box.width > 0; line++) {
		char part[CANVAS_MAX_WIDTH + 1];
		size_t size = strlen(text);

		if (size <= (size_t)box.width || line == box.height - 1) {
			canvas_text(canvas, box.x, box.y + line, box.width, text, ink);
			return;
		}

		const char *space = memrchr(text, ' ', box.width + 1);

		size = space ? (size_t)(space - text) : (size_t)box.width;
		snprintf(part, sizeof(part), "%.*s", (int)size, text);
		canvas_text(canvas, box.x, box.y + line, box.width, part, ink);
		text += size + (space != NULL);
	}
}

/* Takes the box's last line if there is something to say. */
static int draw_remark(struct canvas *canvas, struct box box, const struct plot_panel *panel)
{
	int y = box.y + box.height - 1;
	int filled = 0;
	char text[TITLE_SIZE];

	if (panel->rows_omitted) {
		snprintf(text, sizeof(text), "%zu lighter rows not drawn  ", panel->rows_omitted);
		filled = canvas_text(canvas, box.x, y, box.width, text, INK_FAINT);
	}
	if (panel->unmeasured) {
		snprintf(text, sizeof(text), "not measured: %s", panel->unmeasured);
		filled +=
			canvas_text(canvas, box.x + filled, y, box.width - filled, text, INK_FAINT);
	}
	return filled > 0;
}

static void scale_values(struct panel_view *view, int height)
{
	struct axis_scale seen = view->time;
	/* Even a low panel gets a fine scale, which its curves fill; fewer ticks are labelled. */
	int most_ticks = MAX(MIN((height + 1) / 2, 7), 5);

	seen.high = fmin(seen.high, view->now_seconds);
	view->values[0] = axis_of_values(view->panel, false, seen, most_ticks);
	view->values[1] = view->panel->right.title
				  ? axis_of_values(view->panel, true, seen, most_ticks)
				  : view->values[0];
}

void panel_draw(struct canvas *canvas, struct box box, struct panel_view *view)
{
	const struct plot_panel *panel = view->panel;
	struct box area = {view->margins[0], box.y + 1,
			   box.width - view->margins[0] - view->margins[1], box.height - 1};
	struct box below = {MAX(area.x - 1, 0), area.y, box.width - area.x + 1, area.height};
	bool roomy = box.height >= ROOMY_HEIGHT;

	if (!panel->curve_count && panel->unmeasured) {
		char text[2 * TITLE_SIZE];

		canvas_text(canvas, 0, box.y, box.width, panel->title ? panel->title : "",
			    INK_BOLD);
		snprintf(text, sizeof(text), "not measured: %s", panel->unmeasured);
		draw_paragraph(canvas, (struct box){2, area.y, box.width - 2, area.height}, text,
			       INK_PLAIN);
		return;
	}
	draw_heading(canvas, box, panel);
	if (area.height >= 5)
		area.height -= draw_remark(canvas, below, panel);

	/* With no room for curves, their values are still worth showing. */
	bool values_only = area.height < 4 || area.width < 4;

	below.height = MAX(view->long_legend ? area.height - 5 : (area.height + 2) / 4, 1);
	if (values_only)
		below = (struct box){0, area.y, box.width, area.height};
	below.y = area.y + area.height - below.height;
	area.height -= legend_draw(canvas, below, view) + 1 + roomy;
	if (values_only)
		return;
	scale_values(view, area.height);
	if (panel->left.title || !panel->right.title)
		draw_value_axis(canvas, area, view, false);
	if (panel->right.title)
		draw_value_axis(canvas, area, view, true);
	draw_time_axis(canvas, area, view, roomy);
	curves_draw(canvas, area, view);
}
