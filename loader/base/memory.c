// SPDX-License-Identifier: BSD-2-Clause
#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_BLOCK_SIZE ((size_t)256)
#define LARGEST_BLOCK_SIZE ((size_t)256 * 1024)

struct arena_block {
	struct arena_block *older;
	size_t size;
	size_t used;
	char bytes[];
};

void *array_push_item(void *items_address, size_t *count, size_t item_size)
{
	char *items;

	memcpy(&items, items_address, sizeof(items));
	if ((*count & (*count - 1)) == 0) {
		items = reallocarray(items, *count ? *count * 2 : 1, item_size);
		if (!items)
			return NULL;
		memcpy(items_address, &items, sizeof(items));
	}
	return memset(items + (*count)++ * item_size, 0, item_size);
}

static struct arena_block *add_block(struct arena *arena, size_t needed)
{
	size_t size = arena->newest ? arena->newest->size * 2 : FIRST_BLOCK_SIZE;
	struct arena_block *block;

	if (size > LARGEST_BLOCK_SIZE)
		size = LARGEST_BLOCK_SIZE;
	if (size < needed)
		size = needed;
	block = calloc(1, sizeof(*block) + size);
	if (!block)
		return NULL;
	block->older = arena->newest;
	block->size = size;
	arena->newest = block;
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->newest;
	size_t aligned = (size + 7) & ~(size_t)7;

	if (size > SIZE_MAX / 2)
		block = NULL;
	else if (!block || block->size - block->used < aligned)
		block = add_block(arena, aligned);
	if (!block) {
		arena->failed = true;
		return NULL;
	}
	block->used += aligned;
	return block->bytes + block->used - aligned;
}

char *arena_copy(struct arena *arena, const char *text)
{
	size_t size;
	char *copy;

	if (!text)
		return NULL;
	size = strlen(text) + 1;
	copy = arena_alloc(arena, size);
	return copy ? memcpy(copy, text, size) : NULL;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list args;
	char *text, *copy;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	if (length < 0) {
		arena->failed = true;
		return NULL;
	}
	copy = arena_copy(arena, text);
	free(text);
	return copy;
}

void arena_free(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;

		arena->newest = block->older;
		free(block);
	}
	arena->failed = false;
}
