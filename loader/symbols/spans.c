// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/spans.h"

#include <stdlib.h>

#define MAX_OVERLAPS 1024

/* A search goes backwards, so of equal ones the best comes last. */
static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->depth != b->depth)
		return a->depth < b->depth ? -1 : 1;
	return (a->item < b->item) - (a->item > b->item);
}

void spans_sort(struct spans *spans)
{
	if (!spans->count)
		return;
	qsort(spans->items, spans->count, sizeof(*spans->items), compare_spans);
	for (size_t i = 1; i < spans->count; i++) {
		const struct span *open = &spans->items[i - 1];

		while (open && open->end <= spans->items[i].start)
			open = open->open;
		spans->items[i].open = open;
	}
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	size_t low = 0, high = spans->count;
	const struct span *span, *best = NULL;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (spans->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	span = low ? &spans->items[low - 1] : NULL;
	for (int i = 0; span && i < MAX_OVERLAPS; i++, span = span->open)
		if (address < span->end &&
		    (!best || span->depth > best->depth ||
		     (span->depth == best->depth && span->item < best->item)))
			best = span;
	return best;
}
