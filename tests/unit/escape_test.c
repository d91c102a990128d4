// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <json-c/json.h>
#include <math.h>
#include <stdlib.h>

#include "report/report.h"
#include "support/random.h"
#include "write/escape.h"
#include "write/scale.h"

static char *finish(struct buffer *out)
{
	buffer_add(out, "", 1);
	return out->bytes;
}

static void expect_escape(void (*escape)(struct buffer *, const char *), const char *text,
			  const char *expected)
{
	struct buffer out = {0};

	escape(&out, text);
	cr_expect_str_eq(finish(&out), expected);
	free(out.bytes);
}

Test(escape, json)
{
	expect_escape(escape_json, "a\"\\\n\x7f\xc2\x9bé", "\"a\\\"\\\\\\u000a\\u007f\\u009bé\"");
	expect_escape(escape_json, "\xc0\xaf", "\"\\ufffd\\ufffd\"");
	expect_escape(escape_json, "\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\"");
	expect_escape(escape_json, "\xf4\x90\x80\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\"");
	expect_escape(escape_json, "\xe6\x97", "\"\\ufffd\\ufffd\"");
}

Test(escape, csv)
{
	expect_escape(escape_csv, "a,\"b\"", "\"a,\"\"b\"\"\"");
	expect_escape(escape_csv, "=1+1", "'=1+1");
	expect_escape(escape_csv, " @x,y", "\"' @x,y\"");
	expect_escape(escape_csv, "\ta\r\n", "\\x09a\\x0d\\x0a");
	expect_escape(escape_csv, "", "");
}

Test(escape, terminal)
{
	expect_escape(escape_terminal, "\x1b[2J\xff\xe2\x80\x8f日",
		      "\\x1b[2J\\xff\\xe2\\x80\\x8f日");
	cr_expect_eq(escape_width("日本e\xcc\x81\x1b"), 9);
	cr_expect_eq(escape_width("✅⚡🟢"), 6);
	cr_expect_eq(escape_width("🌡"), 1);
	cr_expect_eq(escape_width("ที่कु"), 2);
}

Test(escape, shortened_text_fits_and_knows_its_width)
{
	static const char *const pieces[] = {"a",	 "日",		 "\x1b", "\xff",
					     "\xcc\x81", "\xe2\x80\x8f", "😀"};
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		size_t width = 2 + random_next(&seed) % 30, filled;
		struct buffer text = {0}, out = {0};

		for (uint64_t i = random_next(&seed) % 30; i > 0; i--)
			buffer_text(&text, pieces[random_next(&seed) % ARRAY_SIZE(pieces)]);
		filled = escape_shortened(&out, finish(&text), width);
		cr_assert_leq(filled, width);
		cr_assert_eq(escape_width(finish(&out)), filled);
		free(text.bytes);
		free(out.bytes);
	}
}

Test(escape, reals_read_back_exactly)
{
	uint64_t seed = 2;

	for (int round = 0; round < 2000; round++) {
		uint64_t bits = random_next(&seed);
		struct buffer out = {0};
		struct json_object *parsed;
		double number;

		memcpy(&number, &bits, sizeof(number));
		if (round % 2 || !isnormal(number))
			number = (double)(bits % 1000) / 8;
		buffer_real(&out, number);
		parsed = json_tokener_parse(finish(&out));
		cr_assert(json_object_is_type(parsed, json_type_double), "%s", out.bytes);
		cr_assert(json_object_get_double(parsed) == number, "%s", out.bytes);
		json_object_put(parsed);
		free(out.bytes);
	}
}

Test(scale, units)
{
	const struct {
		struct ktally_value value;
		const char *unit;
		const char *expected;
	} cases[] = {
		{value_integer(999), "ns", "999 ns"},
		{value_integer(999600), "ns", "1.00 ms"},
		{value_integer(7200000000000), "ns", "7200 s"},
		{value_integer(9999), "count", "9999"},
		{value_integer(51200), "count", "51.2K"},
		{value_integer(INT64_MIN), "count", "-9.22E"},
		{value_integer(1572864), "bytes", "1.50 MiB"},
		{value_real(1.005001), "ratio", "1.01"},
		{value_real(-0.001), "ratio", "0.00"},
		{value_real(1e300), "ratio", "1e+300"},
		{value_integer(123456), "", "123456"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct scaled scaled = scale_value(&cases[i].value, cases[i].unit);

		cr_expect_str_eq(scaled.text, cases[i].expected);
	}
}
