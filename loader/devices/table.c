// SPDX-License-Identifier: BSD-2-Clause
#include "devices/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/dict.h"
#include "base/error.h"
#include "base/text.h"

#define PLACE_KEYS 10
#define MOST_REASONS 8

static const char *const key_names[PLACE_KEYS] = {"device", "socket",  "numa",	"cluster", "core",
						  "cpu",    "channel", "block", "bdf",	   "port"};

enum level_column {
	LEVEL_NOW,
	LEVEL_MIN,
	LEVEL_MEAN,
	LEVEL_MAX,
	MOST_COLUMNS,
};

/* The cells of one quantity in one row. */
struct fold {
	size_t cells;
	size_t nulls;
	double coverage;
	double sums[MOST_COLUMNS]; /* as the quantity's columns, but a ratio's two parts */
	size_t currents;	   /* the levels that have a latest value */
};

struct filling {
	struct ktally_report *report;
	unsigned int keys;
	enum ktally_span span;
	struct dict rows; /* from a place's keys to its row */
};

int place_keys_parse(unsigned int *keys, const char *by, struct ktally_error *error)
{
	char name[64];

	*keys = by ? 0 : (1U << PLACE_KEYS) - 1;
	while (text_next_item(&by, name, sizeof(name))) {
		struct nearest nearest = {.typed = name};
		size_t key = 0;

		while (key < PLACE_KEYS && strcasecmp(name, key_names[key]) != 0)
			nearest_offer(&nearest, key_names[key++]);
		if (key == PLACE_KEYS && name[0])
			return fail(
				error, EINVAL,
				"unknown key \"%s\"%s; devices belong to no task, and --by takes "
				"device, socket, numa, cluster, core, cpu, channel, block, bdf and "
				"port",
				name, nearest_hint(&nearest));
		*keys |= name[0] ? 1U << key : 0;
	}
	return 0;
}

static size_t column_count(const struct quantity *quantity)
{
	return quantity->kind == KIND_LEVEL ? MOST_COLUMNS : quantity->kind == KIND_AMOUNT ? 2 : 1;
}

static void add_columns(struct ktally_report *report, const struct quantity *quantity)
{
	static const char *const endings[MOST_COLUMNS] = {"", "_min", "_mean", "_max"};

	for (size_t i = 0; i < column_count(quantity); i++) {
		bool is_rate = quantity->kind == KIND_AMOUNT && i;

		report_add_column(
			report, (struct ktally_column){
					.name = is_rate ? quantity->rate_name
							: arena_format(&report->arena, "%s%s",
								       quantity->name, endings[i]),
					.unit = is_rate ? quantity->rate_unit : quantity->unit,
					.adds = quantity->kind == KIND_AMOUNT && !is_rate,
					.group = quantity->family,
				});
	}
}

void device_table_describe(const struct bank *bank, unsigned int keys, struct ktally_report *report)
{
	for (size_t key = 0; key < PLACE_KEYS; key++)
		if (keys >> key & 1)
			report_add_key(report, key_names[key], true);
	for (size_t i = 0; i < bank->shelf_count; i++)
		if (shelf_is_shown(bank, bank->shelves[i]))
			add_columns(report, bank->shelves[i]->quantity);
	for (size_t i = 0; i < bank->note_count; i++)
		report_add_note(report, bank->notes[i]);
}

static struct ktally_value id_value(int id)
{
	return id < 0 ? value_text(NULL) : value_integer(id);
}

/* Returns how many keys are in use. The texts are borrowed. */
static size_t place_values(const struct place *place, unsigned int keys,
			   struct ktally_value values[PLACE_KEYS])
{
	const struct ktally_value all[PLACE_KEYS] = {
		value_text(place->device), id_value(place->socket),  id_value(place->numa),
		id_value(place->cluster),  id_value(place->core),    id_value(place->cpu),
		id_value(place->channel),  value_text(place->block), value_text(place->bdf),
		value_text(place->port),
	};
	size_t count = 0;

	for (size_t key = 0; key < PLACE_KEYS; key++)
		if (keys >> key & 1)
			values[count++] = all[key];
	return count;
}

static struct report_row *row_at(struct filling *filling, const struct place *place)
{
	struct ktally_value values[PLACE_KEYS];
	size_t count = place_values(place, filling->keys, values), size = 0;
	char name[PLACE_KEYS * 256];
	struct report_row **row;

	for (size_t i = 0; i < count; i++)
		size += 1 +
			(size_t)(values[i].type == KTALLY_INTEGER
					 ? sprintf(name + size, "%d", (int)values[i].integer)
					 : sprintf(name + size, "%.255s", values[i].text ?: ""));
	row = dict_obtain(&filling->rows, name, size, NULL);
	if (!row || *row)
		return row ? *row : NULL;
	*row = report_add_row(filling->report, KTALLY_ROW_PLAIN);
	for (size_t i = 0; *row && i < count; i++)
		(*row)->keys[i] = values[i].type == KTALLY_TEXT
					  ? report_text(filling->report, values[i].text)
					  : values[i];
	return *row;
}

static bool is_whole(const struct quantity *quantity)
{
	return !strcmp(quantity->unit, "bytes") || !strcmp(quantity->unit, "count");
}

/* Whole amounts are rounded from the start, so that their intervals add up exactly. */
static double amount_in(const struct cell *cell, enum ktally_span span)
{
	double before = span == KTALLY_INTERVAL ? cell->amount_at_interval : 0;

	return is_whole(cell->shelf->quantity) ? round(cell->amount) - round(before)
					       : cell->amount - before;
}

static void fold_level(struct fold *fold, const struct cell *cell, const struct span_sums *sums)
{
	/* A slow sensor may not have been read in a short interval. */
	const double values[MOST_COLUMNS] = {
		cell->level,
		sums->samples ? sums->lowest : cell->level,
		sums->samples ? sums->numerator / sums->denominator : cell->level,
		sums->samples ? sums->highest : cell->level,
	};
	bool highest = cell->shelf->quantity->fold == FOLD_HIGHEST;

	for (size_t i = 0; i < MOST_COLUMNS; i++) {
		double *sum = &fold->sums[i];

		if (i == LEVEL_NOW && isnan(values[i]))
			continue;
		if (i == LEVEL_NOW ? !fold->currents++ : fold->cells - fold->nulls == 1)
			*sum = values[i];
		else if (highest || i == LEVEL_MAX)
			*sum = fmax(*sum, values[i]);
		else
			*sum = i == LEVEL_MIN ? fmin(*sum, values[i]) : *sum + values[i];
	}
}

static void fold_cell(struct fold *fold, const struct cell *cell, enum ktally_span span)
{
	const struct span_sums *sums = &cell->spans[span];
	double coverage = sums->weight > 0 ? sums->coverage / sums->weight : 1;

	fold->cells++;
	if (cell_is_null(cell, span)) {
		fold->nulls++;
		return;
	}
	if (sums->failures)
		coverage *= (double)sums->samples / (double)(sums->samples + sums->failures);
	fold->coverage += coverage;
	if (cell->shelf->quantity->kind == KIND_LEVEL) {
		fold_level(fold, cell, sums);
	} else if (cell->shelf->quantity->kind == KIND_RATIO) {
		fold->sums[0] += sums->numerator;
		fold->sums[1] += sums->denominator;
	} else {
		fold->sums[0] += amount_in(cell, span);
		fold->sums[1] += sums->denominator > 0 ? sums->numerator / sums->denominator : NAN;
	}
}

/* NaN is null. A sum that lacks a part would be too low, but a mean of the rest is a mean. */
static void finish_fold(struct fold *fold, const struct quantity *quantity)
{
	size_t measured = fold->cells - fold->nulls;
	bool has_no_fold = quantity->kind == KIND_LEVEL && quantity->fold == FOLD_NONE;

	if (!measured || (quantity->kind == KIND_AMOUNT && fold->nulls) ||
	    (has_no_fold && fold->cells > 1)) {
		for (size_t i = 0; i < MOST_COLUMNS; i++)
			fold->sums[i] = NAN;
	} else if (quantity->kind == KIND_RATIO) {
		fold->sums[0] = fold->sums[1] > 0 ? fold->sums[0] / fold->sums[1] : NAN;
	} else if (quantity->kind == KIND_LEVEL) {
		if (!fold->currents)
			fold->sums[LEVEL_NOW] = NAN;
		if (quantity->fold == FOLD_MEAN) {
			fold->sums[LEVEL_NOW] /= (double)(fold->currents ?: 1);
			fold->sums[LEVEL_MEAN] /= (double)measured;
		}
	}
}

static void show_fold(struct ktally_report *report, struct report_row *row, size_t column,
		      const struct quantity *quantity, struct fold *fold)
{
	finish_fold(fold, quantity);
	for (size_t i = 0; i < column_count(quantity); i++) {
		double value = fold->sums[i];
		bool whole = quantity->kind == KIND_AMOUNT && !i && is_whole(quantity);

		if (!isfinite(value) || (whole && fabs(value) >= 0x1p63))
			continue;
		row->values[column + i] = whole ? value_integer((int64_t)value) : value_real(value);
		if (fold->coverage / (double)fold->cells < 1 - 1e-9)
			report_set_coverage(report, row, column + i,
					    fold->coverage / (double)fold->cells);
	}
}

static void fill_shelf(struct filling *filling, const struct shelf *shelf, size_t column)
{
	struct ktally_report *report = filling->report;
	struct dict folds = {.value_size = sizeof(struct fold)};
	struct fold total = {0};

	for (size_t i = 0; i < shelf->cell_count && !report->arena.failed; i++) {
		struct report_row *row = row_at(filling, &shelf->cells[i]->place);
		struct fold *fold = row ? dict_obtain(&folds, &row, sizeof(void *), NULL) : NULL;

		report->arena.failed |= !fold;
		if (fold)
			fold_cell(fold, shelf->cells[i], filling->span);
		fold_cell(&total, shelf->cells[i], filling->span);
	}
	for (struct fold *fold = dict_first(&folds); fold; fold = dict_next(fold))
		show_fold(report, *(struct report_row *const *)dict_key(&folds, fold, NULL), column,
			  shelf->quantity, fold);
	show_fold(report, report->total, column, shelf->quantity, &total);
	dict_clear(&folds);
}

static bool has_note(const struct ktally_report *report, const char *note)
{
	for (size_t i = 0; i < report->note_count; i++)
		if (report->notes[i] && !strcmp(report->notes[i], note))
			return true;
	return false;
}

/* For a quantity that has values elsewhere, and so is not unmeasured as a whole. */
static void explain_gaps(struct ktally_report *report, const struct shelf *shelf,
			 enum ktally_span span, size_t most_notes)
{
	for (size_t i = 0; i < shelf->cell_count; i++) {
		const struct cell *cell = shelf->cells[i];
		uint64_t missing = cell->spans[span].failures ?: cell_is_null(cell, span);

		report_add_loss(report, "readings", missing,
				"values that lack all of theirs are null, and the others have a "
				"coverage and may be low; the notes say why");
		if (missing && report->note_count < most_notes && !has_note(report, cell->reason))
			report_add_note(report, cell->reason);
	}
}

void device_table_fill(const struct bank *bank, unsigned int keys, enum ktally_span span,
		       struct ktally_report *report)
{
	struct filling filling = {report, keys, span, {.value_size = sizeof(struct report_row *)}};
	size_t column = 0, most_notes = report->note_count + MOST_REASONS;

	if (!report_add_row(report, KTALLY_ROW_TOTAL))
		return;
	for (size_t i = 0; i < bank->shelf_count; i++) {
		const struct shelf *shelf = bank->shelves[i];
		const char *unmeasured = shelf_unmeasured(shelf, span);

		if (!shelf_is_shown(bank, shelf))
			continue;
		fill_shelf(&filling, shelf, column);
		if (!unmeasured)
			explain_gaps(report, shelf, span, most_notes);
		for (size_t j = 0; j < column_count(shelf->quantity); j++)
			report->columns[column++].unmeasured =
				arena_copy(&report->arena, unmeasured);
	}
	dict_clear(&filling.rows);
}
