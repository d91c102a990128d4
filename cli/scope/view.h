/* SPDX-License-Identifier: BSD-2-Clause */
/* Shows reports in all the ways that were asked for, wherever they come from. */
#pragma once

#include "scope/keeper.h"
#include "scope/scope.h"
#include "viewer.h"

struct view {
	struct viewer viewer;
	const struct scope_options *options;
	const struct request *request;
	struct plot *plot;

	bool wants_terminal;
	bool wants_gnuplot;
	bool wants_picture; /* one, at the end */
	bool keeps;
	bool started;
	bool has_reports;

	struct terminal *terminal;
	struct plot_server *server;
	FILE *gnuplot;
	struct keeper keeper;
	uint64_t gnuplot_version; /* of the plot, when it was last written */
	uint64_t served_version;
	int64_t serve_ns;   /* when the server wants its next turn */
	int command_output; /* the end that we read, or -1 */
	int status;	    /* of what failed without ending the run */
};

/* These return a status. The first touches no file; close the view even if it fails. */
int view_open(struct view *view, const struct request *request,
	      const struct scope_options *options);
/* Takes the terminal, and creates files. */
int view_start(struct view *view);
/* `host` is NULL for this one. */
int view_take(struct view *view, const struct ktally_report *report, const char *host,
	      int64_t shift_ns);
/* Shows a line beside the plot. */
void view_print(struct view *view, const char *line);
/* Whether the user or a signal has asked for the end. */
bool view_is_over(const struct view *view);
/* Serves the view for a while, and returns whether `fd` is readable. */
bool view_wait(struct view *view, int fd);
/* Writes what is due at the end, and stays up for whoever watches. Returns the exit status. */
int view_close(struct view *view, int status);
