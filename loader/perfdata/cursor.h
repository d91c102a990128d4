/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads fields from bytes that may be cut short or unaligned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A read past the end gives zeros and sets `overrun`, so callers may check once. */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
};

/* NULL if there are fewer. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t item_size)
{
	const uint8_t *start = cursor->at;
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > cursor->left) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline void cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const void *bytes = cursor_take(cursor, 1, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t value;

	cursor_copy(cursor, &value, sizeof(value));
	return value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t value;

	cursor_copy(cursor, &value, sizeof(value));
	return value;
}

/* The text in the next `size` bytes, or NULL if it does not end there. */
static inline const char *cursor_text(struct cursor *cursor, size_t size)
{
	const char *text = cursor_take(cursor, size, 1);

	return text && memchr(text, 0, size) ? text : NULL;
}
