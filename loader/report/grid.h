/* SPDX-License-Identifier: BSD-2-Clause */
/* Cells of text, aligned in columns and fitted to a terminal. */
#pragma once

#include "report/buffer.h"

struct grid_column {
	const char **cells; /* one per line, not yet escaped; NULL is blank */
	size_t width;
	bool right;	 /* aligned to the right */
	bool shrinks;	 /* may be cut in the middle */
	bool expendable; /* may be left out */
	bool runs_on;	 /* may pass the right edge */
};

struct grid {
	struct grid_column *columns;
	size_t column_count;
	size_t line_count;
};

/* Sets the widths, so that lines fit in `width` if they can. 0 is no limit. */
void grid_fit(struct grid *grid, size_t width);
void grid_write_line(const struct grid *grid, size_t line, struct buffer *out);
