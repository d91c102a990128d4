// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "calls/timing.h"
#include "support/random.h"

#define NO_VALUE (-1)
#define MOST_CALLS 3000

static struct timing_columns columns = {.errors = true, .off_cpu = true};
static struct sums_type type;
static struct timing *sums, *other;

static void set_up(void)
{
	type = timing_sums_type(&columns);
	sums = calloc(1, type.size);
	other = calloc(1, type.size);
	cr_assert(sums && other);
}

static void tear_down(void)
{
	type.release(&columns, sums);
	type.release(&columns, other);
	free(sums);
	free(other);
}

TestSuite(timing, .init = set_up, .fini = tear_down);

static void add_call(struct timing *to, uint64_t ns)
{
	struct range range = {.index = histogram_index(ns) / RANGE_BUCKETS};
	struct timing one = {.interval = {.words = {[TIMING_CALLS] = 1, [TIMING_TOTAL_NS] = ns},
					  .max_ns = ns,
					  .inverted_min_ns = ~ns,
					  .spread = {.ranges = &range, .range_count = 1}}};

	range.counts[histogram_index(ns) % RANGE_BUCKETS] = 1;
	if (type.merge(&columns, to, &one) != 0)
		cr_assert_fail("out of memory");
}

static int64_t shown(enum ktally_span span, const char *name)
{
	struct ktally_report *report = report_create("test");
	struct report_row *row;
	size_t column = 0;
	int64_t value;

	timing_describe(&columns, report);
	row = report_add_row(report, KTALLY_ROW_PLAIN);
	type.show(&columns, report, row, sums, span);
	while (column < report->column_count && strcmp(report->columns[column].name, name) != 0)
		column++;
	cr_assert_lt(column, report->column_count, "no column %s", name);
	value = row->values[column].type == KTALLY_NULL ? NO_VALUE : row->values[column].integer;
	ktally_report_free(report);
	return value;
}

static int ascending(const void *first, const void *second)
{
	int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

	return (a > b) - (a < b);
}

static void expect_percentile(const char *name, const int64_t *sorted, size_t count,
			      size_t per_mille)
{
	int64_t exact = sorted[(count * per_mille + 999) / 1000 - 1];
	int64_t value = shown(KTALLY_TOTAL, name);

	cr_assert(32 * llabs(value - exact) <= exact && value >= sorted[0] &&
			  value <= sorted[count - 1],
		  "%s of %zu calls is %" PRId64 ", not %" PRId64, name, count, value, exact);
}

Test(timing, percentiles_match_sorting_however_the_calls_are_split)
{
	static int64_t durations[MOST_CALLS];
	uint64_t seed = 3;

	for (size_t round = 0; round < 90; round++) {
		size_t count = 1 + (round % 2 ? round : random_next(&seed) % MOST_CALLS);

		for (size_t i = 0; i < count; i++) {
			struct timing *part = random_next(&seed) % 2 ? sums : other;
			uint64_t shift = 18 + random_next(&seed) % (1 + round / 2);

			durations[i] = (int64_t)(random_next(&seed) >> shift);
			add_call(part, (uint64_t)durations[i]);
			if (random_next(&seed) % 100 == 0)
				cr_assert_eq(type.close_interval(&columns, part), 0);
		}
		cr_assert_eq(type.merge(&columns, sums, other), 0);
		qsort(durations, count, sizeof(*durations), ascending);
		cr_assert_eq(shown(KTALLY_TOTAL, "calls"), (int64_t)count);
		cr_assert_eq(shown(KTALLY_TOTAL, "min_ns"), durations[0]);
		cr_assert_eq(shown(KTALLY_TOTAL, "max_ns"), durations[count - 1]);
		expect_percentile("p50_ns", durations, count, 500);
		expect_percentile("p90_ns", durations, count, 900);
		expect_percentile("p99_ns", durations, count, 990);
		expect_percentile("p999_ns", durations, count, 999);
		type.release(&columns, sums);
		type.release(&columns, other);
	}
}

Test(timing, interval_has_its_own_extremes_and_none_without_a_call)
{
	add_call(sums, 0);
	add_call(sums, 9000);
	cr_assert_eq(type.close_interval(&columns, sums), 0);
	cr_expect_eq(shown(KTALLY_INTERVAL, "calls"), 0);
	cr_expect_eq(shown(KTALLY_INTERVAL, "mean_ns"), NO_VALUE);
	cr_expect_eq(shown(KTALLY_INTERVAL, "min_ns"), NO_VALUE);
	cr_expect_eq(shown(KTALLY_INTERVAL, "p50_ns"), NO_VALUE);
	add_call(sums, 600);
	cr_expect_eq(shown(KTALLY_INTERVAL, "min_ns"), 600);
	cr_expect_eq(shown(KTALLY_INTERVAL, "p50_ns"), 600);
	cr_expect_eq(shown(KTALLY_INTERVAL, "max_ns"), 600);
	cr_expect_eq(shown(KTALLY_TOTAL, "min_ns"), 0);
	cr_expect_eq(shown(KTALLY_TOTAL, "mean_ns"), 3200);
	cr_expect_eq(shown(KTALLY_TOTAL, "max_ns"), 9000);
}

Test(timing, open_calls_are_unfinished_until_the_next_read_forgets_them)
{
	sums->interval.words[TIMING_UNFINISHED] = 1;
	sums->interval.words[TIMING_UNFINISHED_NS] = 100;
	other->open = 2;
	other->open_ns = 50;
	cr_assert_eq(type.merge(&columns, sums, other), 0);
	cr_expect_eq(shown(KTALLY_TOTAL, "unfinished"), 3);
	cr_expect_eq(shown(KTALLY_TOTAL, "unfinished_ns"), 150);
	cr_expect_eq(shown(KTALLY_TOTAL, "total_ns"), 0);
	cr_assert_eq(type.close_interval(&columns, sums), 0);
	timing_forget_open(&columns, sums);
	cr_expect_eq(shown(KTALLY_TOTAL, "unfinished"), 1);
	cr_expect_eq(shown(KTALLY_INTERVAL, "unfinished"), 0);
}

Test(timing, time_is_split_three_ways_or_left_null)
{
	add_call(sums, 1000);
	sums->interval.words[TIMING_OFF_CPU_NS] = 700;
	sums->interval.words[TIMING_WAIT_NS] = 200;
	cr_expect_eq(shown(KTALLY_TOTAL, "cpu_wait_ns"), 200);
	cr_expect_eq(shown(KTALLY_TOTAL, "blocked_ns"), 500);
	columns.wait_unmeasured = "the scheduler keeps no sums";
	cr_expect_eq(shown(KTALLY_TOTAL, "running_ns"), 300);
	cr_expect_eq(shown(KTALLY_TOTAL, "cpu_wait_ns"), NO_VALUE);
	cr_expect_eq(shown(KTALLY_TOTAL, "blocked_ns"), NO_VALUE);
}
