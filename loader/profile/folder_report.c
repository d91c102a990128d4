// SPDX-License-Identifier: BSD-2-Clause
/* The keys, columns, rows and notes of a profile's report. */
#include <stdlib.h>
#include <string.h>

#include "profile/draft.h"

#define CUT_SHARE_WORTH_A_NOTE 0.01

const char *folder_event_name(const struct folder *folder, size_t event)
{
	return event < folder->event_count ? folder->events[event]->name : "unknown";
}

static bool is_software(const struct folder_event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

const char *folder_event_unit(const struct folder *folder, size_t event)
{
	if (event < folder->event_count &&
	    (is_software(folder->events[event], PERF_COUNT_SW_CPU_CLOCK) ||
	     is_software(folder->events[event], PERF_COUNT_SW_TASK_CLOCK)))
		return "ns";
	return "count";
}

/* perf adds an event that only carries news of mappings. */
static bool is_sampled(const struct folder_event *event)
{
	return event->weight > 0 || !is_software(event, PERF_COUNT_SW_DUMMY);
}

static bool has_several_events(const struct folder *folder)
{
	size_t count = 0;

	for (size_t i = 0; i < folder->event_count; i++)
		count += is_sampled(folder->events[i]);
	return count > 1;
}

static const char *common_unit(const struct folder *folder)
{
	const char *unit = "count";

	for (size_t i = 0; i < folder->event_count; i++) {
		if (!is_sampled(folder->events[i]))
			continue;
		unit = folder_event_unit(folder, i);
		if (strcmp(unit, "ns") != 0)
			break;
	}
	return unit;
}

void draft_add_keys(void *context, struct ktally_report *report)
{
	struct folder *folder = context;

	draft_free(folder);
	folder->draft = malloc(sizeof(*folder->draft));
	if (!folder->draft) {
		report->arena.failed = true;
		return;
	}
	*folder->draft = (struct draft){
		.report = report,
		.by_event = folder->view->by_event && has_several_events(folder),
		.own_keys = report->key_count,
		.groups.value_size = sizeof(struct draft_group),
		.lines.value_size = sizeof(struct draft_line),
		.events.value_size = sizeof(struct draft_event),
	};
	folder->report_serial++;
	if (folder->draft->by_event)
		report_add_key(report, "event", false);
	folder->view->add_keys(folder, report);
}

void folder_describe(struct folder *folder, struct ktally_report *report)
{
	const struct view *view = folder->view;

	for (size_t i = 0; i < view->column_count; i++) {
		const struct view_column *column = &view->columns[i];
		bool is_wait = column->sum == SUM_BLOCKED || column->sum == SUM_WAITING;

		report_add_column(
			report,
			(struct ktally_column){
				.name = column->name,
				.unit = column->unit ?: common_unit(folder),
				.unmeasured = is_wait ? folder->options.waits_unmeasured : NULL,
				.adds = column->formula == FORMULA_SELF,
			});
	}
	report->main_column = view->main_column;
	report->has_stacks = true;
}

static struct ktally_value quotient(uint64_t part, uint64_t whole)
{
	return whole ? value_real((double)part / (double)whole) : value_text(NULL);
}

/* `whole` is what shares are of, or NULL. */
static struct ktally_value value_of(const struct view_column *column, const struct draft_sums *sums,
				    const uint64_t *whole)
{
	uint64_t self = sums->self[column->sum], among = sums->self[column->among];

	switch (column->formula) {
	case FORMULA_SELF_SHARE:
		return quotient(self, whole ? whole[column->sum] : 0);
	case FORMULA_WITH_CALLEES:
		return value_integer((int64_t)sums->with_callees[column->sum]);
	case FORMULA_SHARE_WITH_CALLEES:
		return quotient(sums->with_callees[column->sum], whole ? whole[column->sum] : 0);
	case FORMULA_MEAN:
		return quotient(self, among);
	case FORMULA_MAXIMUM:
		return among ? value_integer((int64_t)self) : value_text(NULL);
	default:
		return among || !sums->self[SUM_SAMPLES] ? value_integer((int64_t)self)
							 : value_text(NULL);
	}
}

static void set_values(const struct view *view, struct report_row *row,
		       const struct draft_sums *sums, const uint64_t *whole)
{
	for (size_t i = 0; i < view->column_count; i++)
		row->values[i] = value_of(&view->columns[i], sums, whole);
}

void draft_set_zeros(const struct folder *folder, struct report_row *row)
{
	static const uint64_t whole[SUM_COUNT] = {[SUM_SAMPLES] = 1, [SUM_WEIGHT] = 1};
	static const struct draft_sums zeros;

	set_values(folder->view, row, &zeros, whole);
}

static void name_groups(const struct folder *folder, struct draft *draft)
{
	for (struct draft_group *group = dict_first(&draft->groups); group;
	     group = dict_next(group)) {
		memcpy(group->keys, group->row->keys, draft->own_keys * sizeof(*group->keys));
		if (draft->by_event)
			group->keys[draft->own_keys] =
				report_text(draft->report, folder_event_name(folder, group->event));
	}
}

static const uint64_t *whole_of(const struct draft *draft, const struct draft_group *group)
{
	const struct draft_event *event;

	if (group->row->view.kind == KTALLY_ROW_IDLE)
		return NULL;
	if (!draft->by_event)
		return draft->total.self;
	event = dict_find(&draft->events, &group->event, sizeof(group->event));
	return event ? event->total : NULL;
}

static void add_line(const struct folder *folder, const struct draft_line *line)
{
	const struct draft *draft = folder->draft;
	struct ktally_report *report = draft->report;
	enum ktally_row_kind kind = line->group->row->view.kind;
	struct report_row *row = report_add_row(
		report, kind == KTALLY_ROW_PLAIN && !line->subject.frame ? KTALLY_ROW_OTHER : kind);

	if (!row)
		return;
	memcpy(row->keys, line->group->keys, report->key_count * sizeof(*row->keys));
	if (line->subject.frame)
		folder->view->set_keys(folder, report, &line->subject,
				       row->keys + draft->own_keys + draft->by_event);
	set_values(folder->view, row, &line->sums, whole_of(draft, line->group));
}

/* Leaves the rows of selectors that did nothing. */
static void drop_divided_rows(const struct draft *draft)
{
	struct ktally_report *report = draft->report;
	size_t kept = 0;

	for (size_t i = 0; i < report->row_count; i++) {
		const uint64_t key = (uintptr_t)report->rows[i];

		if (!dict_find(&draft->divided, &key, sizeof(key)) &&
		    report->rows[i]->view.kind == KTALLY_ROW_PLAIN)
			report->rows[kept++] = report->rows[i];
	}
	report->row_count = kept;
}

static void set_total(const struct view *view, const struct draft *draft)
{
	struct report_row *total = draft->report->total;

	set_values(view, total, &draft->total, draft->total.self);
	for (size_t i = 0; draft->by_event && i < view->column_count; i++)
		if (view->columns[i].sum == SUM_WEIGHT ||
		    view->columns[i].formula == FORMULA_SELF_SHARE)
			total->values[i] = value_text(NULL);
}

static void clear_unmeasured(const struct view *view, const struct draft *draft)
{
	struct ktally_report *report = draft->report;
	const uint64_t *total = draft->total.self;

	for (size_t i = 0; i < view->column_count; i++) {
		if (total[SUM_SAMPLES] && !total[view->columns[i].among])
			report->columns[i].unmeasured = view->columns[i].missing;
		if (!report->columns[i].unmeasured)
			continue;
		report->total->values[i] = value_text(NULL);
		for (size_t row = 0; row < report->row_count; row++)
			report->rows[row]->values[i] = value_text(NULL);
	}
}

static const char *commonest_cut(const struct folder *folder)
{
	static const char *const advice[CUT_CAUSES] = {
		[CUT_SHORT_COPY] = "record with a larger --stack-size",
		[CUT_TOO_DEEP] = "most are deeper than the 1,024 frames that are kept",
		[CUT_LONG_CHAIN] =
			"frame pointers end at 127 frames, so record with --unwind dwarf",
		[CUT_BROKEN_CHAIN] = "most pass through code without frame pointers, so record "
				     "with --unwind dwarf",
		[CUT_NO_TABLES] = "most end in code with neither unwind tables nor frame pointers, "
				  "so build it with -fasynchronous-unwind-tables",
		[CUT_UNREADABLE] = "for most, the process's stack or code could not be read",
	};
	size_t commonest = 0;

	for (size_t i = 1; i < CUT_CAUSES; i++)
		if (folder->cuts[i] > folder->cuts[commonest])
			commonest = i;
	return advice[commonest];
}

static void add_notes(const struct folder *folder, struct ktally_report *report)
{
	double samples = (double)folder->draft->total.self[SUM_SAMPLES];
	double cut = (double)folder->draft->cut_samples;

	if (cut > CUT_SHARE_WORTH_A_NOTE * samples)
		report_add_note(
			report,
			arena_format(&report->arena,
				     "%.0f%% of the samples have stacks whose outer frames "
				     "are missing, so their callers' totals are too low; %s",
				     100 * cut / samples, commonest_cut(folder)));
}

void folder_review(struct folder *folder, struct ktally_report *report)
{
	struct draft *draft = folder->draft;

	if (draft && report->total && !report->arena.failed) {
		name_groups(folder, draft);
		drop_divided_rows(draft);
		for (const struct draft_line *line = dict_first(&draft->lines); line;
		     line = dict_next(line))
			add_line(folder, line);
		set_total(folder->view, draft);
		clear_unmeasured(folder->view, draft);
		add_notes(folder, report);
		report->arena.failed |= ktally_report_sort(report, NULL, NULL) != 0;
	}
	draft_free(folder);
}
