/* SPDX-License-Identifier: BSD-2-Clause */
/* Cells of text, aligned in columns and fitted to a terminal. */
#pragma once

#include "base/buffer.h"
#include "report/heading.h"

#define GRID_GAP 2

struct grid_column {
	const char **cells; /* one per line, not yet escaped; NULL is blank */
	const char *title;
	const char *brief_title;
	size_t width;
	enum grid_rank rank;
	bool right;   /* aligned to the right */
	bool shrinks; /* may be cut in the middle */
	bool left_out;
};

struct grid {
	struct grid_column *columns;
	size_t column_count;
	size_t line_count; /* line 0 is the header */
};

/* Chooses titles, columns and widths, so that lines fit in `width` if they can. 0 is no limit. */
void grid_fit(struct grid *grid, size_t width);
void grid_write_line(const struct grid *grid, size_t line, struct buffer *out);

/* For listings, which are there to be copied from: nothing is cut, and rows take more lines. */
void grid_write_flowing(struct grid *grid, size_t width, struct buffer *out);
