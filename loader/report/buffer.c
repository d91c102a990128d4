// SPDX-License-Identifier: BSD-2-Clause
#include "report/buffer.h"

#include <stdio.h>
#include <stdlib.h>

void buffer_add(struct buffer *buffer, const char *bytes, size_t length)
{
	if (!length)
		return;
	if (length > buffer->capacity - buffer->length) {
		size_t capacity = 2 * (buffer->length + length) + 4096;
		char *larger = realloc(buffer->bytes, capacity);

		if (!larger) {
			buffer->failed = true;
			return;
		}
		buffer->bytes = larger;
		buffer->capacity = capacity;
	}
	memcpy(buffer->bytes + buffer->length, bytes, length);
	buffer->length += length;
}

void buffer_spaces(struct buffer *buffer, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_text(buffer, " ");
}

void buffer_unsigned(struct buffer *buffer, uint64_t number)
{
	char digits[20];
	size_t start = sizeof(digits);

	do {
		digits[--start] = (char)('0' + number % 10);
		number /= 10;
	} while (number);
	buffer_add(buffer, digits + start, sizeof(digits) - start);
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
