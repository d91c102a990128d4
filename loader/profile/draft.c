// SPDX-License-Identifier: BSD-2-Clause
/* From the cells of the ledger's rows to a report's stacks, and to the sums of its rows. */
#include "profile/draft.h"

#include <stdlib.h>
#include <string.h>

struct line_key {
	const struct draft_group *group;
	const void *code;
	const void *from_code;
	uint64_t details[2];
};

/* One cell on its way into the report. */
struct shown_cell {
	const struct cell_key *key;
	const struct draft_group *group;
	uint64_t sums[SUM_COUNT];
	uint64_t details[2];
};

void draft_free(struct folder *folder)
{
	struct draft *draft = folder->draft;

	if (!draft)
		return;
	dict_clear(&draft->groups);
	dict_clear(&draft->lines);
	dict_clear(&draft->codes);
	dict_clear(&draft->divided);
	dict_clear(&draft->events);
	free(draft->scratch.bytes);
	free(draft);
	folder->draft = NULL;
}

static const void *obtain_code(struct draft *draft, const char *const texts[3], uint64_t address,
			       uint64_t line)
{
	const uint64_t numbers[] = {address, line};
	struct packed_labels *key = &draft->scratch;

	key->size = 0;
	if (!labels_append(key, numbers, sizeof(numbers)) || !key_append_text(key, texts[0]) ||
	    !key_append_text(key, texts[1]) || !key_append_text(key, texts[2]))
		return NULL;
	return dict_obtain(&draft->codes, key->bytes, key->size, NULL);
}

/* Copies it into the report, and finds which rows it belongs to. */
static bool show_frame(struct folder *folder, struct stored_frame *stored)
{
	const struct ktally_frame *frame = &stored->frame;
	bool by_line = folder->options.by_line;
	const char *const texts[] = {frame->function, frame->binary, by_line ? frame->file : NULL};

	if (stored->report == folder->report_serial)
		return true;
	stored->copy = report_copy_frame(folder->draft->report, frame);
	stored->code =
		obtain_code(folder->draft, texts, frame->function_start, by_line ? frame->line : 0);
	if (!stored->copy || !stored->code)
		return false;
	stored->report = folder->report_serial;
	return true;
}

static const struct ktally_frame **show_frames(struct folder *folder,
					       const struct kept_stack *stack)
{
	const struct ktally_frame **frames =
		arena_alloc(&folder->draft->report->arena, stack->frame_count * sizeof(void *));
	size_t count = 0;

	for (size_t i = 0; frames && i < stack->depth; i++) {
		for (size_t j = 0; j < stack->places[i]->count; j++) {
			struct stored_frame *frame = stack->places[i]->frames[j];

			if (!show_frame(folder, frame))
				return NULL;
			frames[count++] = frame->copy;
		}
	}
	return frames;
}

static struct draft_event *obtain_event(struct folder *folder, uint32_t index)
{
	struct draft *draft = folder->draft;
	struct arena *arena = &draft->report->arena;
	const struct view *view = folder->view;
	struct draft_event *event = dict_obtain(&draft->events, &index, sizeof(index), NULL);

	if (!event || event->measure)
		return event;
	event->measure = arena_alloc(arena, sizeof(*event->measure));
	if (!event->measure)
		return NULL;
	*event->measure = (struct ktally_column){
		.name = view->measure ?: arena_copy(arena, folder_event_name(folder, index)),
		.unit = view->columns[view->main_column].unit ?: folder_event_unit(folder, index),
		.adds = true,
	};
	return event;
}

static bool add_stack(struct ktally_report *report, struct ktally_stack stack, const char *state,
		      uint64_t weight)
{
	struct ktally_stack *added = report_add_stack(report);

	if (!added)
		return false;
	*added = stack;
	added->state = state;
	added->weight = (int64_t)weight;
	return true;
}

static bool show_stack(struct folder *folder, const struct shown_cell *cell)
{
	const struct draft_event *event = obtain_event(folder, cell->key->event);
	struct ktally_report *report = folder->draft->report;
	const struct kept_stack *kept = cell->key->stack;
	const uint64_t *sums = cell->sums;
	struct ktally_stack stack = {
		.keys = cell->group->keys,
		.frames = kept ? show_frames(folder, kept) : NULL,
		.depth = kept ? kept->frame_count : 0,
		.measure = event ? event->measure : NULL,
		.samples = (int64_t)sums[SUM_SAMPLES],
		.cut = kept && kept->cut,
	};

	if (!event || (kept && !stack.frames))
		return false;
	if (!cell->key->asleep)
		return add_stack(report, stack,
				 folder->options.view == VIEW_WALL ? "running" : NULL,
				 sums[SUM_WEIGHT]);
	if (sums[SUM_BLOCKED] || !sums[SUM_WAITING]) {
		if (!add_stack(report, stack, "blocked", sums[SUM_BLOCKED]))
			return false;
		stack.samples = 0; /* a sleep is counted once */
	}
	return !sums[SUM_WAITING] || add_stack(report, stack, "waiting", sums[SUM_WAITING]);
}

/* Also counts the cell among what the line's code has called, unless it already is. */
static struct draft_line *reach_line(struct draft *draft, const struct shown_cell *cell,
				     const struct stored_frame *frame,
				     const struct stored_frame *from)
{
	const struct line_key key = {
		cell->group,
		frame ? frame->code : NULL,
		from ? from->code : NULL,
		{cell->details[0], cell->details[1]},
	};
	struct draft_line *line = dict_obtain(&draft->lines, &key, sizeof(key), NULL);

	if (!line || line->last_cell == cell->key)
		return line;
	line->last_cell = cell->key;
	sums_add(line->sums.with_callees, cell->sums, ARRAY_SIZE(line->sums.with_callees));
	line->group = cell->group;
	if (frame && (!line->subject.frame || !line->subject.frame->file))
		line->subject = (struct view_subject){
			.frame = frame->copy,
			.from_frame = from ? from->copy : NULL,
			.cell = *cell->key,
		};
	return line;
}

/* Every sleep ends in the scheduler, so it is charged to the program's own code. */
static const struct stored_frame *self_frame(const struct cell_key *key)
{
	for (size_t i = 0; key->asleep && i < key->stack->depth; i++)
		if (!key->stack->places[i]->frames[0]->frame.kernel)
			return key->stack->places[i]->frames[0];
	return key->stack->places[0]->frames[0];
}

/* Data sources of different numbers may have the same name, and then share a row. */
static bool find_details(struct folder *folder, struct shown_cell *cell)
{
	const struct cell_key *key = cell->key;
	struct ktally_value source = value_text(NULL);
	const char *texts[3] = {0};

	if (folder->options.view != VIEW_SPE) {
		cell->details[0] = key->from;
		cell->details[1] = key->to;
		return true;
	}
	if (key->has_source)
		source = view_spe_source(folder, key->source);
	texts[0] = key->operation;
	texts[1] = source.type == KTALLY_TEXT ? source.text : NULL;
	cell->details[0] = (uintptr_t)obtain_code(folder->draft, texts, texts[1] ? 0 : key->source,
						  source.type);
	return cell->details[0];
}

/* Returns the line in which the cell's samples ended. */
static struct draft_line *reach_lines(struct folder *folder, struct shown_cell *cell)
{
	const struct kept_stack *stack = cell->key->stack;
	struct draft *draft = folder->draft;

	if (!stack || cell->group->row->view.kind != KTALLY_ROW_PLAIN)
		return reach_line(draft, cell, NULL, NULL);
	if (!find_details(folder, cell))
		return NULL;
	if (folder->options.view == VIEW_BRANCHES)
		return reach_line(draft, cell, stack->places[0]->frames[0],
				  stack->places[stack->depth - 1]->frames[0]);
	for (size_t i = 0; i < stack->depth; i++)
		for (size_t j = 0; j < stack->places[i]->count; j++)
			if (!reach_line(draft, cell, stack->places[i]->frames[j], NULL))
				return NULL;
	return reach_line(draft, cell, self_frame(cell->key), NULL);
}

static struct draft_group *obtain_group(struct draft *draft, const struct report_row *row,
					uint32_t event)
{
	const uint64_t key[] = {(uintptr_t)row, draft->by_event ? event : 0};
	struct draft_group *group = dict_obtain(&draft->groups, key, sizeof(key), NULL);

	if (!group || group->keys)
		return group;
	group->row = row;
	group->event = (uint32_t)key[1];
	group->keys =
		arena_alloc(&draft->report->arena, draft->report->key_count * sizeof(*group->keys));
	return group->keys && dict_obtain(&draft->divided, key, sizeof(key[0]), NULL) ? group
										      : NULL;
}

static bool add_to_total(struct folder *folder, const struct shown_cell *cell)
{
	struct draft *draft = folder->draft;
	struct draft_event *event = obtain_event(folder, cell->key->event);

	if (!event)
		return false;
	sums_add(event->total, cell->sums, SUM_COUNT);
	sums_add(draft->total.self, cell->sums, SUM_COUNT);
	sums_add(draft->total.with_callees, cell->sums, ARRAY_SIZE(draft->total.with_callees));
	if (cell->key->stack && cell->key->stack->cut)
		draft->cut_samples = sum_add(draft->cut_samples, cell->sums[SUM_SAMPLES]);
	return true;
}

static bool show_cell(struct folder *folder, const struct report_row *row, struct shown_cell *cell)
{
	struct draft_line *line;

	if (row->view.kind == KTALLY_ROW_TOTAL)
		return add_to_total(folder, cell);
	cell->group = obtain_group(folder->draft, row, cell->key->event);
	if (!cell->group || (row->view.kind != KTALLY_ROW_IDLE && !show_stack(folder, cell)))
		return false;
	line = reach_lines(folder, cell);
	if (line)
		sums_add(line->sums.self, cell->sums, folder->view->width);
	return line;
}

void draft_show(void *context, struct ktally_report *report, struct report_row *row,
		const void *sums, enum ktally_span span)
{
	const struct dict *table = &((const struct cells *)sums)->table;
	struct folder *folder = context;
	size_t width = folder->view->width;

	draft_set_zeros(folder, row);
	for (const uint64_t *open = dict_first(table); open && !report->arena.failed;
	     open = dict_next(open)) {
		struct shown_cell cell = {.key = dict_key(table, open, NULL)};

		sums_add(cell.sums, open, width);
		if (span == KTALLY_TOTAL)
			sums_add(cell.sums, open + width, width);
		if ((cell.sums[SUM_SAMPLES] || cell.sums[SUM_WEIGHT]) &&
		    !show_cell(folder, row, &cell))
			report->arena.failed = true;
	}
}
