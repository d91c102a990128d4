// SPDX-License-Identifier: BSD-2-Clause
#include "saved/saved_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/dict.h"
#include "report/tree.h"

#define MOST_COLUMNS 4096
#define MOST_NAMES 256 /* of keys, of measures, and of causes of loss */
#define MOST_CELLS ((size_t)32 << 20)

static void infer_keys_of_row(struct flaw *flaw, struct ktally_report *report, json_object *row)
{
	json_object *key = member_required(flaw, row, "key", json_type_object);

	for_each_member(entry, key)
		if (report_find_key(report, entry_name(entry)) == report->key_count &&
		    !flaw_exceeds(flaw, report->key_count + 1, MOST_NAMES, "keys") &&
		    !report->arena.failed)
			report_add_key(report, entry_name(entry), false);
}

/* Without "keys", the rows tell: a key that only describes is one that some row leaves out. */
static void infer_keys(struct flaw *flaw, struct ktally_report *report, json_object *rows)
{
	for (size_t i = 0; i < item_count(rows) && !flawed(flaw) && !report->arena.failed; i++)
		infer_keys_of_row(flaw, report, json_object_array_get_idx(rows, i));
	for (size_t i = 0; i < item_count(rows) && !flawed(flaw) && !report->arena.failed; i++) {
		json_object *row = json_object_array_get_idx(rows, i);

		for (size_t key = 0; key < report->key_count && !member_get(row, "special"); key++)
			report->keys[key].annotation |= !json_object_object_get_ex(
				member_get(row, "key"), report->keys[key].name, NULL);
	}
}

static void read_keys(struct flaw *flaw, struct ktally_report *report, json_object *keys)
{
	if (flaw_exceeds(flaw, item_count(keys), MOST_NAMES, "keys"))
		return;
	for (size_t i = 0; i < item_count(keys); i++) {
		json_object *key = item_typed(flaw, keys, i, "keys", json_type_object);

		report_add_key(report, member_required_text(flaw, key, "name"),
			       member_flag(flaw, key, "annotation"));
	}
}

static enum ktally_axis read_axis(const char *name)
{
	for (enum ktally_axis axis = KTALLY_AXIS_LEFT; name && axis <= KTALLY_AXIS_RIGHT; axis++)
		if (!strcasecmp(name, axis_name(axis)))
			return axis;
	return KTALLY_AXIS_NONE;
}

static void read_columns(struct flaw *flaw, struct ktally_report *report, json_object *object)
{
	json_object *columns = member_required(flaw, object, "columns", json_type_object);
	json_object *unmeasured = member_typed(flaw, object, "unmeasured", json_type_object);
	const char *main_name = member_text(flaw, object, "main");

	if (flaw_exceeds(flaw, item_count(columns), MOST_COLUMNS, "columns"))
		return;
	for_each_member(entry, columns) {
		const struct ktally_column column = {
			.name = entry_name(entry),
			.unit = member_text(flaw, entry_value(entry), "unit"),
			.unmeasured = member_text(flaw, unmeasured, entry_name(entry)),
			.adds = member_flag(flaw, entry_value(entry), "adds"),
			.group = member_text(flaw, entry_value(entry), "group"),
			.formula = member_text(flaw, entry_value(entry), "formula"),
			.axis = read_axis(member_text(flaw, entry_value(entry), "axis")),
		};

		report_add_column(report, column);
	}
	if (!report->arena.failed)
		report->main_column = report_find_column(report, main_name ?: "total_ns");
}

static struct ktally_value read_cell(struct flaw *flaw, struct ktally_report *report,
				     json_object *cells, const struct ktally_column *column)
{
	struct ktally_value value =
		saved_scalar(flaw, member_get(cells, column->name), column->name, column->unit);

	return value.type == KTALLY_TEXT ? report_text(report, value.text) : value;
}

static void read_key(struct flaw *flaw, struct ktally_report *report, json_object *parent,
		     struct ktally_value *keys)
{
	json_object *key = member_required(flaw, parent, "key", json_type_object);

	for (size_t i = 0; i < report->key_count; i++)
		keys[i] = read_cell(flaw, report, key, &report->keys[i]);
}

static void read_histogram(struct flaw *flaw, struct ktally_report *report, json_object *saved,
			   struct ktally_row *row)
{
	struct ktally_bucket *buckets =
		arena_alloc(&report->arena, (item_count(saved) + 1) * sizeof(*buckets));
	int64_t room = INT64_MAX, end_ns = -1;

	for (size_t i = 0; buckets && i < item_count(saved) && !flawed(flaw); i++) {
		json_object *bucket = item_typed(flaw, saved, i, "histogram", json_type_array);
		int64_t numbers[3] = {0};

		for (size_t at = 0; bucket && at < ARRAY_SIZE(numbers); at++)
			numbers[at] = saved_count(flaw, json_object_array_get_idx(bucket, at),
						  "histogram", at == 2 ? room : INT64_MAX);
		if (numbers[0] <= end_ns || numbers[1] < numbers[0] || !numbers[2])
			flaw_set(flaw, "has a histogram with an empty bucket, or one out of order");
		buckets[row->bucket_count++] =
			(struct ktally_bucket){numbers[0], numbers[1], numbers[2]};
		end_ns = numbers[1];
		room -= numbers[2];
	}
	row->histogram = buckets;
}

static void read_errnos(struct flaw *flaw, struct ktally_report *report, json_object *saved,
			struct ktally_row *row)
{
	struct ktally_errno *errnos =
		arena_alloc(&report->arena, (item_count(saved) + 1) * sizeof(*errnos));

	if (!errnos)
		return;
	for_each_member(entry, saved)
		errnos[row->errno_count++] = (struct ktally_errno){
			arena_copy(&report->arena, entry_name(entry)),
			saved_count(flaw, entry_value(entry), "errnos", INT64_MAX)};
	row->errnos = errnos;
}

static void read_row(struct flaw *flaw, struct ktally_report *report, json_object *saved,
		     enum ktally_row_kind kind)
{
	json_object *values = member_required(flaw, saved, "values", json_type_object);
	json_object *coverage = member_typed(flaw, saved, "coverage", json_type_object);
	json_object *histogram = member_typed(flaw, saved, "histogram", json_type_array);
	json_object *errnos = member_typed(flaw, saved, "errnos", json_type_object);
	struct report_row *row = report_add_row(report, kind);

	if (!row)
		return;
	if (kind != KTALLY_ROW_TOTAL)
		read_key(flaw, report, saved, row->keys);
	for (size_t i = 0; i < report->column_count; i++) {
		struct ktally_value share = saved_scalar(
			flaw, member_get(coverage, report->columns[i].name), "coverage", "ratio");

		row->values[i] = read_cell(flaw, report, values, &report->columns[i]);
		if (share.type == KTALLY_REAL)
			report_set_coverage(report, row, i, share.real);
	}
	if (histogram)
		read_histogram(flaw, report, histogram, &row->view);
	if (errnos)
		read_errnos(flaw, report, errnos, &row->view);
}

static void read_rows(struct flaw *flaw, struct ktally_report *report, json_object *rows)
{
	for (size_t i = 0; i < item_count(rows) && !flawed(flaw); i++) {
		json_object *row = item_typed(flaw, rows, i, "rows", json_type_object);
		const char *special = member_text(flaw, row, "special");

		read_row(flaw, report, row,
			 !special		    ? KTALLY_ROW_PLAIN
			 : !strcmp(special, "idle") ? KTALLY_ROW_IDLE
						    : KTALLY_ROW_OTHER);
	}
}

/* Ranks say what --top keeps of a tree. A sort gives them, but the saved order is to stay. */
static void rank_tree(struct ktally_report *report)
{
	size_t bytes = report->row_count * sizeof(struct report_row *);
	void *order = arena_alloc(&report->arena, bytes);

	if (!order)
		return;
	memcpy(order, report->rows, bytes);
	report->arena.failed |= ktally_report_sort(report, NULL, NULL) != 0;
	memcpy(report->rows, order, bytes);
}

struct stack_reader {
	struct flaw *flaw;
	struct ktally_report *report;
	const struct ktally_frame **frames;
	size_t frame_count;
	struct dict measures; /* by name, a pointer to the column */
	int64_t samples_left; /* so that no writer's sum overflows */
	int64_t weight_left;
};

static void read_frames(struct stack_reader *reader, json_object *frames)
{
	reader->frames =
		arena_alloc(&reader->report->arena, (item_count(frames) + 1) * sizeof(void *));
	for (size_t i = 0; reader->frames && i < item_count(frames); i++) {
		json_object *saved =
			item_typed(reader->flaw, frames, i, "frames", json_type_object);
		struct ktally_frame frame = saved_frame(reader->flaw, saved);

		frame.binary_address = member_hex(reader->flaw, saved, "address");
		reader->frames[reader->frame_count++] = report_copy_frame(reader->report, &frame);
	}
}

static const struct ktally_column *read_measure(struct stack_reader *reader, json_object *saved)
{
	const char *name = member_required_text(reader->flaw, saved, "measure");
	struct ktally_column **known = dict_obtain(&reader->measures, name, strlen(name), NULL);
	struct arena *arena = &reader->report->arena;

	if (!known) {
		arena->failed = true;
		return NULL;
	}
	if (*known || flaw_exceeds(reader->flaw, reader->measures.count, MOST_NAMES, "measures"))
		return *known;
	*known = arena_alloc(arena, sizeof(**known));
	if (*known)
		**known = (struct ktally_column){
			.name = arena_copy(arena, name),
			.unit = arena_copy(arena, member_text(reader->flaw, saved, "unit") ?: ""),
			.adds = true,
		};
	return *known;
}

static void read_stack(struct stack_reader *reader, json_object *saved)
{
	struct ktally_report *report = reader->report;
	struct flaw *flaw = reader->flaw;
	json_object *places = member_required(flaw, saved, "frames", json_type_array);
	size_t depth = item_count(places);
	struct ktally_stack *stack = report_add_stack(report);
	struct ktally_value *keys =
		arena_alloc(&report->arena, (report->key_count + 1) * sizeof(*keys));
	const struct ktally_frame **frames =
		arena_alloc(&report->arena, (depth + 1) * sizeof(void *));

	if (!stack || !keys || !frames)
		return;
	read_key(flaw, report, saved, keys);
	for (size_t i = 0; i < depth; i++)
		frames[i] = reader->frames[saved_count(flaw, json_object_array_get_idx(places, i),
						       "frames", (int64_t)reader->frame_count - 1)];
	*stack = (struct ktally_stack){
		.keys = keys,
		.frames = frames,
		.depth = depth,
		.measure = read_measure(reader, saved),
		.samples = member_count(flaw, saved, "samples", reader->samples_left),
		.weight = member_count(flaw, saved, "weight", reader->weight_left),
		.state = arena_copy(&report->arena, member_text(flaw, saved, "state")),
		.cut = member_flag(flaw, saved, "cut"),
	};
	reader->samples_left -= stack->samples;
	reader->weight_left -= stack->weight;
}

static void read_stacks(struct flaw *flaw, struct ktally_report *report, json_object *frames,
			json_object *stacks)
{
	struct stack_reader reader = {
		.flaw = flaw,
		.report = report,
		.measures.value_size = sizeof(struct ktally_column *),
		.samples_left = INT64_MAX,
		.weight_left = INT64_MAX,
	};

	report->has_stacks = true;
	read_frames(&reader, frames);
	for (size_t i = 0; i < item_count(stacks) && !flawed(flaw) && !report->arena.failed; i++)
		read_stack(&reader, item_typed(flaw, stacks, i, "stacks", json_type_object));
	dict_clear(&reader.measures);
}

static void read_remarks(struct flaw *flaw, struct ktally_report *report, json_object *object)
{
	json_object *lost = member_typed(flaw, object, "lost", json_type_object);
	json_object *advice = member_typed(flaw, object, "advice", json_type_object);
	json_object *notes = member_typed(flaw, object, "notes", json_type_array);

	if (flaw_exceeds(flaw, item_count(lost), MOST_NAMES, "causes of loss"))
		return;
	for_each_member(entry, lost) {
		saved_count(flaw, entry_value(entry), "lost", INT64_MAX);
		report_add_loss(report, entry_name(entry),
				json_object_get_uint64(entry_value(entry)),
				member_text(flaw, advice, entry_name(entry)));
	}
	for (size_t i = 0; i < item_count(notes); i++) {
		json_object *note = item_typed(flaw, notes, i, "notes", json_type_string);

		report_add_note(report, json_object_get_string(note) ?: "");
	}
}

static void read_table(struct flaw *flaw, struct ktally_report *report, json_object *object)
{
	json_object *keys = member_typed(flaw, object, "keys", json_type_array);
	json_object *rows = member_required(flaw, object, "rows", json_type_array);
	json_object *total = member_typed(flaw, object, "total", json_type_object);
	json_object *stacks = member_typed(flaw, object, "stacks", json_type_array);

	if (keys)
		read_keys(flaw, report, keys);
	else
		infer_keys(flaw, report, rows);
	read_columns(flaw, report, object);
	flaw_exceeds(flaw,
		     item_count(rows) * report->column_count +
			     (item_count(rows) + item_count(stacks)) * report->key_count,
		     MOST_CELLS, "cells");
	if (flawed(flaw) || report->arena.failed)
		return;
	read_rows(flaw, report, rows);
	if (total)
		read_row(flaw, report, total, KTALLY_ROW_TOTAL);
	if (stacks)
		read_stacks(flaw, report, member_typed(flaw, object, "frames", json_type_array),
			    stacks);
	if (!flawed(flaw) && !report->arena.failed && report->row_count && report_is_tree(report))
		rank_tree(report);
}

struct ktally_report *saved_report(struct flaw *flaw, json_object *object)
{
	struct ktally_report *report = report_create(member_required_text(flaw, object, "kind"));

	if (!report)
		return NULL;
	report->start_ns = member_count(flaw, object, "start_ns", INT64_MAX);
	report->end_ns = member_count(flaw, object, "end_ns", INT64_MAX);
	report->final =
		json_object_get_boolean(member_required(flaw, object, "final", json_type_boolean));
	report->rows_omitted = (size_t)member_count(flaw, object, "rows_omitted", INT32_MAX);
	read_table(flaw, report, object);
	read_remarks(flaw, report, object);
	return report;
}
