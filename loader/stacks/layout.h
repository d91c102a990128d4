/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The executable mappings of a process at one time. A layout never changes: adding to it gives
 * another, which shares all but a logarithmic part. So a fork or an old version costs a pointer.
 */
#pragma once

#include "stacks/bodies.h"

/* What is left of one mapping, and the root of a treap. NULL is the empty layout. */
struct layout {
	struct ktally_mapping where;
	struct origin *origin;
	struct layout *lower;
	struct layout *higher;
	uint32_t priority;
	uint32_t holders;
};

struct layout *layout_hold(struct layout *layout);
void layout_release(struct layout *layout);

/* Gives a held layout, or NULL when out of memory. `random` is the state of a generator. */
struct layout *layout_with(const struct layout *layout, const struct ktally_mapping *where,
			   struct origin *origin, uint64_t *random);

static inline const struct layout *layout_find(const struct layout *layout, uint64_t address)
{
	while (layout && (address < layout->where.start || address >= layout->where.end))
		layout = address < layout->where.start ? layout->lower : layout->higher;
	return layout;
}

/* The lowest piece that starts at or above the address, or NULL. */
const struct layout *layout_from(const struct layout *layout, uint64_t address);

#define for_each_piece(piece, whole)                                                               \
	for (const struct layout *(piece) = layout_from(whole, 0); (piece);                        \
	     (piece) = layout_from(whole, (piece)->where.end))
