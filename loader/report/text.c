// SPDX-License-Identifier: BSD-2-Clause
/* Reports for people: a heading, a table and a footer. */
#include <time.h>

#include "base/clock.h"
#include "report/escape.h"
#include "report/grid.h"
#include "report/scale.h"
#include "report/writer.h"

#define SHORT_ID_LENGTH 12
#define EXTRA_COLUMNS 3 /* labels, share and CPUs */

struct table {
	const struct ktally_report *report;
	struct arena arena;
	struct grid grid;
	const struct ktally_row **rows; /* by line; line 0 is the header */
	size_t total_line;		/* where the rows end; idle ones follow the total */
};

static void order_lines(struct table *table, const struct page *page)
{
	size_t line = 1;

	for (size_t i = 0; i < page->row_count; i++)
		if (page->rows[i]->kind != KTALLY_ROW_IDLE)
			table->rows[line++] = page->rows[i];
	table->total_line = line;
	if (table->report->total)
		table->rows[line++] = &table->report->total->view;
	for (size_t i = 0; i < page->row_count; i++)
		if (page->rows[i]->kind == KTALLY_ROW_IDLE)
			table->rows[line++] = page->rows[i];
	table->grid.line_count = line;
}

/* NULL when out of memory. */
static struct grid_column *add_column(struct table *table, const char *title)
{
	const char **cells = arena_alloc(&table->arena, table->grid.line_count * sizeof(*cells));
	struct grid_column *column = &table->grid.columns[table->grid.column_count];

	if (!cells)
		return NULL;
	cells[0] = title;
	*column = (struct grid_column){.cells = cells};
	table->grid.column_count++;
	return column;
}

/* NULL for a null. */
static const char *value_cell(struct table *table, const struct ktally_value *value,
			      const char *unit)
{
	if (value_is_number(value))
		return arena_copy(&table->arena, scale_value(value, unit).text);
	return value->type == KTALLY_TEXT ? value->text : NULL;
}

static const char *container_name(const struct ktally_report *report, const struct ktally_row *row)
{
	for (size_t i = 0; i < report->key_count; i++)
		if (row->keys[i].type == KTALLY_TEXT &&
		    strcmp(report->keys[i].name, "container") == 0)
			return row->keys[i].text;
	return "";
}

static const char *key_cell(struct table *table, const struct ktally_row *row, size_t key)
{
	const char *text = value_cell(table, &row->keys[key], ""), *name, *short_id;

	if (!text || strcmp(table->report->keys[key].name, "container_id") != 0)
		return text;
	name = container_name(table->report, row);
	short_id = arena_format(&table->arena, "%.*s", SHORT_ID_LENGTH, text);
	return !short_id || strcmp(name, text) == 0 || strcmp(name, short_id) == 0 ? NULL
										   : short_id;
}

static void add_key(struct table *table, size_t key)
{
	struct grid_column *column = add_column(table, table->report->keys[key].name);
	bool leads = table->grid.column_count == 1, used = false;

	if (!column)
		return;
	for (size_t line = 1; line < table->grid.line_count; line++) {
		const struct ktally_row *row = table->rows[line];
		const char *cell = key_cell(table, row, key);

		used |= cell != NULL;
		column->cells[line] = cell || row->kind != KTALLY_ROW_PLAIN ? cell : "-";
		column->shrinks |= row->keys[key].type == KTALLY_TEXT;
	}
	if (leads && !table->report->total)
		column->shrinks = false; /* names in a listing are there to be copied */
	column->expendable = !leads && table->report->keys[key].annotation;
	if (!used)
		table->grid.column_count--;
}

/* The total and special rows are named in the first column, before any key that they have there. */
static void add_labels(struct table *table)
{
	const char **cells;

	if (!table->grid.column_count && (!table->report->total || !add_column(table, "")))
		return;
	cells = table->grid.columns[0].cells;
	for (size_t line = 1; line < table->grid.line_count; line++) {
		const char *special = row_special(table->rows[line]), *key = cells[line];

		if (table->rows[line]->kind == KTALLY_ROW_TOTAL)
			cells[line] = "total";
		else if (special)
			cells[line] = arena_format(&table->arena, "(%s)%s%s", special,
						   key ? " " : "", key ? key : "");
	}
}

static void add_values(struct table *table, size_t index)
{
	const struct ktally_column *source = &table->report->columns[index];
	struct grid_column *column = add_column(table, source->name);

	if (!column)
		return;
	for (size_t line = 1; line < table->grid.line_count; line++) {
		const struct ktally_row *row = table->rows[line];
		const char *cell = value_cell(table, &row->values[index], source->unit);
		double coverage = row_coverage(row, index);

		/* Rounded down, so that a part never reads as 100%. */
		if (cell && coverage < 1)
			cell = arena_format(&table->arena, "%s (%d%%)", cell,
					    (int)(coverage * 100));
		column->cells[line] = cell ? cell : "-";
		column->shrinks |= row->values[index].type == KTALLY_TEXT;
	}
	column->right = !column->shrinks;
}

enum quotient {
	SHARE,
	CPUS
};

static void add_quotient(struct table *table, size_t index, enum quotient kind, double divisor)
{
	struct grid_column *column = add_column(table, kind == SHARE ? "share" : "CPUs");

	if (!column)
		return;
	column->right = true;
	for (size_t line = 1; line < table->grid.line_count; line++) {
		const struct ktally_value *value = &table->rows[line]->values[index];

		if (kind == SHARE && table->rows[line]->kind == KTALLY_ROW_IDLE)
			continue;
		if (!value_is_number(value) || divisor <= 0)
			column->cells[line] = "-";
		else if (kind == SHARE)
			column->cells[line] = arena_format(
				&table->arena, "%s%%",
				scale_fixed(100 * value_number(value) / divisor, 1).text);
		else
			column->cells[line] = arena_copy(
				&table->arena, scale_fixed(value_number(value) / divisor, 2).text);
	}
}

static void add_main_quotients(struct table *table, size_t index)
{
	const struct ktally_report *report = table->report;
	const struct ktally_value *total = &report->total->values[index];

	if (report->columns[index].adds)
		add_quotient(table, index, SHARE, value_is_number(total) ? value_number(total) : 0);
	if (strcmp(report->kind, "count") == 0 && strcmp(report->columns[index].unit, "ns") == 0)
		add_quotient(table, index, CPUS, (double)(report->end_ns - report->start_ns));
}

static void fill_grid(struct table *table)
{
	const struct ktally_report *report = table->report;

	for (size_t i = 0; i < report->key_count; i++)
		add_key(table, i);
	add_labels(table);
	for (size_t i = 0; i < report->column_count; i++) {
		if (!report->columns[i].unmeasured)
			add_values(table, i);
		if (report->total && i == report_main_column(report))
			add_main_quotients(table, i);
	}
	if (!report->total && table->grid.column_count) {
		struct grid_column *last = &table->grid.columns[table->grid.column_count - 1];

		if (last->shrinks)
			*last = (struct grid_column){.cells = last->cells, .runs_on = true};
	}
}

static void write_lines(const struct table *table, const struct page *page)
{
	for (size_t line = 0; line < table->total_line; line++)
		grid_write_line(&table->grid, line, page->out);
	if (page->rows_omitted) {
		buffer_text(page->out, "... ");
		buffer_unsigned(page->out, page->rows_omitted);
		buffer_text(page->out, page->rows_omitted == 1 ? " more row" : " more rows");
		buffer_text(page->out, " (--top 0 shows all)\n");
	}
	for (size_t line = table->total_line; line < table->grid.line_count; line++) {
		if (line == table->total_line + 1)
			buffer_text(page->out, "\n");
		grid_write_line(&table->grid, line, page->out);
	}
}

static void write_table(const struct page *page)
{
	size_t columns = page->report->key_count + page->report->column_count + EXTRA_COLUMNS;
	struct table table = {.report = page->report};

	table.rows = arena_alloc(&table.arena, (page->row_count + 2) * sizeof(struct ktally_row *));
	table.grid.columns = arena_alloc(&table.arena, columns * sizeof(struct grid_column));
	if (table.rows && table.grid.columns) {
		order_lines(&table, page);
		fill_grid(&table);
		grid_fit(&table.grid, page->options->width);
		write_lines(&table, page);
	}
	page->out->failed |= table.arena.failed;
	arena_free(&table.arena);
}

static void write_heading(const struct page *page)
{
	const struct ktally_report *report = page->report;
	struct ktally_value duration = value_integer(report->end_ns - report->start_ns);
	time_t end = report->end_ns / SECOND_NS;
	struct tm local = {0};
	char rest[128];

	localtime_r(&end, &local);
	snprintf(rest, sizeof(rest), "  %02d:%02d:%02d  %s%s\n", local.tm_hour, local.tm_min,
		 local.tm_sec, scale_value(&duration, "ns").text,
		 page_sums_intervals(page) ? "  total" : "");
	escape_terminal(page->out, report->kind);
	buffer_text(page->out, rest);
}

static bool same_reason(const struct ktally_column *a, const struct ktally_column *b)
{
	return a->unmeasured && b->unmeasured && strcmp(a->unmeasured, b->unmeasured) == 0;
}

/* Writes the line for this column's reason, unless an earlier column has had it. */
static void write_reason(struct buffer *out, const struct ktally_report *report, size_t index)
{
	const struct ktally_column *columns = report->columns;

	for (size_t i = 0; i < index; i++)
		if (same_reason(&columns[i], &columns[index]))
			return;
	for (size_t i = index; i < report->column_count; i++) {
		if (same_reason(&columns[i], &columns[index])) {
			buffer_text(out, i == index ? "not measured: " : ", ");
			escape_terminal(out, columns[i].name);
		}
	}
	buffer_text(out, ": ");
	escape_terminal(out, columns[index].unmeasured);
	buffer_text(out, "\n");
}

static void write_footer(struct buffer *out, const struct ktally_report *report)
{
	for (size_t i = 0; i < report->loss_count; i++) {
		buffer_text(out, "lost: ");
		buffer_unsigned(out, report->losses[i].count);
		buffer_text(out, " ");
		escape_terminal(out, report->losses[i].cause);
		buffer_text(out, *report->losses[i].advice ? ": " : "");
		escape_terminal(out, report->losses[i].advice);
		buffer_text(out, "\n");
	}
	for (size_t i = 0; i < report->column_count; i++)
		if (report->columns[i].unmeasured)
			write_reason(out, report, i);
	for (size_t i = 0; i < report->note_count; i++) {
		buffer_text(out, "note: ");
		escape_terminal(out, report->notes[i]);
		buffer_text(out, "\n");
	}
}

void text_write(const struct page *page)
{
	if (!page->first)
		buffer_text(page->out, "\n");
	if (page->report->total)
		write_heading(page);
	if (page->row_count)
		write_table(page);
	else
		buffer_text(page->out, page->report->total ? "no rows: nothing was counted\n"
							   : "no rows: nothing was found\n");
	write_footer(page->out, page->report);
}
