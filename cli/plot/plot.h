/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports over time, as panels of curves. Every way to draw a plot reads this, and no report. */
#pragma once

#include "ktally.h"

#define PLOT_COLORS 10

struct plot_point {
	double seconds; /* since the plot's start, at the interval's end */
	double value;	/* NaN is a gap */
};

struct plot_curve {
	uint64_t id;	    /* never reused */
	const char *label;  /* for the legend: whichever of host, row and column tell it apart */
	const char *row;    /* "cpu 3", a container, "nginx 812" */
	const char *column; /* these are bytes from the traced system, to be escaped */
	const char *host;   /* NULL for this one */
	bool right;
	unsigned int color;		 /* below PLOT_COLORS; stays with the curve */
	double coverage;		 /* of the newest point */
	const struct plot_point *points; /* oldest first; thinned, with peaks kept, as they age */
	size_t point_count;
};

struct plot_axis {
	const char *title; /* names the unit too, but for ns; NULL if no column uses it */
	const char *unit;
};

struct plot_panel {
	const char *title;
	const char *x_title;
	struct plot_axis left;
	struct plot_axis right;
	const struct plot_curve *const *curves;
	size_t curve_count;
	size_t rows_omitted;	/* the lightest, for want of room */
	const char *unmeasured; /* why it has no curves, or lacks some; else NULL */
};

struct plot_host {
	const char *name;
	const char *problem; /* why it was lost, or NULL */
};

/* What is drawn. Pointers into it last until the plot is next changed. */
struct plot {
	const char *kind; /* of its reports; NULL before the first */
	int64_t start_ns; /* since 1970 */
	double now_seconds;
	double range_seconds; /* 0: from the start */
	bool ended;
	uint64_t version; /* grows with each change */
	const struct plot_panel *const *panels;
	size_t panel_count;
	const struct plot_host *hosts;
	size_t host_count;
	const char *const *notes; /* losses so far, then remarks; one line each */
	size_t note_count;
};

/* NULL leaves a title as it would be. */
struct plot_titles {
	const char *title;
	const char *x;
	const char *left;
	const char *right;
};

struct plot_options {
	/* Lists of columns or globs. With neither, the groups' choice, or else the verb's. */
	const char *left;
	const char *right;
	double range_seconds;
	size_t max_rows;		  /* with curves in one panel; 0 is the default */
	const struct plot_titles *titles; /* by panel */
	size_t title_count;
	bool likwid_labels; /* "C3: METRIC", and one panel per group */
};

/* These complain and return a status, as in message.h. What `options` points to must last. */
int plot_create(struct plot **plot, const struct plot_options *options);
/* Sets up the panels from a report's columns, with no points; refuses an unknown column. */
int plot_prepare(struct plot *plot, const struct ktally_report *report);
/* Adds an interval. `host` is NULL for this one; `shift_ns` is added to its times. */
int plot_add(struct plot *plot, const struct ktally_report *report, const char *host,
	     int64_t shift_ns);
/* Adds the host if it is new. `problem` may be NULL. */
int plot_mark_host(struct plot *plot, const char *host, const char *problem);
void plot_end(struct plot *plot);
/* With 0, the whole run is drawn. */
int plot_set_range(struct plot *plot, double seconds);
void plot_free(struct plot *plot);
