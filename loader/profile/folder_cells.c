// SPDX-License-Identifier: BSD-2-Clause
/* A row's sums by stack, and how their number is bounded. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "profile/view.h"

/* Many rows or very deep stacks fill the tables too. These are means over max_stacks. */
#define CELLS_PER_STACK 4
#define STEPS_PER_STACK 64

static void count_cell(struct folder *folder, struct kept_stack *stack)
{
	folder->cell_count++;
	if (stack->cells++)
		return;
	folder->stacks_in_cells++;
	folder->steps_in_cells += stack->depth;
}

static uint64_t *obtain_cell(struct folder *folder, struct cells *cells, const struct cell_key *key)
{
	uint64_t *cell;
	bool added;

	cells->table.value_size = 2 * folder->view->width * sizeof(*cell);
	cell = dict_obtain(&cells->table, key, sizeof(*key), &added);
	if (cell && added && key->stack)
		count_cell(folder, key->stack);
	return cell;
}

static void remove_cell(struct folder *folder, struct cells *cells, uint64_t *cell)
{
	const struct cell_key *key = dict_key(&cells->table, cell, NULL);
	struct kept_stack *stack = key->stack;

	dict_remove(&cells->table, cell);
	if (!stack)
		return;
	folder->cell_count--;
	if (--stack->cells)
		return;
	folder->stacks_in_cells--;
	folder->steps_in_cells -= stack->depth;
	if (stack->doomed)
		folder->lost += stack->samples;
	stack->samples = 0;
	stack_store_tidy(&folder->store, stack);
}

static int add_cell(struct folder *folder, struct cells *cells, const struct cell_key *key,
		    const uint64_t *from)
{
	uint64_t *cell = obtain_cell(folder, cells, key);
	size_t width = folder->view->width;

	if (!cell)
		return -ENOMEM;
	sums_add(cell, from, width);
	sums_add(cell + width, from + width, width);
	return 0;
}

int cells_merge(void *context, void *to, const void *from)
{
	const struct cells *source = from;
	struct folder *folder = context;

	for (size_t i = 0; i < source->addition_count; i++) {
		uint64_t *cell = obtain_cell(folder, to, &source->additions[i].key);

		if (!cell)
			return -ENOMEM;
		sums_add(cell, source->additions[i].sums, folder->view->width);
		folder->merged = true;
	}
	for (const uint64_t *cell = dict_first(&source->table); cell; cell = dict_next(cell))
		if (add_cell(folder, to, dict_key(&source->table, cell, NULL), cell))
			return -ENOMEM;
	return 0;
}

int cells_close_interval(void *context, void *sums)
{
	size_t width = ((struct folder *)context)->view->width;
	struct cells *cells = sums;

	for (uint64_t *cell = dict_first(&cells->table); cell; cell = dict_next(cell)) {
		sums_add(cell + width, cell, width);
		memset(cell, 0, width * sizeof(*cell));
	}
	return 0;
}

uint64_t cells_weigh(const void *sums)
{
	const struct cells *cells = sums;
	size_t width = cells->table.value_size / sizeof(uint64_t) / 2;
	uint64_t samples = 0;

	for (size_t i = 0; i < cells->addition_count; i++)
		samples += cells->additions[i].sums[SUM_SAMPLES];
	for (const uint64_t *cell = dict_first(&cells->table); cell; cell = dict_next(cell))
		samples += cell[SUM_SAMPLES] + cell[width + SUM_SAMPLES];
	return samples;
}

void cells_release(void *folder, void *sums)
{
	struct cells *cells = sums;

	while (cells->table.count)
		remove_cell(folder, cells, dict_first(&cells->table));
	dict_clear(&cells->table);
	*cells = (struct cells){0};
}

/* A stack's heft is its share of its event, since the weights of two events do not compare. */
static void add_heft(void *context, void *sums)
{
	const struct folder *folder = context;
	const struct cells *cells = sums;
	size_t width = folder->view->width;

	for (const uint64_t *cell = dict_first(&cells->table); cell; cell = dict_next(cell)) {
		const struct cell_key *key = dict_key(&cells->table, cell, NULL);
		double weight = (double)cell[SUM_WEIGHT] + (double)cell[width + SUM_WEIGHT];

		if (key->event < folder->event_count)
			weight /= folder->events[key->event]->weight + 1;
		if (key->stack)
			key->stack->heft += weight;
	}
}

struct candidate {
	struct kept_stack *stack;
	double heft;
	size_t birth;
};

/* Of equals the oldest goes first: a newcomer has had less time to gain weight. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->heft != b->heft)
		return a->heft < b->heft ? -1 : 1;
	return (a->birth > b->birth) - (a->birth < b->birth);
}

static bool exceeds(size_t stacks, size_t cells, size_t steps, size_t limit)
{
	return stacks > limit || cells > limit * CELLS_PER_STACK ||
	       steps > limit * STEPS_PER_STACK + MAX_WALK_DEPTH;
}

/* Frees a quarter of the room, in which a new path can show that it is hot before the next time. */
static int doom_lightest(struct folder *folder)
{
	size_t stacks = folder->stacks_in_cells, cells = folder->cell_count, count = 0;
	size_t steps = folder->steps_in_cells, limit = folder->options.max_stacks;
	struct candidate *candidates = calloc(stacks, sizeof(*candidates));

	if (!candidates)
		return -ENOMEM;
	for (struct kept_stack *stack = dict_first(&folder->store.stacks); stack;
	     stack = dict_next(stack)) {
		if (!stack->cells)
			continue;
		candidates[count] = (struct candidate){stack, stack->heft, count};
		count++;
	}
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	for (size_t i = 0; i < count && exceeds(stacks, cells, steps, limit - limit / 4); i++) {
		candidates[i].stack->doomed = true;
		stacks--;
		cells -= candidates[i].stack->cells;
		steps -= candidates[i].stack->depth;
	}
	free(candidates);
	return 0;
}

static void fold_doomed(void *context, void *sums)
{
	struct folder *folder = context;
	struct cells *cells = sums;

	for (uint64_t *cell = dict_first(&cells->table), *next; cell; cell = next) {
		const struct cell_key *key = dict_key(&cells->table, cell, NULL);
		const struct cell_key other = {.event = key->event, .asleep = key->asleep};

		next = dict_next(cell);
		if (!key->stack || !key->stack->doomed)
			continue;
		if (add_cell(folder, cells, &other, cell))
			folder->arena.failed = true;
		else
			remove_cell(folder, cells, cell);
	}
}

int cells_make_room(struct folder *folder, struct ledger *ledger)
{
	int err;

	if (!exceeds(folder->stacks_in_cells, folder->cell_count, folder->steps_in_cells,
		     folder->options.max_stacks))
		return 0;
	ledger_each(ledger, add_heft);
	err = doom_lightest(folder);
	ledger_each(ledger, fold_doomed);
	for (struct kept_stack *stack = dict_first(&folder->store.stacks); stack;
	     stack = dict_next(stack)) {
		stack->heft = 0;
		stack->doomed = false;
	}
	return folder->arena.failed ? -ENOMEM : err;
}
