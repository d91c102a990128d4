// SPDX-License-Identifier: BSD-2-Clause
/* A meter's rows: finding them, their limit, and how they go. */
#include <stdlib.h>
#include <string.h>

#include "serve/series_store.h"
#include "values.h"

#define FIRST_CAPACITY 64

static uint64_t hash_of(const struct buffer *labels)
{
	uint64_t hash = hash_bytes(0, labels->bytes, labels->length);

	return hash ^ hash >> 32;
}

static struct series_row **chain_of(const struct series_table *table, uint64_t hash)
{
	return &table->chains[hash & (table->capacity - 1)];
}

static void link_row(struct series_table *table, struct series_row *row)
{
	row->next = *chain_of(table, row->hash);
	*chain_of(table, row->hash) = row;
}

struct series_row *table_find(const struct series_table *table, const struct buffer *labels)
{
	struct series_row *row = table->capacity ? *chain_of(table, hash_of(labels)) : NULL;

	while (row && !labels_equal(labels, row->labels, row->labels_size))
		row = row->next;
	return row;
}

static bool grow(struct series_table *table)
{
	size_t capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
	struct series_row **rows = reallocarray(table->rows, capacity, sizeof(void *)), **chains;

	if (!rows)
		return false;
	table->rows = rows;
	chains = calloc(capacity, sizeof(void *));
	if (!chains)
		return false;
	free(table->chains);
	table->chains = chains;
	table->capacity = capacity;
	for (size_t i = 0; i < table->row_count; i++)
		if (rows[i])
			link_row(table, rows[i]);
	return true;
}

static struct series_row *create_row(const char *labels, size_t size)
{
	struct series_row *row = calloc(1, sizeof(*row) + size);

	if (row && size) {
		memcpy(row->labels, labels, size);
		row->labels_size = (uint32_t)size;
	}
	return row;
}

static void free_row(const struct series_table *table, struct series_row *row)
{
	if (!row)
		return;
	for (size_t i = 0; i < row->cell_count; i++)
		cell_clear(&row->cells[i], table->measures[i].form);
	free(row->cells);
	free(row);
}

struct series_row *table_insert(struct series_table *table, const struct buffer *labels)
{
	struct series_row *row;

	if (table->row_count == table->capacity && !grow(table))
		return NULL;
	row = create_row(labels->bytes, labels->length);
	if (!row)
		return NULL;
	row->hash = hash_of(labels);
	row->born_pages = table->series->pages;
	link_row(table, row);
	table->rows[table->row_count++] = row;
	return row;
}

struct series_row *table_overflow(struct series_table *table)
{
	static const char labels[] = ",overflow=\"true\"";

	if (!table->overflow)
		table->overflow = create_row(labels, strlen(labels));
	return table->overflow;
}

static void hide(struct series_table *table, struct series_row *row)
{
	table->lines -= row->lines;
	row->life = LIFE_HIDDEN;
	row->evicted = false;
	row->changed = series_now(table->series);
}

static void remove_row(struct series_table *table, size_t index)
{
	struct series_row *row = table->rows[index], **link = chain_of(table, row->hash);

	while (*link != row)
		link = &(*link)->next;
	*link = row->next;
	table->rows[index] = NULL;
	free_row(table, row);
}

static void fold(struct series_table *table, size_t index)
{
	struct series_row *row = table->rows[index];

	for (size_t i = 0; i < row->cell_count; i++) {
		enum form form = table->measures[i].form;
		struct series_cell *sum = row->cells[i].used && form != FORM_GAUGE
						  ? cell_obtain(table, table_overflow(table), i)
						  : NULL;

		if (sum)
			cell_merge(sum, &row->cells[i], form);
	}
	table->lost++;
	table->lines -= row->lines;
	remove_row(table, index);
}

static bool has_room(const struct series_table *table, uint64_t lines)
{
	return table->lines + lines <= table->limit;
}

/* A row that was on a page cannot be folded: the scraper would count it twice. */
bool table_make_room(struct series_table *table, uint64_t lines)
{
	while (!has_room(table, lines) && table->next_to_hide < table->row_count) {
		struct series_row *row = table->rows[table->next_to_hide++];

		if (row && row->life == LIFE_ENDED &&
		    series_was_scraped(table->series, row->changed))
			hide(table, row);
	}
	while (!has_room(table, lines) && table->next_to_fold < table->row_count) {
		const struct series_row *row = table->rows[table->next_to_fold++];

		if (row && row->life == LIFE_ENDED && row->born_pages == table->series->pages)
			fold(table, table->next_to_fold - 1);
	}
	return has_room(table, lines);
}

/* The oldest rows that are alive keep their places. */
void table_set_limit(struct series_table *table, uint64_t limit)
{
	uint64_t lines = 0;

	table->limit = limit;
	for (size_t i = 0; i < table->row_count; i++) {
		struct series_row *row = table->rows[i];

		row->evicted = false;
		if (row->life == LIFE_ON && lines + row->lines <= limit)
			lines += row->lines;
		else if (row->life == LIFE_ON)
			row->life = LIFE_ENDED;
	}
	for (size_t i = 0; i < table->row_count && table->lines > limit; i++)
		table->rows[i]->evicted = table->rows[i]->life == LIFE_ENDED;
}

static void age_row(struct series_table *table, size_t index, bool scraped)
{
	const struct series *series = table->series;
	struct series_row *row = table->rows[index];

	if (row->life == LIFE_ON && row->doubted_until_ns &&
	    series->now_ns >= row->doubted_until_ns)
		row->life = LIFE_ENDED;
	if (!scraped || !series_was_scraped(series, row->changed))
		return;
	series_note_scrape(series, &row->changed);
	if (row->life == LIFE_HIDDEN)
		remove_row(table, index);
	else if (row->life == LIFE_ENDED &&
		 (series_may_go(series, row->changed) || (table->on && row->evicted)))
		hide(table, row);
}

void table_sweep(struct series_table *table, bool scraped)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->row_count; i++) {
		if (table->rows[i])
			age_row(table, i, scraped);
		if (table->rows[i])
			table->rows[kept++] = table->rows[i];
	}
	table->row_count = kept;
	table->next_to_hide = 0;
	table->next_to_fold = 0;
}

void table_destroy(struct series_table *table)
{
	for (size_t i = 0; i < table->row_count; i++)
		free_row(table, table->rows[i]);
	free_row(table, table->overflow);
	for (size_t i = 0; i < table->measure_count; i++)
		free(table->measures[i].labels);
	free(table->measures);
	free(table->rows);
	free(table->chains);
}
