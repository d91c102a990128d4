// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>

#include "plot/drawing.h"
#include "plot/files.h"

#define LABEL_COLUMNS 32
#define TITLE_COLUMNS 100
#define KEY_LINES 24 /* over all panels; gnuplot would squeeze the plot for more */

/* Within double quotes, gnuplot runs what stands in backquotes; and @ starts a macro. */
static const char *escape(uint32_t code)
{
	switch (code) {
	case '"':
		return "\\\"";
	case '\\':
		return "\\\\";
	case '`':
		return "\\140";
	case '@':
		return "\\100";
	default:
		return NULL;
	}
}

static void write_part(FILE *to, const char *before, const char *text)
{
	fputs(before, to);
	drawing_text(to, text, TITLE_COLUMNS, escape);
}

static void set_text(FILE *to, const char *what, const char *text)
{
	fprintf(to, "set %s ", what);
	write_part(to, "\"", text ?: "");
	fputs("\" noenhanced\n", to);
}

/* The third column is the size of the point, so that one between two gaps shows. */
static void write_data(FILE *to, const struct plot_curve *curve, struct axis_scale time,
		       size_t panel, size_t index)
{
	struct drawing_run run = {0};

	fprintf(to, "$ktally_%zu_%zu << END\n", panel + 1, index + 1);
	while (drawing_next_run(curve, time, &run)) {
		for (size_t i = 0; i < run.count; i++)
			fprintf(to, "%.6f %.8g %s\n", run.points[i].seconds, run.points[i].value,
				run.count == 1 ? "0.6" : "0");
		fputc('\n', to);
	}
	fputs("END\n", to);
}

static void write_axis(FILE *to, const char *name, const struct plot_axis *axis,
		       struct axis_scale scale)
{
	char text[AXIS_TEXT_SIZE];
	double value;

	snprintf(text, sizeof(text), "%slabel", name);
	set_text(to, text, axis->title);
	fprintf(to, "set %srange [%.8e:%.8e]\n", name, scale.low, scale.high);
	if (!axis->title) {
		fprintf(to, "unset %stics\n", name);
		return;
	}
	fprintf(to, "set %stics nomirror (", name);
	for (int i = 0; drawing_tick(scale, i, &value); i++)
		fprintf(to, "%s\"%s\" %.8e", i ? ", " : "", axis_format(text, value, axis->unit),
			value);
	fputs(")\n", to);
}

static void write_title(FILE *to, const struct plot_panel *panel, size_t key_lines)
{
	write_part(to, "set title \"", panel->title);
	if (panel->curve_count > key_lines)
		fprintf(to, " (the key names %zu of %zu)", key_lines, panel->curve_count);
	if (panel->rows_omitted)
		fprintf(to, " (%zu more not shown)", panel->rows_omitted);
	if (panel->unmeasured)
		write_part(to, "\\nnot measured: ", panel->unmeasured);
	fputs("\" noenhanced\n", to);
}

static void write_panel(FILE *to, const struct plot *plot, size_t index)
{
	const struct plot_panel *panel = plot->panels[index];
	struct drawing_axes axes = drawing_axes(plot, panel);
	size_t key_lines = KEY_LINES / plot->panel_count ?: 1;

	write_title(to, panel, key_lines);
	set_text(to, "xlabel", index + 1 == plot->panel_count ? panel->x_title : NULL);
	/* Rounded as the points are, or the newest could fall outside. */
	fprintf(to, "set xrange [%.6f:%.6f]\n", axes.time.low,
		fmax(axes.time.high, axes.time.low + 1e-5));
	write_axis(to, "y", &panel->left, axes.sides[0]);
	write_axis(to, "y2", &panel->right, axes.sides[1]);
	/* A line below the frame, since gnuplot refuses to plot nothing. */
	fprintf(to, "plot %.8e notitle", axes.sides[0].low - axes.sides[0].step);
	for (size_t i = 0; i < panel->curve_count; i++) {
		const struct plot_curve *curve = panel->curves[i];

		if (!drawing_next_run(curve, axes.time, &(struct drawing_run){0}))
			continue;
		fprintf(to,
			", \\\n\t$ktally_%zu_%zu using 1:2:3 axes x1y%d with linespoints pointtype "
			"7 "
			"pointsize variable linewidth 1.5 dashtype %d linecolor rgb \"%s\" title "
			"\"",
			index + 1, i + 1, 1 + curve->right, 1 + curve->right,
			drawing_colors[0][curve->color]);
		if (i < key_lines)
			drawing_text(to, curve->label, LABEL_COLUMNS, escape);
		fprintf(to, "%s\" noenhanced", i < key_lines && curve->right ? " (right)" : "");
	}
	fputc('\n', to);
}

/* The same for all panels, so that their times line up. */
static int right_margin(const struct plot *plot)
{
	int widest = 0, axis = 0;

	for (size_t i = 0; i < plot->panel_count; i++) {
		const struct plot_panel *panel = plot->panels[i];

		axis = panel->right.title ? 10 : axis;
		for (size_t j = 0; j < panel->curve_count; j++) {
			int columns =
				drawing_text(NULL, panel->curves[j]->label, LABEL_COLUMNS, NULL) +
				(panel->curves[j]->right ? (int)sizeof("(right)") : 0);

			widest = columns > widest ? columns : widest;
		}
	}
	return axis + (widest + 10) * 2 / 3; /* the key has a smaller font */
}

static void start_multiplot(FILE *to, const struct plot *plot)
{
	fprintf(to, "set multiplot layout %zu,1", plot->panel_count);
	write_part(to, " title \"ktally ", plot->kind ?: "");
	for (size_t i = 0; i < plot->host_count; i++) {
		if (plot->hosts[i].problem) {
			write_part(to, "\\nlost ", plot->hosts[i].name);
			write_part(to, ": ", plot->hosts[i].problem);
		}
	}
	for (size_t i = 0; i < plot->note_count; i++)
		write_part(to, "\\n", plot->notes[i]);
	fputs("\" noenhanced\n", to);
}

void plot_write_gnuplot(const struct plot *plot, FILE *stream)
{
	struct axis_scale time = axis_of_time(plot, plot->now_seconds, 2);

	if (!plot->panel_count)
		return;
	fputs("set encoding utf8\n", stream);
	for (size_t i = 0; i < plot->panel_count; i++)
		for (size_t j = 0; j < plot->panels[i]->curve_count; j++)
			write_data(stream, plot->panels[i]->curves[j], time, i, j);
	fprintf(stream,
		"set grid xtics ytics linetype 1 linecolor rgb \"#e9e7e2\"\n"
		"set border linecolor rgb \"#656a73\"\nset xtics nomirror\n"
		"set key rmargin top Left reverse samplen 2 horizontal maxcols 1 font "
		"\",8\"\n"
		"set lmargin 12\nset rmargin %d\n",
		right_margin(plot));
	start_multiplot(stream, plot);
	for (size_t i = 0; i < plot->panel_count; i++)
		write_panel(stream, plot, i);
	fputs("unset multiplot\n", stream);
}
