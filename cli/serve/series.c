// SPDX-License-Identifier: BSD-2-Clause
/* Adds intervals to the series, and follows reloads and scrapes. */
#include <stdlib.h>

#include "serve/series_store.h"

/* A new meter cannot tell an idle row from one that ended just before it began. */
#define DOUBT_NS (3600LL * BILLION)

struct adding {
	struct series_table *table;
	struct label_keys keys;
	struct buffer labels;
	bool sets_gauges;
};

struct series *series_create(void)
{
	struct series *series = calloc(1, sizeof(*series));

	if (!series)
		return NULL;
	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		series->tables[kind] = (struct series_table){.series = series, .kind = kind};
	series_configure(series, &(struct series_settings){.limit = SERIES_DEFAULT_LIMIT,
							   .linger_ns = SERIES_DEFAULT_LINGER_NS,
							   .on[SERVED_COUNT] = true});
	return series;
}

void series_destroy(struct series *series)
{
	for (size_t kind = 0; series && kind < SERVED_KINDS; kind++) {
		table_destroy(&series->tables[kind]);
		facts_free(&series->tables[kind]);
	}
	free(series);
}

void series_configure(struct series *series, const struct series_settings *settings)
{
	uint64_t meters = 0;

	for (size_t kind = 0; kind < SERVED_KINDS; kind++)
		meters += settings->on[kind];
	series->linger_ns = settings->linger_ns;
	for (size_t kind = 0; kind < SERVED_KINDS; kind++) {
		struct series_table *table = &series->tables[kind];

		table->on = settings->on[kind];
		table_set_limit(table, table->on ? settings->limit / (meters ?: 1) : 0);
		if (table->on) {
			facts_expect(table);
		} else {
			measures_end(table);
			facts_renew(table, NULL);
		}
	}
}

/*
 * Formulas cannot be summed, so gauges show one interval: the latest, unless it is the short rest
 * of a period that was mostly read, but never scraped.
 */
static bool start_round(struct series_table *table, const struct ktally_report *report)
{
	int64_t length_ns = ktally_report_end_ns(report) - ktally_report_start_ns(report);

	table->round_credit_ns -= length_ns;
	if (table->round_pages == table->series->pages && length_ns >= 0 &&
	    table->round_credit_ns > 0)
		return false;
	table->round++;
	table->round_pages = table->series->pages;
	table->round_credit_ns = length_ns / 2;
	return true;
}

static bool takes(const struct adding *adding, size_t index, const struct ktally_row *from)
{
	const struct series_measure *measure = &adding->table->measures[index];

	return (adding->sets_gauges || measure->form != FORM_GAUGE) && cell_takes(measure, from);
}

/* How many more lines the page needs. `row` may be NULL. */
static uint64_t lines_wanted(const struct adding *adding, const struct series_row *row,
			     const struct ktally_row *from)
{
	uint64_t lines = row && row->life == LIFE_HIDDEN ? row->lines : 0;

	for (size_t i = 0; i < adding->table->measure_count; i++)
		if (!cell_is_used(row, i) && takes(adding, i, from))
			lines += measure_lines(&adding->table->measures[i]);
	return lines;
}

static bool add_to_overflow(struct series_table *table, size_t index, const struct ktally_row *from)
{
	const struct series_measure *measure = &table->measures[index];
	struct series_cell *cell;

	if (measure->form == FORM_GAUGE)
		return true;
	cell = cell_obtain(table, table_overflow(table), index);
	if (cell)
		cell_add(cell, measure, from, table->round);
	return cell;
}

/* What `row` has no cell for, and may not get one for, goes to the overflow. */
static void add_values(struct adding *adding, struct series_row *row, const struct ktally_row *from,
		       bool may_grow)
{
	struct series_table *table = adding->table;
	bool lost = false;

	for (size_t i = 0; i < table->measure_count; i++) {
		const struct series_measure *measure = &table->measures[i];
		bool is_new = !cell_is_used(row, i);
		struct series_cell *cell;

		if (!takes(adding, i, from))
			continue;
		cell = may_grow || !is_new ? cell_obtain(table, row, i) : NULL;
		if (!cell) {
			/* The meter has counted its own "other" row as a loss. */
			lost |= !add_to_overflow(table, i, from) || from->kind != KTALLY_ROW_OTHER;
			continue;
		}
		cell_add(cell, measure, from, table->round);
		if (is_new) {
			row->lines += measure_lines(measure);
			table->lines += measure_lines(measure);
		}
	}
	table->lost += lost;
}

static void add_to_row(struct adding *adding, struct series_row *row, const struct ktally_row *from)
{
	struct series_table *table = adding->table;
	/* A restarted container has two rows with the same labels, of which one goes on. */
	bool goes_on = !from->ended || (row->interval == table->interval && row->life == LIFE_ON);
	uint64_t lines;

	if (row->life == LIFE_HIDDEN)
		table->lines += row->lines;
	row->life = LIFE_ON;
	row->interval = table->interval;
	row->changed = series_now(table->series);
	row->doubted_until_ns = 0;
	lines = lines_wanted(adding, row, from);
	add_values(adding, row, from, !lines || table_make_room(table, lines));
	if (!goes_on)
		row->life = LIFE_ENDED;
}

static struct series_row *find_row(struct adding *adding, const struct ktally_row *from)
{
	row_labels(&adding->labels, &adding->keys, from);
	return adding->labels.failed ? NULL : table_find(adding->table, &adding->labels);
}

/* False if the row is not on the page. */
static bool add_known(struct adding *adding, const struct ktally_row *from)
{
	struct series_row *row;

	if (from->kind != KTALLY_ROW_PLAIN) {
		if (from->kind == KTALLY_ROW_OTHER)
			add_values(adding, NULL, from, false);
		return true;
	}
	row = find_row(adding, from);
	if (!row || row->life == LIFE_HIDDEN)
		return false;
	if (row->evicted)
		add_values(adding, NULL, from, false);
	else
		add_to_row(adding, row, from);
	return true;
}

static void add_new(struct adding *adding, const struct ktally_row *from)
{
	struct series_row *row;
	uint64_t lines;

	/* An earlier row of this interval may have had the same labels. */
	if (add_known(adding, from))
		return;
	row = find_row(adding, from);
	lines = lines_wanted(adding, row, from);
	if (!lines || adding->labels.failed || !table_make_room(adding->table, lines))
		row = NULL;
	else if (!row)
		row = table_insert(adding->table, &adding->labels);
	if (row)
		add_to_row(adding, row, from);
	else
		add_values(adding, NULL, from, false);
}

/* Known rows go first, so that those which end make room, and those which return keep theirs. */
static void add_rows(struct adding *adding, const struct ktally_report *report)
{
	size_t count = ktally_report_row_count(report);
	bool *added = calloc(count + 1, sizeof(*added));

	for (size_t i = 0; added && i < count; i++)
		added[i] = add_known(adding, ktally_report_row(report, i));
	table_sweep(adding->table, false);
	for (size_t i = 0; i < count; i++)
		if (!added || !added[i])
			add_new(adding, ktally_report_row(report, i));
	table_sweep(adding->table, false);
	free(added);
}

void series_add(struct series *series, enum served kind, const struct ktally_report *interval,
		int64_t now_ns)
{
	struct series_table *table = &series->tables[kind];
	struct adding adding = {.table = table, .sets_gauges = start_round(table, interval)};

	series->now_ns = now_ns;
	table->interval++;
	measures_bind(table, interval);
	label_keys_find(&adding.keys, interval);
	add_rows(&adding, interval);
	free(adding.labels.bytes);
	facts_add_losses(table, interval);
	if (adding.sets_gauges && table->on)
		facts_renew(table, interval);
	if (!table->on)
		measures_end(table);
}

void series_replace_meter(struct series *series, enum served kind, bool same_rows, int64_t now_ns)
{
	struct series_table *table = &series->tables[kind];

	series->now_ns = now_ns;
	/* If the meter failed, no interval may come to renew its gauges. */
	table->round++;
	table->round_credit_ns = 0;
	facts_renew(table, NULL);
	for (size_t i = 0; i < table->row_count; i++) {
		struct series_row *row = table->rows[i];

		if (row->life != LIFE_ON)
			continue;
		if (!same_rows) {
			row->life = LIFE_ENDED;
			row->changed.ns = now_ns;
		} else if (!row->doubted_until_ns) {
			row->doubted_until_ns = now_ns + DOUBT_NS;
		}
	}
}

void series_scraped(struct series *series, int64_t now_ns)
{
	series->now_ns = now_ns;
	series->scraped_before = series->scraped_pages;
	series->scraped_pages = series->pages;
	for (size_t kind = 0; kind < SERVED_KINDS; kind++) {
		measures_retire(&series->tables[kind]);
		table_sweep(&series->tables[kind], true);
	}
}
