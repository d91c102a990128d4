// SPDX-License-Identifier: BSD-2-Clause
#include "plot/points.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SHOWN_SLICES 512
#define PAST_SLICES 192

_Static_assert(3 * (SHOWN_SLICES + PAST_SLICES + 2) + POINTS_EXACT < POINTS_MOST - 256,
	       "thinning must make room");

/* Moves the lowest, the highest and a gap of [from, end) down to `to`, and returns their end. */
static struct plot_point *keep_extremes(struct plot_point *to, const struct plot_point *from,
					const struct plot_point *end)
{
	const struct plot_point *low = NULL, *high = NULL, *gap = NULL, *point;

	for (point = from; point < end; point++) {
		if (isnan(point->value)) {
			gap = gap ?: point;
			continue;
		}
		if (!low || point->value < low->value)
			low = point;
		if (!high || point->value >= high->value)
			high = point;
	}
	for (point = from; point < end; point++)
		if (point == low || point == high || point == gap)
			*to++ = *point;
	return to;
}

/* Slices are a power of two long, so that those of a later thinning are made of whole ones. */
static struct plot_point *thin_stretch(struct plot_point *to, const struct plot_point *from,
				       const struct plot_point *end, int slices)
{
	double length;

	if (from == end)
		return to;
	length = exp2(ceil(log2(fmax(end[-1].seconds - from->seconds, 1e-9) / slices)));
	while (from < end) {
		const struct plot_point *next = from + 1;
		double slice = floor(from->seconds / length);

		while (next < end && floor(next->seconds / length) == slice)
			next++;
		to = keep_extremes(to, from, next);
		from = next;
	}
	return to;
}

static void thin(struct points *points, double range_seconds)
{
	const struct plot_point *end = points->items + points->count, *exact = end - POINTS_EXACT;
	const struct plot_point *shown = points->items;
	struct plot_point *to;

	while (range_seconds > 0 && shown < exact &&
	       shown->seconds < end[-1].seconds - range_seconds)
		shown++;
	to = thin_stretch(points->items, points->items, shown, PAST_SLICES);
	to = thin_stretch(to, shown, exact, SHOWN_SLICES);
	memmove(to, exact, POINTS_EXACT * sizeof(*to));
	points->count = (size_t)(to - points->items) + POINTS_EXACT;
}

bool points_add(struct points *points, struct plot_point point, double range_seconds)
{
	if (points->count == POINTS_MOST) {
		thin(points, range_seconds);
	} else if (points->count == points->capacity) {
		size_t capacity = points->capacity ? 2 * points->capacity : POINTS_MOST / 64;
		struct plot_point *items = reallocarray(points->items, capacity, sizeof(*items));

		if (!items)
			return false;
		points->items = items;
		points->capacity = capacity;
	}
	points->items[points->count++] = point;
	return true;
}
