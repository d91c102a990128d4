// SPDX-License-Identifier: BSD-2-Clause
#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

bool buffer_grow(struct buffer *buffer, size_t length)
{
	size_t capacity = 2 * (buffer->length + length) + 4096;
	char *larger = realloc(buffer->bytes, capacity);

	if (!larger) {
		buffer->failed = true;
		return false;
	}
	buffer->bytes = larger;
	buffer->capacity = capacity;
	return true;
}

void buffer_spaces(struct buffer *buffer, size_t count)
{
	if (!count || !buffer_reserve(buffer, count))
		return;
	memset(buffer->bytes + buffer->length, ' ', count);
	buffer->length += count;
}

char *put_digits(char *at, uint64_t number, size_t least)
{
	size_t count = 1;
	char *end;

	for (uint64_t power = 10; count < MAX_DIGITS && number >= power; power *= 10)
		count++;
	end = at + (count > least ? count : least);

	/* In pairs, which halves the chain of divisions. */
	char *next = end;

	for (; next - at >= 2; number /= 100) {
		unsigned int pair = (unsigned int)(number % 100);

		*--next = (char)('0' + pair % 10);
		*--next = (char)('0' + pair / 10);
	}
	if (next > at)
		*at = (char)('0' + number);
	return end;
}

void buffer_padded(struct buffer *buffer, uint64_t number, size_t least_digits)
{
	if (buffer_reserve(buffer, MAX_DIGITS))
		buffer->length =
			(size_t)(put_digits(buffer->bytes + buffer->length, number, least_digits) -
				 buffer->bytes);
}

void buffer_unsigned(struct buffer *buffer, uint64_t number)
{
	buffer_padded(buffer, number, 1);
}

void buffer_hex(struct buffer *buffer, uint64_t number)
{
	size_t count = (size_t)(64 - __builtin_clzll(number | 1) + 3) / 4;
	char *digits;

	buffer_text(buffer, "0x");
	if (!buffer_reserve(buffer, count))
		return;
	digits = buffer->bytes + buffer->length;
	buffer->length += count;
	for (; count--; number >>= 4)
		digits[count] = "0123456789abcdef"[number & 0xf];
}

void buffer_integer(struct buffer *buffer, int64_t number)
{
	if (number < 0)
		buffer_text(buffer, "-");
	buffer_unsigned(buffer, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void buffer_real(struct buffer *buffer, double number)
{
	char text[48];
	size_t whole;

	snprintf(text, sizeof(text), "%.15g", number);
	if (strtod(text, NULL) != number)
		snprintf(text, sizeof(text), "%.17g", number);

	/* Whatever stands between the two runs of digits is the locale's decimal mark. */
	whole = strspn(text, "-0123456789");
	buffer_add(buffer, text, whole);
	if (text[whole] != 'e') {
		buffer_text(buffer, text[whole] ? "." : ".0");
		whole += strcspn(text + whole, "0123456789");
	}
	buffer_text(buffer, text + whole);
}

bool buffer_number(struct buffer *buffer, const struct ktally_value *value)
{
	if (value->type == KTALLY_INTEGER)
		buffer_integer(buffer, value->integer);
	else if (value->type == KTALLY_UNSIGNED)
		buffer_unsigned(buffer, value->unsigned_integer);
	else if (value->type == KTALLY_REAL && __builtin_isfinite(value->real))
		buffer_real(buffer, value->real);
	else
		return false;
	return true;
}

const char *buffer_string(struct buffer *buffer)
{
	if (!buffer_reserve(buffer, 1))
		return "";
	buffer->bytes[buffer->length] = '\0';
	return buffer->bytes;
}

void buffer_replace(struct buffer *buffer, size_t start, char from, char to)
{
	for (size_t i = start; i < buffer->length; i++)
		if (buffer->bytes[i] == from)
			buffer->bytes[i] = to;
}
