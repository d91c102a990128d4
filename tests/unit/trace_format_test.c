// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"
#include "trace/decode.h"

#define FIELD(declaration, offset, size, is_signed)                                                \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

/* clang-format off */
static const char sample[] = "name: sample\nID: 7\nformat:\n"
	FIELD("int common_pid", 4, 4, 1) "\n"
	FIELD("short nice", 8, 2, 1)
	FIELD("bool ok", 10, 1, 0)
	FIELD("char comm[TASK_COMM_LEN]", 12, 4, 0)
	FIELD("const char * name", 16, 8, 0)
	FIELD("weird_t pair[2]", 24, 4, 1)
	FIELD("__data_loc char[] path", 28, 4, 0)
	FIELD("__rel_loc u16[] ports", 32, 4, 0)
	FIELD("struct odd blob", 36, 3, 0)
	FIELD("int dfd", 40, 8, 0)
	FIELD("char rest[]", 48, 0, 0)
	"\nprint fmt: \"field:%d\", REC->nice\n";

static const char record[] = "........" "\xfe\xff" "\1." "full" "\x10\0\0\0\0\0\0\xff"
	"\xff\xff\2\0" "\x30\0\3\0" "\x0f\0\4\0" "\1\2\xff." "\x9c\xff\xff\xff\0\0\0\0"
	"/a\0" "\x50\0\xff\xff";
/* clang-format on */

static struct decoded decoded;

static struct ktally_value value_of(const struct trace_format *format, size_t index)
{
	return decode_field(&decoded, &format->fields[index], record, sizeof(record) - 1);
}

Test(trace_format, each_kind_of_field_is_decoded)
{
	struct trace_format format = {0};

	cr_assert_eq(trace_format_parse(&format, "test", sample), 0);
	cr_assert_str_eq(trace_format_describe(&format),
			 "short nice, bool ok, char[TASK_COMM_LEN] comm, const char * name, "
			 "weird_t[2] pair, char[] path, u16[] ports, struct odd blob, int dfd");
	cr_expect_eq(value_of(&format, 0).integer, -2);
	cr_expect_eq(value_of(&format, 1).unsigned_integer, 1);
	cr_expect_str_eq(value_of(&format, 2).text, "full");
	cr_expect_eq(value_of(&format, 3).unsigned_integer, 0xff00000000000010);
	cr_expect(format.fields[3].is_pointer);
	cr_expect_eq(value_of(&format, 4).array->count, 2);
	cr_expect_eq(value_of(&format, 4).array->items[0].integer, -1);
	cr_expect_str_eq(value_of(&format, 5).text, "/a");
	cr_expect_eq(value_of(&format, 6).array->count, 2);
	cr_expect_eq(value_of(&format, 6).array->items[1].unsigned_integer, 65535);
	cr_expect_eq(value_of(&format, 7).array->items[2].unsigned_integer, 255);
	cr_expect_eq(value_of(&format, 8).integer, -100);
	cr_expect_eq(format.shape.fixed_size, 48);
	cr_expect_eq(format.shape.dynamic_count, 2);
	cr_expect_eq(format.shape.dynamic[1].base, 36);
	cr_expect_eq(decode_field(&decoded, &format.fields[6], record, sizeof(record) - 2).type,
		     KTALLY_NULL);
	trace_format_free(&format);
}

Test(trace_format, system_calls_have_no_dynamic_fields)
{
	struct trace_format format = {0};

	cr_assert_eq(trace_format_parse(&format, "syscalls", sample), 0);
	cr_expect_eq(format.count, 7);
	cr_expect_eq(format.shape.dynamic_count, 0);
	trace_format_free(&format);
}

Test(trace_format, nonsense_is_refused)
{
	static const char *const texts[] = {
		"",
		"field:int x;",
		FIELD("x", 8, 4, 0),
		FIELD("int x", -8, 4, 0),
		FIELD("int x", 8190, 4, 0),
		FIELD("__data_loc char[] x", 8, 2, 0),
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct trace_format format = {0};

		cr_expect_eq(trace_format_parse(&format, "test", texts[i]), -EINVAL, "%s",
			     texts[i]);
		trace_format_free(&format);
	}
}

Test(trace_format, any_integer_comes_back)
{
	uint64_t state = 1;

	for (int round = 0; round < 2000; round++) {
		int width = 1 << random_next(&state) % 4,
		    offset = 8 + (int)(random_next(&state) % 50);
		bool is_signed = random_next(&state) & 1;
		uint64_t top = random_next(&state);
		uint64_t value = is_signed ? (uint64_t)((int64_t)top >> (64 - 8 * width))
					   : top >> (64 - 8 * width);
		struct trace_format format = {0};
		struct ktally_value found;
		char text[100], bytes[80];

		memset(bytes, 0xa5, sizeof(bytes));
		memcpy(bytes + offset, &value, (size_t)width);
		snprintf(text, sizeof(text),
			 "field: some_t  x ; offset:%d; size:%d; signed:%d;\r\n", offset, width,
			 is_signed);
		cr_assert_eq(trace_format_parse(&format, "test", text), 0);
		found = decode_field(&decoded, format.fields, bytes, sizeof(bytes));
		cr_assert_eq(found.type, is_signed ? KTALLY_INTEGER : KTALLY_UNSIGNED);
		cr_assert_eq(found.unsigned_integer, value);
		trace_format_free(&format);
	}
}

/* The record is on the heap, where the sanitizer sees a read past its end. */
static void decode_noise(const struct trace_format *format, uint64_t *state)
{
	size_t size = 1 + random_next(state) % 80;
	char *bytes = malloc(size);

	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)(i % 2 ? 0 : random_next(state) % 50);
	decoded_clear(&decoded);
	for (const struct trace_field *field = format->fields;
	     field < format->fields + format->count; field++) {
		struct ktally_value value = decode_field(&decoded, field, bytes, size);

		cr_assert(field->name[0] &&
			  field->offset + field->size <= format->shape.fixed_size);
		if (field->offset + field->size > size)
			cr_assert_eq(value.type, KTALLY_NULL);
	}
	free(bytes);
}

Test(trace_format, damaged_formats_and_records_stay_within_bounds)
{
	static const char noise[] = "[]; \t\n*:-_0189a";
	uint64_t state = 2;
	int accepted = 0;

	for (int round = 0; round < 5000; round++) {
		struct trace_format format = {0};
		char text[sizeof(sample)];
		int err;

		memcpy(text, sample, sizeof(text));
		for (int i = 0; i <= round % 6; i++) {
			size_t at = random_next(&state) % (sizeof(text) - 1);

			text[at] = noise[random_next(&state) % sizeof(noise)];
		}
		err = trace_format_parse(&format, "test", text);
		cr_assert(err == 0 || err == -EINVAL);
		if (!err && format.count)
			decode_noise(&format, &state);
		accepted += !err;
		trace_format_free(&format);
	}
	cr_expect(accepted > 500 && accepted < 4500, "%d", accepted);
}
