/* SPDX-License-Identifier: BSD-2-Clause */
/* Bytes gathered in memory. A report made in one is written at once, and keeps its errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "ktally.h"

/* Starts zeroed; free() `bytes`, which has no NUL. `failed` stays set once memory ran out. */
struct buffer {
	char *bytes;
	size_t length;
	size_t capacity;
	bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t length);

/* Makes room for `length` more bytes, or returns false. */
static inline bool buffer_reserve(struct buffer *buffer, size_t length)
{
	return length <= buffer->capacity - buffer->length || buffer_grow(buffer, length);
}

/* Inline, so that a literal's length and copy cost next to nothing: records are made of these. */
static inline void buffer_add(struct buffer *buffer, const char *bytes, size_t length)
{
	if (!length || !buffer_reserve(buffer, length))
		return;
	memcpy(buffer->bytes + buffer->length, bytes, length);
	buffer->length += length;
}

#define MAX_DIGITS 20

/* Writes at least `least` digits, up to MAX_DIGITS, and no NUL. Returns their end. */
char *put_digits(char *at, uint64_t number, size_t least);

void buffer_padded(struct buffer *buffer, uint64_t number, size_t least_digits);
/* "0x1f" */
void buffer_hex(struct buffer *buffer, uint64_t number);
void buffer_spaces(struct buffer *buffer, size_t count);
void buffer_unsigned(struct buffer *buffer, uint64_t number);
void buffer_integer(struct buffer *buffer, int64_t number);
/* A finite number that reads back exactly, with a decimal point in every locale. */
void buffer_real(struct buffer *buffer, double number);
/* Writes nothing and returns false if the value is no finite number. */
bool buffer_number(struct buffer *buffer, const struct ktally_value *value);

static inline void buffer_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

/* The contents with a NUL after them, until the next change; "" once memory ran out. */
const char *buffer_string(struct buffer *buffer);
/* Changes one byte for another, from `start` on. */
void buffer_replace(struct buffer *buffer, size_t start, char from, char to);
