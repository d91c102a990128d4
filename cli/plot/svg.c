// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>
#include <time.h>

#include "plot/drawing.h"
#include "plot/files.h"

/* In pixels. */
#define WIDTH 960
#define MARGIN 24
#define LEFT 92
#define RIGHT (WIDTH - LEFT)
#define HEADING_HEIGHT 44
#define TITLE_HEIGHT 36
#define FRAME_HEIGHT 170
#define TIME_AXIS_HEIGHT 44
#define LINE_HEIGHT 18
#define SAMPLE_WIDTH 26
#define COLUMN_WIDTH 7 /* of a character, generously */

/* In characters. */
#define LABEL_COLUMNS 56
#define AXIS_COLUMNS 30
#define TITLE_COLUMNS 80
#define NOTE_COLUMNS 150

#define RIGHT_MARK " (right)"

/* One cell per curve, in even columns. */
struct legend {
	int cell_width;
	size_t per_line;
	int height;
};

struct frame {
	FILE *to;
	const struct plot_panel *panel;
	struct drawing_axes axes;
	int top;
};

static const char *escape(uint32_t code)
{
	return code == '<' ? "&lt;" : code == '>' ? "&gt;" : code == '&' ? "&amp;" : NULL;
}

static void write_text(FILE *to, const char *class, double x, double y, const char *text, int most)
{
	fprintf(to, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", class, x, y);
	drawing_text(to, text, most, escape);
	fputs("</text>\n", to);
}

static void write_colors(FILE *to, bool dark)
{
	fprintf(to,
		".page{fill:%s}text{fill:%s}.faint{fill:%s}.bad{fill:%s}.grid{stroke:%s}"
		".base{stroke:%s}\n",
		dark ? "#1b1e24" : "#ffffff", dark ? "#f3f2ef" : "#1f2126",
		dark ? "#9aa0ab" : "#656a73", dark ? "#f98a8a" : "#c62828",
		dark ? "#2c3039" : "#e9e7e2", dark ? "#656a73" : "#a8a59e");
	for (int i = 0; i < PLOT_COLORS; i++)
		fprintf(to, ".c%d{color:%s}", i, drawing_colors[dark][i]);
	fputc('\n', to);
}

static void write_style(FILE *to)
{
	fputs("<style>\ntext{font:12px system-ui,sans-serif}.title{font-size:14px;font-weight:600}"
	      ".middle{text-anchor:middle}.end{text-anchor:end}\n"
	      ".curve path{fill:none;stroke:currentColor;stroke-width:1.6;stroke-linejoin:round}"
	      ".curve circle{fill:currentColor}.right path{stroke-dasharray:5 3}"
	      ".curve:hover path{stroke-width:3}\n",
	      to);
	write_colors(to, false);
	fputs("@media (prefers-color-scheme:dark){\n", to);
	write_colors(to, true);
	fputs("}\n</style>\n", to);
}

static struct legend plan_legend(const struct plot_panel *panel)
{
	struct legend legend = {0};
	int columns = 0;

	for (size_t i = 0; i < panel->curve_count; i++) {
		const struct plot_curve *curve = panel->curves[i];
		int own = drawing_text(NULL, curve->label, LABEL_COLUMNS, NULL) +
			  (curve->right ? (int)sizeof(RIGHT_MARK) - 1 : 0);

		columns = own > columns ? own : columns;
	}
	legend.cell_width = SAMPLE_WIDTH + (columns + 2) * COLUMN_WIDTH;
	legend.per_line = (size_t)((WIDTH - MARGIN - LEFT) / legend.cell_width);
	legend.height =
		LINE_HEIGHT * (int)((panel->curve_count + legend.per_line - 1) / legend.per_line);
	return legend;
}

static int panel_height(const struct plot_panel *panel)
{
	return TITLE_HEIGHT + FRAME_HEIGHT + TIME_AXIS_HEIGHT + plan_legend(panel).height +
	       (panel->unmeasured ? LINE_HEIGHT : 0) + LINE_HEIGHT / 2;
}

static double share_of(struct axis_scale scale, double value)
{
	return fmin(fmax((value - scale.low) / (scale.high - scale.low), 0), 1);
}

static double x_of(const struct frame *frame, double seconds)
{
	return LEFT + (RIGHT - LEFT) * share_of(frame->axes.time, seconds);
}

static double y_of(const struct frame *frame, bool right, double value)
{
	return frame->top + FRAME_HEIGHT * (1 - share_of(frame->axes.sides[right], value));
}

static void write_time_axis(const struct frame *frame)
{
	int bottom = frame->top + FRAME_HEIGHT;
	char text[AXIS_TEXT_SIZE];
	double seconds;

	for (int i = 0; drawing_tick(frame->axes.time, i, &seconds); i++) {
		fprintf(frame->to, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>\n",
			x_of(frame, seconds), frame->top, bottom + 4);
		snprintf(text, sizeof(text), "%.10g", seconds);
		write_text(frame->to, "faint middle", x_of(frame, seconds), bottom + 17, text,
			   AXIS_COLUMNS);
	}
	write_text(frame->to, "faint middle", WIDTH / 2.0, bottom + 34, frame->panel->x_title ?: "",
		   TITLE_COLUMNS);
}

static void write_value_axis(const struct frame *frame, bool right)
{
	const struct plot_axis *axis = right ? &frame->panel->right : &frame->panel->left;
	char text[AXIS_TEXT_SIZE];
	double value;

	if (!axis->title)
		return;
	for (int i = 0; drawing_tick(frame->axes.sides[right], i, &value); i++) {
		double y = y_of(frame, right, value);

		if (!right || !frame->panel->left.title)
			fprintf(frame->to, "<path class=\"%s\" d=\"M%d %.1fH%d\"/>\n",
				value == 0 ? "base" : "grid", LEFT, y, RIGHT);
		write_text(frame->to, right ? "faint" : "faint end", right ? RIGHT + 8 : LEFT - 8,
			   y + 4, axis_format(text, value, axis->unit), AXIS_COLUMNS);
	}
	fprintf(frame->to, "<g transform=\"translate(%d %d) rotate(%d)\">",
		right ? WIDTH - MARGIN - 6 : MARGIN + 6, frame->top + FRAME_HEIGHT / 2,
		right ? 90 : -90);
	write_text(frame->to, "faint middle", 0, 0, axis->title, AXIS_COLUMNS + 8);
	fputs("</g>\n", frame->to);
}

static void write_run(const struct frame *frame, struct drawing_run run, bool right)
{
	const struct plot_point *first = run.points, *last = first + run.count - 1;

	if (x_of(frame, last->seconds) - x_of(frame, first->seconds) < 2)
		fprintf(frame->to, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.2\"/>",
			x_of(frame, first->seconds), y_of(frame, right, first->value));
	if (first == last)
		return;
	fputs("<path d=\"", frame->to);
	for (const struct plot_point *point = first; point <= last; point++)
		fprintf(frame->to, "%c%.1f %.1f", point == first ? 'M' : 'L',
			x_of(frame, point->seconds), y_of(frame, right, point->value));
	fputs("\"/>", frame->to);
}

/* Its legend entry is in the same group, so that pointing at either marks both. */
static void write_curve(const struct frame *frame, const struct plot_curve *curve, int x, int y)
{
	struct drawing_run run = {0};
	FILE *to = frame->to;

	fprintf(to, "<g class=\"curve c%u%s\"><title>", curve->color, curve->right ? " right" : "");
	drawing_text(to, curve->label, NOTE_COLUMNS, escape);
	fputs("</title>", to);
	while (drawing_next_run(curve, frame->axes.time, &run))
		write_run(frame, run, curve->right);
	fprintf(to, "\n<path d=\"M%d %dh21\"/><text x=\"%d\" y=\"%d\">", x, y - 4, x + SAMPLE_WIDTH,
		y);
	drawing_text(to, curve->label, LABEL_COLUMNS, escape);
	fprintf(to, "%s</text></g>\n",
		curve->right ? "<tspan class=\"faint\">" RIGHT_MARK "</tspan>" : "");
}

static void write_panel(FILE *to, const struct plot *plot, const struct plot_panel *panel, int top)
{
	struct frame frame = {to, panel, drawing_axes(plot, panel), top + TITLE_HEIGHT};
	int legend_y = frame.top + FRAME_HEIGHT + TIME_AXIS_HEIGHT + 12;
	struct legend legend = plan_legend(panel);
	char text[4 * NOTE_COLUMNS];

	write_text(to, "title", LEFT, top + 22, panel->title, TITLE_COLUMNS);
	if (panel->rows_omitted) {
		snprintf(text, sizeof(text), "%zu more not shown", panel->rows_omitted);
		write_text(to, "faint end", RIGHT, top + 22, text, TITLE_COLUMNS);
	}
	write_time_axis(&frame);
	write_value_axis(&frame, false);
	write_value_axis(&frame, true);
	for (size_t i = 0; i < panel->curve_count; i++)
		write_curve(&frame, panel->curves[i],
			    LEFT + (int)(i % legend.per_line) * legend.cell_width,
			    legend_y + (int)(i / legend.per_line) * LINE_HEIGHT);
	if (panel->unmeasured) {
		snprintf(text, sizeof(text), "not measured: %s", panel->unmeasured);
		write_text(to, "faint", LEFT, legend_y + legend.height, text, NOTE_COLUMNS);
	}
}

static void write_heading(FILE *to, const struct plot *plot)
{
	time_t start = (time_t)(plot->start_ns / 1000000000);
	char text[4 * TITLE_COLUMNS];
	struct tm local;

	snprintf(text, sizeof(text), "ktally %s", plot->kind ?: "");
	write_text(to, "title", MARGIN, 28, text, TITLE_COLUMNS);
	if (plot->now_seconds > 0 && localtime_r(&start, &local) &&
	    strftime(text, sizeof(text), "%F %T %Z", &local))
		write_text(to, "faint end", WIDTH - MARGIN, 28, text, TITLE_COLUMNS);
	fprintf(to, "<path class=\"grid\" d=\"M%d 40H%d\"/>\n", MARGIN, WIDTH - MARGIN);
}

static void write_notes(FILE *to, const struct plot *plot, int y)
{
	char text[4 * NOTE_COLUMNS];

	for (size_t i = 0; i < plot->host_count; i++) {
		if (!plot->hosts[i].problem)
			continue;
		snprintf(text, sizeof(text), "lost %s: %s", plot->hosts[i].name,
			 plot->hosts[i].problem);
		write_text(to, "bad", MARGIN, y += LINE_HEIGHT, text, NOTE_COLUMNS);
	}
	for (size_t i = 0; i < plot->note_count; i++)
		write_text(to, "faint", MARGIN, y += LINE_HEIGHT, plot->notes[i], NOTE_COLUMNS);
}

void plot_write_svg(const struct plot *plot, FILE *stream)
{
	int height = HEADING_HEIGHT + (int)plot->note_count * LINE_HEIGHT + MARGIN / 2;
	int top = HEADING_HEIGHT;

	for (size_t i = 0; i < plot->panel_count; i++)
		height += panel_height(plot->panels[i]);
	for (size_t i = 0; i < plot->host_count; i++)
		height += plot->hosts[i].problem ? LINE_HEIGHT : 0;
	fprintf(stream,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\">\n",
		WIDTH, height, WIDTH, height);
	write_style(stream);
	fputs("<rect class=\"page\" width=\"100%\" height=\"100%\"/>\n", stream);
	write_heading(stream, plot);
	for (size_t i = 0; i < plot->panel_count; i++) {
		write_panel(stream, plot, plot->panels[i], top);
		top += panel_height(plot->panels[i]);
	}
	write_notes(stream, plot, top);
	fputs("</svg>\n", stream);
}
