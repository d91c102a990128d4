// SPDX-License-Identifier: BSD-2-Clause
#include "stacks/layout.h"

#include <stdlib.h>

struct layout *layout_hold(struct layout *layout)
{
	if (layout)
		layout->holders++;
	return layout;
}

void layout_release(struct layout *layout)
{
	struct layout *dead = NULL; /* chained by `lower`; their `higher` is still held */

	while (layout || dead) {
		struct layout *piece = layout ?: dead;

		if (!layout) {
			dead = piece->lower;
			layout = piece->higher;
			origin_release(piece->origin);
			free(piece);
		} else if (--piece->holders) {
			layout = NULL;
		} else {
			layout = piece->lower;
			piece->lower = dead;
			dead = piece;
		}
	}
}

static struct layout *make_piece(const struct ktally_mapping *where, struct origin *origin,
				 uint32_t priority, bool *failed)
{
	struct layout *piece = malloc(sizeof(*piece));

	if (!piece) {
		*failed = true;
		return NULL;
	}
	*piece = (struct layout){*where, origin, .priority = priority, .holders = 1};
	piece->where.path = origin->path;
	origin->holders++;
	return piece;
}

/* All below the address. The edge that faces it is new, so join() may change it. */
static struct layout *part_below(const struct layout *layout, uint64_t address, bool *failed)
{
	struct layout *part = NULL, **link = &part;

	while (layout) {
		if (layout->where.start >= address) {
			layout = layout->lower;
			continue;
		}
		*link = make_piece(&layout->where, layout->origin, layout->priority, failed);
		if (!*link)
			break;
		if (layout->where.end > address)
			(*link)->where.end = address;
		(*link)->lower = layout_hold(layout->lower);
		link = &(*link)->higher;
		layout = layout->higher;
	}
	return part;
}

/* Likewise, the pieces that start at or above it. */
static struct layout *part_above(const struct layout *layout, uint64_t address, bool *failed)
{
	struct layout *part = NULL, **link = &part;

	while (layout) {
		if (layout->where.start < address) {
			layout = layout->higher;
			continue;
		}
		*link = make_piece(&layout->where, layout->origin, layout->priority, failed);
		if (!*link)
			break;
		(*link)->higher = layout_hold(layout->higher);
		link = &(*link)->lower;
		layout = layout->lower;
	}
	return part;
}

static struct layout *join(struct layout *low, struct layout *high)
{
	struct layout *whole, **link = &whole;

	while (low && high) {
		if (low->priority > high->priority) {
			*link = low;
			link = &low->higher;
			low = low->higher;
		} else {
			*link = high;
			link = &high->lower;
			high = high->lower;
		}
	}
	*link = low ?: high;
	return whole;
}

static uint32_t draw(uint64_t *random)
{
	*random = *random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(*random >> 32);
}

struct layout *layout_with(const struct layout *layout, const struct ktally_mapping *where,
			   struct origin *origin, uint64_t *random)
{
	const struct layout *split = layout_find(layout, where->end);
	bool failed = false;
	struct layout *made = part_below(layout, where->start, &failed);

	made = join(made, make_piece(where, origin, draw(random), &failed));
	if (split && split->where.start < where->end) {
		struct ktally_mapping rest = split->where;

		rest.offset += where->end - rest.start;
		rest.start = where->end;
		made = join(made, make_piece(&rest, split->origin, draw(random), &failed));
	}
	made = join(made, part_above(layout, where->end, &failed));
	if (!failed)
		return made;
	layout_release(made);
	return NULL;
}

const struct layout *layout_from(const struct layout *layout, uint64_t address)
{
	const struct layout *best = NULL;

	while (layout) {
		if (layout->where.start >= address)
			best = layout;
		layout = layout == best ? layout->lower : layout->higher;
	}
	return best;
}
