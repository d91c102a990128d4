// SPDX-License-Identifier: BSD-2-Clause
/* One JSON object per record, on one line. */
#include "report/json.h"

static void write_fields(struct feed *feed, const struct ktally_record *record, size_t first,
			 size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct ktally_field *field = record_field(record, i);

		if (field_is_left_out(field))
			continue;
		json_separate(&feed->out);
		layout_write_label(&feed->layout, i, &feed->out);
		json_value(&feed->out, &field->value);
	}
}

static void write_branches(struct buffer *out, const struct ktally_record *record)
{
	buffer_text(out, ", \"branches\": [");
	for (size_t i = 0; i < record->branch_count; i++) {
		json_separate(out);
		json_record_branch(out, record->branches[i]);
	}
	buffer_text(out, "]");
}

void json_write_record(struct feed *feed, const struct ktally_record *record)
{
	struct buffer *out = &feed->out;

	buffer_text(out, "{\"schema\": " JSON_SCHEMA ", \"kind\": \"record\", \"time_ns\": ");
	buffer_integer(out, record->time_ns);
	buffer_text(out, ", \"key\": {");
	write_fields(feed, record, 0, record->key_count);
	buffer_text(out, "}, \"values\": {");
	write_fields(feed, record, record->key_count, feed->layout.count);
	buffer_text(out, "}, \"stack\": [");
	for (size_t i = 0; i < record->stack_depth; i++) {
		json_separate(out);
		json_record_frame(out, record->stack[i]);
	}
	buffer_text(out, "]");
	if (record->branches)
		write_branches(out, record);
	buffer_text(out, "}\n");
}
