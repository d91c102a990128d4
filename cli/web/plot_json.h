/* SPDX-License-Identifier: BSD-2-Clause */
/* A plot as the JSON that its page reads: whole, or with only the points that the page lacks. */
#pragma once

#include "plot/plot.h"

struct curve_end {
	uint64_t id;
	double seconds;
};

/* Where each curve ended when a page was sent it. Hosts lag, so one time would not do for all. */
struct plot_cursor {
	char name[40];
	struct curve_end *ends; /* by id */
	size_t end_count;
};

/* Replaces the ends with those of `plot`. Without memory there are none, which only costs time. */
void plot_cursor_move(struct plot_cursor *cursor, const struct plot *plot);

/* `name` is what the page should ask with next, and NULL in a file. `since` may be NULL. */
void plot_write_json(const struct plot *plot, FILE *stream, const char *name,
		     const struct plot_cursor *since);
