// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <inttypes.h>

/* The unit tests link the library alone. */
#include "../../cli/parse.c" /* NOLINT(bugprone-suspicious-include) */
#include "support/random.h"

#define TRIALS 5000
#define REFUSED (-1)

static int64_t seconds_by_default(const char *text)
{
	int64_t duration_ns;

	return parse_duration(text, PARSE_SECOND_NS, &duration_ns) ? duration_ns : REFUSED;
}

Test(cli_parse, sizes)
{
	static const char *const bad[] = {"", "K", "-1", "1.5K", "8M", "8K 1", "99999999999"};
	uint64_t bytes;

	cr_expect(parse_size("8192", &bytes) && bytes == 8192);
	cr_expect(parse_size("32K", &bytes) && bytes == 32768);
	cr_expect(parse_size(" 16 kib ", &bytes) && bytes == 16384);
	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		cr_expect_not(parse_size(bad[i], &bytes), "%s", bad[i]);
}

Test(cli_parse, durations_take_units_fractions_case_and_spaces)
{
	static const struct {
		const char *text;
		int64_t ns;
	} cases[] = {
		{"7ns", 7},
		{"7us", 7000},
		{"500ms", 500000000},
		{"2", 2000000000},
		{"0.1s", 100000000},
		{".5m", 30000000000},
		{"1.", 1000000000},
		{"1.5h", 5400000000000},
		{" 10 MS\r\n", 10000000},
		{"1.9ns", 1},
		{"0.99999999999999999999999999s", 999999999},
		{"100000h", PARSE_MAX_DURATION_NS},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_expect_eq(seconds_by_default(cases[i].text), cases[i].ns, "%s", cases[i].text);
}

Test(cli_parse, a_bare_duration_takes_the_callers_unit)
{
	int64_t duration_ns;

	cr_assert(parse_duration("2.5", PARSE_MILLISECOND_NS, &duration_ns));
	cr_expect_eq(duration_ns, 2500000);
}

Test(cli_parse, bad_durations_are_refused)
{
	static const char *const cases[] = {
		"",	"s",	 ".",	 "-1s",	 "+1s",	    "1e3",	 "nan",
		"0x10", "1.2.3", "1s s", "1m3s", "100001h", "100000.1h", "99999999999999999999ns",
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_expect_eq(seconds_by_default(cases[i]), REFUSED, "%s", cases[i]);
}

Test(cli_parse, any_duration_survives_printing_as_seconds)
{
	uint64_t seed = 1;
	char text[64];

	for (int i = 0; i < TRIALS; i++) {
		int64_t ns = (int64_t)(random_next(&seed) % PARSE_MAX_DURATION_NS) >> (i % 56);

		snprintf(text, sizeof(text), "%" PRId64 ".%09" PRId64, ns / PARSE_SECOND_NS,
			 ns % PARSE_SECOND_NS);
		cr_assert_eq(seconds_by_default(text), ns, "%s", text);
	}
}

Test(cli_parse, numbers_are_whole_decimal_and_do_not_wrap)
{
	static const char *const bad[] = {"",	 " ",  "-1",  "+1",
					  "1.0", "1k", "1 2", "18446744073709551616"};
	uint64_t number;

	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		cr_expect_not(parse_number(bad[i], 0, UINT64_MAX, &number), "%s", bad[i]);
	cr_expect(parse_number("18446744073709551615", 0, UINT64_MAX, &number) &&
		  number == UINT64_MAX);
	cr_expect(parse_number(" 010 ", 0, 10, &number) && number == 10);
}

Test(cli_parse, a_number_is_accepted_exactly_within_its_range)
{
	uint64_t seed = 2;
	char text[32];

	for (int i = 0; i < TRIALS; i++) {
		uint64_t value = random_next(&seed) >> (i % 64);
		uint64_t min = random_next(&seed) >> (i % 64);
		uint64_t max = random_next(&seed) >> (i % 64);
		uint64_t number;

		snprintf(text, sizeof(text), "%" PRIu64, value);

		bool accepted = parse_number(text, min, max, &number);

		cr_assert_eq(accepted, value >= min && value <= max, "%s", text);
		cr_assert(!accepted || number == value);
	}
}

Test(cli_parse, any_id_list_survives_printing)
{
	static const char *const separators[] = {",", ", ", " , ", " ", "\n", "\r\n"};
	uint64_t seed = 3;

	for (int trial = 0; trial < TRIALS; trial++) {
		int count = 1 + trial % 8;
		char text[128];
		const char *list = text;
		int ids[8];
		int used = 0;
		int id;

		for (int i = 0; i < count; i++) {
			ids[i] = 1 + (int)(random_next(&seed) % INT_MAX);
			used += snprintf(text + used, sizeof(text) - used, "%s%d",
					 i ? separators[random_next(&seed) % 6] : "", ids[i]);
		}
		for (int i = 0; i < count; i++)
			cr_assert(list && parse_next_id(&list, &id) && id == ids[i], "%s", text);
		cr_assert_null(list);
	}
}

static bool is_id_list(const char *list)
{
	int id;

	while (list)
		if (!parse_next_id(&list, &id))
			return false;
	return true;
}

Test(cli_parse, bad_id_lists_are_refused)
{
	static const char *const cases[] = {"",	  "0",	 "-1",	 "1,",	       ",1",
					    "1x", "1-3", "1,,2", "2147483648", "4294967297"};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_expect_not(is_id_list(cases[i]), "%s", cases[i]);
	cr_expect(is_id_list("2147483647\n"));
}

Test(cli_parse, path_patterns_expand_once)
{
	const struct path_fields fields = {"node%p", 42, 0};
	char path[64];

	cr_assert_null(parse_path_pattern("out/%h-%p.%r.100%%p", &fields, path, sizeof(path)));
	cr_expect_str_eq(path, "out/node%p-42.0.100%p");
}

Test(cli_parse, bad_path_patterns_are_refused)
{
	static const char *const cases[] = {"", "%", "a%", "%s", "%n", "%r"};
	const struct path_fields no_rank = {"node", 42, -1};
	char path[64];

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		cr_expect_not_null(parse_path_pattern(cases[i], &no_rank, path, sizeof(path)), "%s",
				   cases[i]);
}

Test(cli_parse, a_path_fits_whole_or_is_refused)
{
	static const char *const pieces[][2] = {
		{"%h", "node"}, {"%p", "42"}, {"%r", "7"}, {"%%", "%"}, {"h", "h"}};
	const struct path_fields fields = {"node", 42, 7};
	uint64_t seed = 4;

	for (int trial = 0; trial < TRIALS; trial++) {
		size_t size = 1 + random_next(&seed) % 24;
		char pattern[32] = "", expected[64] = "", path[24];
		char *pattern_end = pattern, *expected_end = expected;

		for (int i = 0; i <= trial % 8; i++) {
			const char *const *piece = pieces[random_next(&seed) % 5];

			pattern_end = stpcpy(pattern_end, piece[0]);
			expected_end = stpcpy(expected_end, piece[1]);
		}

		/* At the array's end, so that the sanitizer sees a write past `size`. */
		char *room = path + sizeof(path) - size;
		bool fits = !parse_path_pattern(pattern, &fields, room, size);

		cr_assert_eq(fits, strlen(expected) < size, "%s in %zu", pattern, size);
		cr_assert(!fits || !strcmp(room, expected), "%s", pattern);
	}
}
