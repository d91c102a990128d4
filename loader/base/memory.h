/* SPDX-License-Identifier: BSD-2-Clause */
/* Growing arrays, and arenas for things that are freed together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/*
 * Appends a zeroed item to an array that starts as NULL with a count of 0, and returns it, or NULL
 * when out of memory. Capacity doubles, and is implied by the count. Release with free().
 */
#define array_push(items, count)                                                                   \
	((__typeof__(items))array_push_item((void *)&(items), &(count),                            \
					    sizeof(__typeof__(*(items)))))
void *array_push_item(void *items_address, size_t *count, size_t item_size);

/* Starts zeroed. `failed` stays set after a failed allocation, so callers may check once. */
struct arena {
	struct arena_block *newest;
	bool failed;
};

/* Zeroed memory aligned to 8 bytes, or NULL. */
void *arena_alloc(struct arena *arena, size_t size);
/* NULL stays NULL. */
char *arena_copy(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void arena_free(struct arena *arena);
