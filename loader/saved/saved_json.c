// SPDX-License-Identifier: BSD-2-Clause
/* What --format json wrote: records, intervals and final reports, read one object at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "saved/objects.h"
#include "saved/saved_record.h"
#include "saved/saved_report.h"

#define NEWEST_SCHEMA 1
/* A file may start with this many stretches of something else, such as messages from stderr. */
#define MOST_FLAWS_AT_START 100

struct reader {
	struct objects objects;
	json_object *next; /* read ahead, with a schema and a kind */
	struct saved_records records;
	ktally_record_sink *sink;
	void *sink_context;
	bool batch_open;

	bool anything_whole;
	bool run_open;		     /* something has come that a final report should follow */
	bool after_interval;	     /* since the last final report */
	struct ktally_report *shape; /* an empty report like the last one */
	int64_t first_ns;	     /* of that run */
	int64_t last_ns;

	uint64_t damaged; /* stretches that no report has told of yet */
	char first_damage[220];
};

static void end_batch(struct reader *reader)
{
	if (reader->batch_open)
		reader->sink(reader->sink_context, NULL);
	reader->batch_open = false;
}

static int fail_foreign(const struct reader *reader, struct ktally_error *error)
{
	return fail(error, EINVAL,
		    "nothing here can be read: %s; expected a perf.data file, or what ktally wrote "
		    "with --format json",
		    reader->damaged ? reader->first_damage : "the file is blank");
}

static int note_flaw(struct reader *reader, const struct flaw *flaw, struct ktally_error *error)
{
	uint64_t line = reader->objects.object_line;

	if (flaw->too_large)
		return fail(error, E2BIG, "line %" PRIu64 " %s, which is the limit", line,
			    flaw->text);
	if (!reader->damaged++)
		snprintf(reader->first_damage, sizeof(reader->first_damage), "line %" PRIu64 " %s",
			 line, flaw->text);
	return reader->anything_whole || reader->damaged < MOST_FLAWS_AT_START
		       ? 0
		       : fail_foreign(reader, error);
}

static int check_schema(struct reader *reader, struct flaw *flaw, json_object *object,
			struct ktally_error *error)
{
	int64_t schema = member_count(flaw, object, "schema", INT64_MAX);

	if (schema > NEWEST_SCHEMA)
		return fail(error, EINVAL,
			    "line %" PRIu64 " has schema %" PRId64
			    ", and this ktally reads schema %d; upgrade it",
			    reader->objects.object_line, schema, NEWEST_SCHEMA);
	if (!schema)
		flaw_set(flaw, "has no \"schema\"");
	member_required_text(flaw, object, "kind");
	return 0;
}

/* Leaves `next` NULL at the end. */
static int read_ahead(struct reader *reader, struct ktally_error *error)
{
	int err = 0;

	while (!reader->next && !err) {
		struct flaw flaw = {0};
		const char *damage;
		json_object *object;

		if (objects_drained(&reader->objects))
			end_batch(reader);
		err = objects_next(&reader->objects, &object, &damage, error);
		if (err || (!object && !damage))
			break;
		if (damage)
			flaw_set(&flaw, "%s", damage);
		else
			err = check_schema(reader, &flaw, object, error);
		if (!err && !flawed(&flaw))
			reader->next = object;
		else
			json_object_put(object);
		if (!err && flawed(&flaw))
			err = note_flaw(reader, &flaw, error);
	}
	return err;
}

static bool is_record(json_object *object)
{
	return strcmp(json_object_get_string(member_get(object, "kind")), "record") == 0;
}

static void extend_run(struct reader *reader, int64_t start_ns, int64_t end_ns)
{
	if (!reader->run_open || start_ns < reader->first_ns)
		reader->first_ns = start_ns;
	if (!reader->run_open || end_ns > reader->last_ns)
		reader->last_ns = end_ns;
	reader->run_open = reader->anything_whole = true;
}

static int take_record(struct reader *reader, json_object *object, struct ktally_error *error)
{
	struct ktally_record record;
	struct flaw flaw = {0};

	/* Within a batch, a sink may know columns by their addresses. */
	if (member_get(object, "fields"))
		end_batch(reader);
	if (saved_record(&reader->records, &flaw, object, &record))
		return fail_memory(error);
	if (flawed(&flaw))
		return note_flaw(reader, &flaw, error);
	extend_run(reader, record.time_ns, record.time_ns);
	if (reader->sink)
		reader->sink(reader->sink_context, &record);
	reader->batch_open = reader->sink;
	return 0;
}

static struct ktally_report *empty_like(const struct ktally_report *model)
{
	struct ktally_report *report = report_create(model->kind);

	if (!report)
		return NULL;
	for (size_t i = 0; i < model->key_count; i++)
		report_add_key(report, model->keys[i].name, model->keys[i].annotation);
	for (size_t i = 0; i < model->column_count; i++)
		report_add_column(report, model->columns[i]);
	report->main_column = model->main_column;
	report->has_stacks = model->has_stacks;
	return report;
}

static void place_in_run(struct reader *reader, struct ktally_report *report)
{
	extend_run(reader, report->start_ns, report->end_ns);
	report->sums_intervals = report->final && reader->after_interval;
	reader->run_open = reader->after_interval = !report->final;
	ktally_report_free(reader->shape);
	reader->shape = empty_like(report);
}

static int take_report(struct reader *reader, json_object *object, struct ktally_report **report,
		       struct ktally_error *error)
{
	struct flaw flaw = {0};
	struct ktally_report *draft = saved_report(&flaw, object);

	if (flawed(&flaw)) {
		ktally_report_free(draft);
		return note_flaw(reader, &flaw, error);
	}

	int err = report_finish(draft, report, error);

	if (!err)
		place_in_run(reader, *report);
	return err;
}

/* Stands in for the final report that the file lacks. Its total is null. */
static struct ktally_report *close_run(struct reader *reader)
{
	struct ktally_report *report = reader->shape ?: report_create("records");

	reader->shape = NULL;
	reader->run_open = false;
	if (!reader->damaged++)
		snprintf(reader->first_damage, sizeof(reader->first_damage),
			 "the file ends at line %" PRIu64 " without its final report",
			 reader->objects.object_line);
	if (!report)
		return NULL;
	report->final = true;
	report->sums_intervals = reader->after_interval;
	report->start_ns = reader->first_ns;
	report->end_ns = reader->last_ns;
	report_add_row(report, KTALLY_ROW_TOTAL);
	return report;
}

static int admit_damage(struct reader *reader, struct ktally_report **report,
			struct ktally_error *error)
{
	struct ktally_report *draft = *report;

	if (draft && reader->damaged) {
		report_add_loss(draft, "damaged", reader->damaged,
				"only what is whole is shown; copy or record the file again");
		report_add_note(draft, reader->first_damage);
		reader->damaged = 0;
	}
	return report_finish(draft, report, error);
}

static int read_json(void *context, struct ktally_report **report, struct ktally_error *error)
{
	struct reader *reader = context;
	int err = 0;

	while (!*report && !err && !(err = read_ahead(reader, error)) && reader->next) {
		json_object *object = reader->next;

		reader->next = NULL;
		err = is_record(object) ? take_record(reader, object, error)
					: take_report(reader, object, report, error);
		json_object_put(object);
	}
	end_batch(reader);
	if (err || (*report && !(*report)->final))
		return err;
	if (!reader->anything_whole)
		return fail_foreign(reader, error);
	if (!*report && !reader->run_open && !reader->damaged)
		return 0;
	/* No other report may follow to tell of damage after this one. */
	if (*report)
		err = read_ahead(reader, error);
	else
		*report = close_run(reader);
	if (!err)
		return admit_damage(reader, report, error);
	ktally_report_free(*report);
	*report = NULL;
	return err;
}

static uint32_t json_contents(void *context)
{
	struct reader *reader = context;
	json_object *first = reader->next;

	if (!first)
		return 0;
	if (is_record(first))
		return KTALLY_WRITE_RECORDS |
		       (member_get(member_get(first, "key"), "event") ? KTALLY_WRITE_STACKS : 0);

	bool has_records = !json_object_get_boolean(member_get(first, "final")) &&
			   objects_ahead(&reader->objects, "\"time_ns\":");

	return (has_records ? KTALLY_WRITE_RECORDS : 0) |
	       (member_get(first, "stacks") ? KTALLY_WRITE_STACKS : 0);
}

static void close_json(void *context)
{
	struct reader *reader = context;

	objects_close(&reader->objects);
	json_object_put(reader->next);
	saved_records_free(&reader->records);
	ktally_report_free(reader->shape);
	free(reader);
}

static int check_options(const struct ktally_file_options *options, struct ktally_error *error)
{
	const char *option = options->by			     ? "--by"
			     : options->symbols			     ? "--symbols"
			     : options->root			     ? "--root"
			     : options->max_rows		     ? "--max-rows"
			     : options->flags & KTALLY_FILE_BRANCHES ? "--branches"
			     : options->flags & KTALLY_FILE_SPE	     ? "--spe"
								     : NULL;

	if (!option)
		return 0;
	return fail(error, EINVAL,
		    "%s is for perf.data: in a saved JSON report the rows are already summed and "
		    "named; leave it out, or give it when measuring",
		    option);
}

static int open_json(const struct input *input, const struct ktally_file_options *options,
		     void **context, struct ktally_error *error)
{
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return fail_memory(error);
	reader->sink = options->sink;
	reader->sink_context = options->sink_context;

	int err = objects_open(&reader->objects, input, error) ?: read_ahead(reader, error);

	if (!err)
		err = reader->next ? check_options(options, error) : fail_foreign(reader, error);
	if (err)
		close_json(reader);
	else
		*context = reader;
	return err;
}

const struct file_format saved_json_format = {open_json, read_json, close_json, json_contents};
