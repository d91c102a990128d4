/* SPDX-License-Identifier: BSD-2-Clause */
/* Ranges of addresses that nest or overlap, and a search for the innermost. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct span {
	uint64_t start;
	uint64_t end;
	uint32_t item; /* what it stands for, as an index into the caller's array */
	uint32_t depth;
	const struct span *open; /* the last one before it that has not ended at its start */
};

/* Starts zeroed. Add with array_push(), then sort once. free() the items. */
struct spans {
	struct span *items;
	size_t count;
};

void spans_sort(struct spans *spans);
/* The deepest that holds the address, and of those the lowest item; or NULL. */
const struct span *spans_find(const struct spans *spans, uint64_t address);
