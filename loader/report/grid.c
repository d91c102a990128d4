// SPDX-License-Identifier: BSD-2-Clause
#include "report/grid.h"

#include "report/escape.h"

#define GAP 2
/* A column is left out rather than cut others below READABLE; with none to spare, SHORTEST holds.
 */
#define READABLE 16
#define SHORTEST 8

static size_t capped(const struct grid_column *column, size_t cap)
{
	return column->shrinks && column->width > cap ? cap : column->width;
}

static size_t line_width(const struct grid *grid, size_t cap)
{
	size_t width = 0;

	for (size_t i = 0; i < grid->column_count; i++)
		if (!grid->columns[i].runs_on)
			width += (i ? GAP : 0) + capped(&grid->columns[i], cap);
	return width;
}

static void measure(struct grid_column *column, size_t line_count)
{
	for (size_t line = 0; line < line_count; line++) {
		size_t width = column->cells[line] ? escape_width(column->cells[line]) : 0;

		if (width > column->width)
			column->width = width;
	}
}

static void drop_expendable(struct grid *grid, size_t width)
{
	for (size_t i = grid->column_count; i-- > 0 && line_width(grid, READABLE) > width;) {
		if (!grid->columns[i].expendable)
			continue;
		grid->column_count--;
		memmove(&grid->columns[i], &grid->columns[i + 1],
			(grid->column_count - i) * sizeof(*grid->columns));
	}
}

void grid_fit(struct grid *grid, size_t width)
{
	size_t low = SHORTEST, high = width;

	for (size_t i = 0; i < grid->column_count; i++)
		measure(&grid->columns[i], grid->line_count);
	if (!width)
		return;
	drop_expendable(grid, width);
	while (low < high) {
		size_t cap = high - (high - low) / 2;

		if (line_width(grid, cap) <= width)
			low = cap;
		else
			high = cap - 1;
	}
	for (size_t i = 0; i < grid->column_count; i++)
		grid->columns[i].width = capped(&grid->columns[i], low);
}

void grid_write_line(const struct grid *grid, size_t line, struct buffer *out)
{
	size_t owed = 0; /* spaces are written only before text, so that no line ends in them */

	for (size_t i = 0; i < grid->column_count; i++) {
		const struct grid_column *column = &grid->columns[i];
		const char *cell = column->cells[line];

		if (!cell || !*cell) {
			owed += column->width + GAP;
		} else if (column->right) {
			buffer_spaces(out, owed + column->width - escape_width(cell));
			escape_terminal(out, cell);
			owed = GAP;
		} else {
			buffer_spaces(out, owed);
			owed = column->width + GAP - escape_shortened(out, cell, column->width);
		}
	}
	buffer_text(out, "\n");
}
