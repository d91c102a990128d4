// SPDX-License-Identifier: BSD-2-Clause
/* One header, then one line per row. Every field is written with its comma; see end_line(). */
#include "report/escape.h"
#include "report/writer.h"

static void end_line(struct buffer *out)
{
	if (out->length && out->bytes[out->length - 1] == ',')
		out->length--;
	buffer_text(out, "\n");
}

static void text_field(struct buffer *out, const char *text)
{
	escape_csv(out, text);
	buffer_text(out, ",");
}

static void value_field(struct buffer *out, struct ktally_value value)
{
	if (value.type == KTALLY_TEXT)
		escape_csv(out, value.text);
	else if (value.type == KTALLY_INTEGER)
		buffer_integer(out, value.integer);
	else if (value_is_number(&value))
		buffer_real(out, value.real);
	buffer_text(out, ",");
}

static void write_header(struct buffer *out, const struct ktally_report *report)
{
	if (report->total)
		buffer_text(out, "start_ns,end_ns,");
	for (size_t i = 0; i < report->key_count; i++)
		text_field(out, report->keys[i].name);
	for (size_t i = 0; i < report->column_count; i++)
		text_field(out, report->columns[i].name);
	if (report->total)
		buffer_text(out, "coverage,lost,special,");
	end_line(out);
}

static void write_times(struct buffer *out, const struct ktally_report *report)
{
	value_field(out, value_integer(report->start_ns));
	value_field(out, value_integer(report->end_ns));
}

static void write_lost(struct buffer *out, const struct ktally_report *report)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < report->loss_count; i++)
		lost += report->losses[i].count;
	buffer_unsigned(out, lost);
	buffer_text(out, ",");
}

static void write_row(struct buffer *out, const struct ktally_report *report,
		      const struct ktally_row *row)
{
	double lowest = 1;

	if (report->total)
		write_times(out, report);
	for (size_t i = 0; i < report->key_count; i++)
		value_field(out, row->keys[i]);
	for (size_t i = 0; i < report->column_count; i++) {
		value_field(out, row->values[i]);
		if (row_coverage(row, i) < lowest)
			lowest = row_coverage(row, i);
	}
	if (report->total) {
		value_field(out, lowest < 1 ? value_real(lowest) : value_integer(1));
		write_lost(out, report);
		text_field(out, row_special(row) ? row_special(row) : "");
	}
	end_line(out);
}

/* Loss is a column, so a report without rows needs a line to carry it. */
static void write_loss_alone(struct buffer *out, const struct ktally_report *report)
{
	size_t keys_values_and_coverage = report->key_count + report->column_count + 1;

	write_times(out, report);
	for (size_t i = 0; i < keys_values_and_coverage; i++)
		text_field(out, "");
	write_lost(out, report);
	text_field(out, "lost");
	end_line(out);
}

void csv_write(const struct page *page)
{
	const struct ktally_report *report = page->report;

	if (page->first)
		write_header(page->out, report);
	if (page_sums_intervals(page))
		return;
	for (size_t i = 0; i < page->row_count; i++)
		write_row(page->out, report, page->rows[i]);
	if (report->total && report->loss_count && !page->row_count)
		write_loss_alone(page->out, report);
}
