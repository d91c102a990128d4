// SPDX-License-Identifier: BSD-2-Clause
#include "saved/members.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TWO_TO_THE_63 9223372036854775808.0
#define TWO_TO_THE_64 (2 * TWO_TO_THE_63)

void flaw_set(struct flaw *flaw, const char *format, ...)
{
	va_list arguments;

	if (flawed(flaw))
		return;
	va_start(arguments, format);
	vsnprintf(flaw->text, sizeof(flaw->text), format, arguments);
	va_end(arguments);
}

bool flaw_exceeds(struct flaw *flaw, size_t count, size_t most, const char *what)
{
	if (count <= most)
		return false;
	flaw->too_large |= !flawed(flaw);
	flaw_set(flaw, "has more than %zu %s", most, what);
	return true;
}

json_object *member_get(json_object *parent, const char *name)
{
	json_object *member = NULL;

	json_object_object_get_ex(parent, name, &member);
	return member;
}

static json_object *typed(struct flaw *flaw, json_object *value, const char *name, json_type type)
{
	if (json_object_is_type(value, type))
		return value;
	flaw_set(flaw, "has no %s for \"%.60s\"", json_type_to_name(type), name);
	return NULL;
}

json_object *member_typed(struct flaw *flaw, json_object *parent, const char *name, json_type type)
{
	json_object *member = member_get(parent, name);

	return member ? typed(flaw, member, name, type) : NULL;
}

json_object *member_required(struct flaw *flaw, json_object *parent, const char *name,
			     json_type type)
{
	return typed(flaw, member_get(parent, name), name, type);
}

const char *member_text(struct flaw *flaw, json_object *parent, const char *name)
{
	return json_object_get_string(member_typed(flaw, parent, name, json_type_string));
}

const char *member_required_text(struct flaw *flaw, json_object *parent, const char *name)
{
	return json_object_get_string(member_required(flaw, parent, name, json_type_string)) ?: "";
}

bool member_flag(struct flaw *flaw, json_object *parent, const char *name)
{
	return json_object_get_boolean(member_typed(flaw, parent, name, json_type_boolean));
}

/* Programs that hold numbers as doubles write a large whole one as 1e+18. */
static bool is_whole(json_object *number)
{
	if (!json_object_is_type(number, json_type_double))
		return json_object_is_type(number, json_type_int);

	double real = json_object_get_double(number);

	return real > -TWO_TO_THE_63 && real < TWO_TO_THE_63 && real == (double)(int64_t)real;
}

int64_t saved_count(struct flaw *flaw, json_object *number, const char *name, int64_t most)
{
	int64_t count = is_whole(number) ? json_object_get_int64(number) : -1;

	if (count >= 0 && count <= most)
		return count;
	flaw_set(flaw, "has a number for \"%.60s\" that is not whole, or out of range", name);
	return 0;
}

int64_t member_count(struct flaw *flaw, json_object *parent, const char *name, int64_t most)
{
	json_object *member = member_get(parent, name);

	return member ? saved_count(flaw, member, name, most) : 0;
}

uint64_t member_hex(struct flaw *flaw, json_object *parent, const char *name)
{
	const char *text = member_text(flaw, parent, name);
	char *end;

	if (!text)
		return 0;
	errno = 0;

	uint64_t number = strtoull(text, &end, 16);

	if (errno || end == text || *end)
		flaw_set(flaw, "has no hexadecimal number for \"%s\"", name);
	return number;
}

size_t item_count(json_object *array)
{
	if (json_object_is_type(array, json_type_object))
		return (size_t)json_object_object_length(array);
	return array ? json_object_array_length(array) : 0;
}

json_object *item_typed(struct flaw *flaw, json_object *array, size_t index, const char *name,
			json_type type)
{
	return typed(flaw, json_object_array_get_idx(array, index), name, type);
}

static struct ktally_value value_unsigned(uint64_t number)
{
	return (struct ktally_value){.type = KTALLY_UNSIGNED, .unsigned_integer = number};
}

static struct ktally_value saved_integer(json_object *number)
{
	int64_t integer = json_object_get_int64(number);

	if (integer < INT64_MAX || json_object_get_uint64(number) == INT64_MAX)
		return value_integer(integer);
	return value_unsigned(json_object_get_uint64(number));
}

/* Ids and raw words are never fractions, however a program has respelled or rounded them. */
static struct ktally_value saved_real(json_object *number, const char *unit)
{
	double real = json_object_get_double(number);
	bool is_word = strcmp(unit, "hex") == 0;

	if (is_whole(number) && (!*unit || is_word))
		return value_integer(json_object_get_int64(number));
	if (is_word && real >= TWO_TO_THE_63 && real <= TWO_TO_THE_64)
		return value_unsigned(real < TWO_TO_THE_64 ? (uint64_t)real : UINT64_MAX);
	return value_real(real);
}

struct ktally_value saved_scalar(struct flaw *flaw, json_object *value, const char *name,
				 const char *unit)
{
	switch (json_object_get_type(value)) {
	case json_type_null:
		break;
	case json_type_string:
		return value_text(json_object_get_string(value));
	case json_type_double:
		return saved_real(value, unit);
	case json_type_int:
		/* jq writes 1.0 as 1. */
		return strcmp(unit, "ratio") == 0 ? value_real(json_object_get_double(value))
						  : saved_integer(value);
	default:
		flaw_set(flaw, "has neither a number nor text for \"%.60s\"", name);
	}
	return value_text(NULL);
}

struct ktally_frame saved_frame(struct flaw *flaw, json_object *frame)
{
	const char *function = member_text(flaw, frame, "function");

	return (struct ktally_frame){
		.kernel = member_flag(flaw, frame, "kernel"),
		.inlined = member_flag(flaw, frame, "inlined"),
		.function = function,
		.symbol = member_text(flaw, frame, "symbol") ?: function,
		.binary = member_text(flaw, frame, "binary"),
		.build_id = member_text(flaw, frame, "build_id"),
		.file = member_text(flaw, frame, "file"),
		.line = (uint32_t)member_count(flaw, frame, "line", UINT32_MAX),
		.first_line = (uint32_t)member_count(flaw, frame, "first_line", UINT32_MAX),
	};
}
