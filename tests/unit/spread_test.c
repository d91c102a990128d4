// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>

#include "calls/spread.h"
#include "calls_types.h"
#include "support/random.h"

static void add(struct spread *spread, uint64_t ns, uint64_t code, uint64_t count)
{
	struct range range = {.index = histogram_index(ns) / RANGE_BUCKETS};
	struct errno_count failed = {code, count};
	struct spread one = {&range, &failed, 1, code != 0};

	range.counts[histogram_index(ns) % RANGE_BUCKETS] = count;
	if (spread_merge(spread, &one) != 0)
		cr_assert_fail("out of memory");
}

Test(spread, merging_parts_equals_adding_everything_to_one)
{
	uint64_t seed = 2;

	for (int round = 0; round < 50; round++) {
		struct spread whole = {0}, merged = {0}, parts[3] = {0};

		for (int i = 0; i < 10 + 10 * round; i++) {
			uint64_t ns = random_next(&seed) >> (10 + i % 54), code = 1 + ns % 20;

			add(&whole, ns, code, 1 + i);
			add(&parts[random_next(&seed) % 3], ns, code, 1 + i);
		}
		for (int i = 0; i < 3; i++) {
			cr_assert_eq(spread_merge(&merged, &parts[i]), 0);
			spread_free(&parts[i]);
		}
		cr_assert(merged.range_count == whole.range_count &&
			  merged.errno_count == whole.errno_count);
		cr_assert_arr_eq(merged.ranges, whole.ranges,
				 whole.range_count * sizeof(*whole.ranges));
		cr_assert_arr_eq(merged.errnos, whole.errnos,
				 whole.errno_count * sizeof(*whole.errnos));
		spread_free(&merged);
		spread_free(&whole);
	}
}

Test(spread, ranks_and_bounds_pass_over_empty_buckets)
{
	struct spread spread = {0};
	uint64_t low, high;

	add(&spread, 1000, 0, 1ULL << 33);
	add(&spread, 7, 0, 2);
	add(&spread, 70, 0, 1);
	cr_expect_eq(spread_at_rank(&spread, 1), 7);
	cr_expect_eq(spread_at_rank(&spread, 2), 7);
	cr_expect_eq(spread_at_rank(&spread, 3), 69);
	cr_expect_eq(spread_at_rank(&spread, 4), 1007);
	cr_expect_eq(spread_at_rank(&spread, (1ULL << 33) + 3), 1007);
	spread_bounds(&spread, &low, &high);
	cr_expect(low == 7 && high == 1023);
	spread_free(&spread);
}

Test(spread, row_gets_the_buckets_in_use_and_the_commonest_errno_first)
{
	const struct ktally_bucket buckets[] = {{7, 7, 2}, {992, 1023, 7}};
	struct ktally_report *report = report_create("test");
	struct report_row *row = report_add_row(report, KTALLY_ROW_PLAIN);
	struct spread spread = {0};

	add(&spread, 1000, EPERM, 2);
	add(&spread, 1023, 4000, 5);
	add(&spread, 7, EAGAIN, 2);
	spread_show_histogram(&spread, report, row);
	spread_show_errnos(&spread, report, row);
	spread_free(&spread);
	cr_assert(row->view.bucket_count == 2 && row->view.errno_count == 3);
	cr_expect_arr_eq(row->view.histogram, buckets, sizeof(buckets));
	cr_expect_str_eq(row->view.errnos[0].name, "E4000");
	cr_expect_eq(row->view.errnos[0].count, 5);
	cr_expect_str_eq(row->view.errnos[1].name, "EAGAIN");
	cr_expect_str_eq(row->view.errnos[2].name, "EPERM");
	ktally_report_free(report);
}

Test(spread, errnos_of_the_kernels_own_have_names_too)
{
	char buffer[ERRNO_NAME_SIZE];

	cr_expect_str_eq(errno_name(ENOENT, buffer), "ENOENT");
	cr_expect_str_eq(errno_name(511, buffer), "E511");
	cr_expect_str_eq(errno_name(512, buffer), "ERESTARTSYS");
	cr_expect_str_eq(errno_name(516, buffer), "ERESTART_RESTARTBLOCK");
	cr_expect_str_eq(errno_name(524, buffer), "ENOTSUPP");
	cr_expect_str_eq(errno_name(4095, buffer), "E4095");
	cr_expect_str_eq(errno_name(OUTCOME_SOME_ERROR, buffer), "other");
}
