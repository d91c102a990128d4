// SPDX-License-Identifier: BSD-2-Clause
#include "devices/bank.h"

#include <fnmatch.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

static struct bank *bank_of(const struct board *board)
{
	return (struct bank *)board;
}

static struct shelf *add_shelf(struct bank *bank, const struct quantity *quantity,
			       enum demand demand)
{
	struct shelf *shelf = arena_alloc(&bank->arena, sizeof(*shelf));
	struct shelf **place = shelf ? array_push(bank->shelves, bank->shelf_count) : NULL;

	if (!place)
		return NULL;
	*shelf = (struct shelf){.quantity = quantity, .demand = demand};
	return *place = shelf;
}

static enum demand demand_of(const struct quantity *quantity, const char *typed)
{
	const char *rate = quantity->rate_name ?: quantity->name;

	if (!strcasecmp(typed, quantity->name) || !strcasecmp(typed, rate))
		return DEMAND_NAME;
	if (!strcasecmp(typed, quantity->family) || !fnmatch(typed, quantity->name, FNM_CASEFOLD) ||
	    !fnmatch(typed, rate, FNM_CASEFOLD))
		return DEMAND_FAMILY;
	return !strcasecmp(typed, "power") && strcasestr(rate, typed) ? DEMAND_FAMILY : DEMAND_NONE;
}

static int ask_for(struct bank *bank, char *typed, struct ktally_error *error)
{
	struct nearest nearest = {.typed = typed};
	bool found = false;

	for (char *dash = typed; !strchr(typed, '[') && (dash = strchr(dash, '-'));)
		*dash = '_';
	for (size_t i = 0; i < QUANTITY_COUNT; i++) {
		enum demand demand = demand_of(&quantities[i], typed);

		found |= demand != DEMAND_NONE;
		if (bank->shelves[i]->demand < demand)
			bank->shelves[i]->demand = demand;
		nearest_offer(&nearest, quantities[i].name);
		nearest_offer(&nearest, quantities[i].family);
	}
	if (found)
		return 0;
	return fail(error, EINVAL, "unknown metric \"%s\"%s; %s", typed, nearest_hint(&nearest),
		    strchr(typed, '/') ? "an event goes after -e" : "see \"ktally list devices\"");
}

int bank_init(struct bank *bank, const char *metrics, bool has_events, struct ktally_error *error)
{
	char typed[NEAREST_MAX_LENGTH];
	int err = 0;

	if (metrics && !metrics[strspn(metrics, ", \t")])
		return fail(error, EINVAL,
			    "the metric's name is empty; leave it out to measure all there are");
	for (size_t i = 0; i < QUANTITY_COUNT; i++)
		if (!add_shelf(bank, &quantities[i],
			       metrics || has_events ? DEMAND_NONE : DEMAND_ANY))
			return fail_memory(error);
	while (!err && text_next_item(&metrics, typed, sizeof(typed)))
		err = typed[0] ? ask_for(bank, typed, error) : 0;
	return err;
}

void bank_free(struct bank *bank)
{
	for (size_t i = 0; i < bank->shelf_count; i++)
		free(bank->shelves[i]->cells);
	free(bank->shelves);
	free(bank->notes);
	topology_free(&bank->board.topology);
	arena_free(&bank->arena);
}

const char *shelf_unmeasured(const struct shelf *shelf, enum ktally_span span)
{
	for (size_t i = 0; i < shelf->cell_count; i++)
		if (!cell_is_null(shelf->cells[i], span))
			return NULL;
	if (shelf->cell_count)
		return shelf->cells[0]->reason;
	return shelf->refusal ?: "this machine has no device that ktally knows to measure it";
}

/* A family stands for those of its members that are here, unless none is. */
bool shelf_is_shown(const struct bank *bank, const struct shelf *shelf)
{
	if (shelf->cell_count || shelf->demand == DEMAND_NAME)
		return true;
	if (shelf->demand != DEMAND_FAMILY)
		return shelf->demand == DEMAND_ANY && shelf->refusal;
	for (size_t i = 0; !shelf->refusal && i < QUANTITY_COUNT; i++)
		if (bank->shelves[i]->cell_count &&
		    !strcmp(quantities[i].family, shelf->quantity->family))
			return false;
	return true;
}

bool board_wants(const struct board *board, enum quantity_id id)
{
	const struct shelf *shelf = bank_of(board)->shelves[id];

	return shelf->demand != DEMAND_NONE &&
	       (shelf->driver == bank_of(board)->opening || shelf_unmeasured(shelf, KTALLY_TOTAL));
}

static struct shelf *shelf_of(const struct bank *bank, const struct quantity *quantity)
{
	size_t i = 0;

	while (bank->shelves[i]->quantity != quantity)
		i++;
	return bank->shelves[i];
}

void board_refuse(struct board *board, const struct quantity *quantity, const char *format, ...)
{
	struct shelf *shelf = shelf_of(bank_of(board), quantity);
	char reason[REASON_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	shelf->refusal = shelf->refusal ?: arena_copy(&bank_of(board)->arena, reason);
}

void board_note(struct board *board, const char *format, ...)
{
	struct bank *bank = bank_of(board);
	char text[REASON_SIZE];
	va_list arguments;
	const char **note;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (size_t i = 0; i < bank->note_count; i++)
		if (!strcmp(bank->notes[i], text))
			return;
	note = array_push(bank->notes, bank->note_count);
	if (note)
		*note = arena_copy(&bank->arena, text) ?: "";
	bank->arena.failed |= !note;
}

const struct quantity *board_add_quantity(struct board *board, const char *name, const char *unit)
{
	struct bank *bank = bank_of(board);
	struct arena *arena = &bank->arena;
	struct quantity *quantity;

	for (size_t i = QUANTITY_COUNT; i < bank->shelf_count; i++)
		if (!strcmp(bank->shelves[i]->quantity->name, name))
			return bank->shelves[i]->quantity;
	quantity = arena_alloc(arena, sizeof(*quantity));
	if (!quantity)
		return NULL;
	*quantity = (struct quantity){
		.name = arena_copy(arena, name),
		.unit = arena_copy(arena, unit),
		.rate_name = arena_format(arena, "%s_rate", name),
		.rate_unit = arena_format(arena, "%s/s", strcmp(unit, "count") ? unit : "1"),
		.family = "events",
		.summary = "",
	};
	return !arena->failed && add_shelf(bank, quantity, DEMAND_NAME) ? quantity : NULL;
}

struct cell *board_add_cell(struct board *board, const struct quantity *quantity,
			    struct place place, const char *source)
{
	struct bank *bank = bank_of(board);
	struct shelf *shelf = shelf_of(bank, quantity);
	struct cell *cell = arena_alloc(&bank->arena, sizeof(*cell)), **slot;

	/* An earlier driver's cells have all failed, and make way. */
	if (shelf->driver != bank->opening) {
		free(shelf->cells);
		*shelf = (struct shelf){quantity, shelf->demand, .driver = bank->opening};
	}
	place.device = arena_copy(&bank->arena, place.device);
	place.block = arena_copy(&bank->arena, place.block);
	place.bdf = arena_copy(&bank->arena, place.bdf);
	place.port = arena_copy(&bank->arena, place.port);
	source = arena_copy(&bank->arena, source);
	slot = bank->arena.failed ? NULL : array_push(shelf->cells, shelf->cell_count);
	if (!slot)
		return NULL;
	*cell = (struct cell){shelf, place, source, .level = NAN};
	return *slot = cell;
}

struct place board_place_of(const struct board *board, const char *device, int cpu)
{
	struct place place = NOWHERE;

	place.device = device;
	if (cpu >= 0 && cpu < board->topology.cpu_count) {
		place.socket = board->topology.places[cpu].socket;
		place.numa = board->topology.places[cpu].numa;
	}
	return place;
}

void bank_close_interval(struct bank *bank)
{
	for (size_t i = 0; i < bank->shelf_count; i++)
		for (size_t j = 0; j < bank->shelves[i]->cell_count; j++) {
			struct cell *cell = bank->shelves[i]->cells[j];

			cell->spans[KTALLY_INTERVAL] = (struct span_sums){0};
			cell->amount_at_interval = cell->amount;
		}
}

void bank_reset(struct bank *bank)
{
	for (size_t i = 0; i < bank->shelf_count; i++)
		for (size_t j = 0; j < bank->shelves[i]->cell_count; j++) {
			struct cell *cell = bank->shelves[i]->cells[j];

			cell->spans[KTALLY_TOTAL] = (struct span_sums){0};
			cell->amount = 0;
		}
	bank_close_interval(bank);
}
