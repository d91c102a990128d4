// SPDX-License-Identifier: BSD-2-Clause
#include "trace/decode.h"

#include <string.h>

static const struct ktally_value null_value;

void decoded_clear(struct decoded *decoded)
{
	decoded->text_used = decoded->item_count = decoded->array_count = 0;
}

/* Both architectures are little-endian. */
static struct ktally_value number(const struct trace_field *field, const char *bytes)
{
	uint64_t value = 0, sign = 1ULL << (8 * field->width - 1);

	memcpy(&value, bytes, field->width);
	if (field->is_signed && !field->is_pointer)
		return (struct ktally_value){.type = KTALLY_INTEGER,
					     .integer = (int64_t)((value ^ sign) - sign)};
	return (struct ktally_value){.type = KTALLY_UNSIGNED, .unsigned_integer = value};
}

/* A full array has no NUL of its own. */
static struct ktally_value text(struct decoded *decoded, const char *bytes, size_t size)
{
	size_t length = strnlen(bytes, size);
	char *copy = decoded->text + decoded->text_used;

	if (length >= sizeof(decoded->text) - decoded->text_used)
		return null_value;
	memcpy(copy, bytes, length);
	copy[length] = '\0';
	decoded->text_used += length + 1;
	return (struct ktally_value){.type = KTALLY_TEXT, .text = copy};
}

static struct ktally_value array(struct decoded *decoded, const struct trace_field *field,
				 const char *bytes, size_t size)
{
	struct ktally_value *items = decoded->items + decoded->item_count;
	struct ktally_array *made = decoded->arrays + decoded->array_count;
	size_t count = size / field->width;

	if (count > ARRAY_SIZE(decoded->items) - decoded->item_count ||
	    decoded->array_count == ARRAY_SIZE(decoded->arrays))
		return null_value;
	for (size_t i = 0; i < count; i++)
		items[i] = number(field, bytes + i * field->width);
	*made = (struct ktally_array){count, items};
	decoded->item_count += count;
	decoded->array_count++;
	return (struct ktally_value){.type = KTALLY_ARRAY, .array = made};
}

struct ktally_value decode_field(struct decoded *decoded, const struct trace_field *field,
				 const char *record, size_t size)
{
	size_t start = field->offset, length = field->size;

	if (start + length <= size && field->place != FIELD_FIXED) {
		uint32_t place;

		memcpy(&place, record + start, sizeof(place));
		start = (field->place == FIELD_RELATIVE ? start + length : 0) + (place & 0xffff);
		length = place >> 16;
	}
	if (start + length > size)
		return null_value;
	if (field->form == FIELD_NUMBER)
		return number(field, record + start);
	if (field->form == FIELD_TEXT)
		return text(decoded, record + start, length);
	return array(decoded, field, record + start, length);
}
