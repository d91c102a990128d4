// SPDX-License-Identifier: BSD-2-Clause
/* What `ktally list devices` shows. */
#include <stdlib.h>
#include <string.h>

#include "base/dict.h"
#include "devices/table.h"

#define MOST_SOURCES 4

typedef const char *cell_word(const struct cell *cell);

static const char *source_of(const struct cell *cell)
{
	return cell->source;
}

static const char *address_of(const struct cell *cell)
{
	return cell->place.bdf ?: cell->place.port;
}

/* Each once, and null if there is none. */
static struct ktally_value join(struct ktally_report *report, const struct shelf *shelf,
				cell_word *word_of, size_t most)
{
	struct dict seen = {.value_size = 1};
	struct ktally_value value;
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	for (size_t i = 0; stream && i < shelf->cell_count; i++) {
		const char *word = word_of(shelf->cells[i]);
		bool added = false;

		if (word && !dict_obtain(&seen, word, strlen(word), &added))
			report->arena.failed = true;
		if (added && seen.count <= most)
			fprintf(stream, "%s%s", seen.count > 1 ? ", " : "", word);
	}
	if (stream && seen.count > most)
		fprintf(stream, " and %zu more", seen.count - most);
	report->arena.failed |= !stream || fclose(stream);
	value = report_text(report, size ? text : NULL);
	dict_clear(&seen);
	free(text);
	return value;
}

static void list_shelf(struct ktally_report *report, const struct shelf *shelf)
{
	const char *unmeasured = shelf_unmeasured(shelf, KTALLY_TOTAL);
	struct report_row *row = report_add_row(report, KTALLY_ROW_PLAIN);
	const struct quantity *quantity = shelf->quantity;
	bool is_absent = !shelf->cell_count && !shelf->refusal;

	if (!row)
		return;
	row->keys[0] = report_text(report, quantity->name);
	row->values[0] = report_text(report, quantity->family);
	row->values[1] = report_text(report, quantity->unit);
	row->values[2] = value_text(unmeasured ? "no" : "yes");
	row->values[3] = report_text(report, quantity->summary);
	row->values[4] = join(report, shelf, source_of, MOST_SOURCES);
	row->values[5] = join(report, shelf, address_of, SIZE_MAX);
	row->values[6] = report_text(report, is_absent ? "no such device" : unmeasured);
}

void device_table_list(const struct bank *bank, struct ktally_report *report)
{
	static const char *const columns[] = {"family", "unit",	     "available", "description",
					      "source", "addresses", "reason"};

	report_add_key(report, "metric", false);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		report_add_column(report, (struct ktally_column){.name = columns[i]});
	for (size_t i = 0; i < bank->shelf_count; i++)
		if (bank->shelves[i]->demand != DEMAND_NONE)
			list_shelf(report, bank->shelves[i]);
	for (size_t i = 0; i < bank->note_count; i++)
		report_add_note(report, bank->notes[i]);
}
