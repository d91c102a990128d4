// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>

#include "histogram.h"
#include "support/random.h"

#define BUCKETS (RANGES * RANGE_BUCKETS)

Test(histogram, buckets_tile_the_whole_range)
{
	cr_expect_eq(histogram_low(0), 0);
	cr_expect_eq(histogram_low(BUCKETS), LONGEST_NS + 1);
	for (__u32 index = 0; index < BUCKETS; index++) {
		__u64 low = histogram_low(index), high = histogram_low(index + 1) - 1;

		cr_assert(low <= high && histogram_index(low) == index &&
				  histogram_index(high) == index,
			  "bucket %u", index);
	}
}

Test(histogram, middle_of_a_bucket_is_within_a_32nd_of_its_ends)
{
	for (__u32 index = 0; index < BUCKETS; index++) {
		__u64 low = histogram_low(index), high = histogram_low(index + 1) - 1;
		__u64 middle = (low + high) / 2;

		cr_assert(32 * (middle - low) <= low && 32 * (high - middle) <= high, "bucket %u",
			  index);
	}
}

Test(histogram, any_duration_lies_in_its_bucket)
{
	uint64_t seed = 1;

	for (int round = 0; round < 200000; round++) {
		__u64 ns = (random_next(&seed) & LONGEST_NS) >> round % 51;
		__u32 index = histogram_index(ns);

		if (index >= BUCKETS || ns < histogram_low(index) || ns >= histogram_low(index + 1))
			cr_assert_fail("%llu ns is put in bucket %u", ns, index);
	}
}

Test(histogram, last_bucket_takes_what_is_longer_than_weeks)
{
	cr_expect_gt(LONGEST_NS, 21ULL * 24 * 3600 * 1000000000);
	cr_expect_eq(histogram_index(LONGEST_NS + 1), BUCKETS - 1);
	cr_expect_eq(histogram_index(1ULL << 63), BUCKETS - 1);
	cr_expect_eq(histogram_index(UINT64_MAX), BUCKETS - 1);
}
