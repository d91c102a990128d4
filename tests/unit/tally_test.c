// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <math.h>

#include "pmu/tally.h"
#include "support/random.h"

#define ROUNDS 2000
#define NO_VALUE INT64_MIN

static int64_t shown(const struct tally *tally, enum ktally_span span)
{
	double coverage;
	struct ktally_value value = tally_value(tally, span, &coverage);

	return value.type == KTALLY_NULL ? NO_VALUE : value.integer;
}

static double coverage_of(const struct tally *tally, enum ktally_span span)
{
	double coverage;

	tally_value(tally, span, &coverage);
	return coverage;
}

static void add(struct tally *tally, uint64_t count, uint64_t enabled, uint64_t running)
{
	tally_add(tally, count, (struct tally_times){.enabled = enabled, .running = running});
}

Test(tally, count_that_was_not_multiplexed_is_kept_to_the_last_bit)
{
	const int64_t large = (INT64_C(1) << 60) + 1;
	struct tally tally = {0};

	add(&tally, large, 0, 0);
	add(&tally, 2, 77, 77);
	tally_settle(&tally);
	cr_expect_eq(shown(&tally, KTALLY_TOTAL), large + 2);
	cr_expect_eq(coverage_of(&tally, KTALLY_TOTAL), 1);
}

Test(tally, each_cpu_is_scaled_by_its_own_times)
{
	struct tally tally = {0};

	add(&tally, 1000, 100, 10);
	add(&tally, 5, 100, 100);
	tally_settle(&tally);
	cr_expect_eq(shown(&tally, KTALLY_TOTAL), 10005);
	cr_expect_float_eq(coverage_of(&tally, KTALLY_TOTAL), 0.55, 1e-9);
}

Test(tally, counter_that_never_ran_is_null_until_it_does)
{
	struct tally tally = {0};

	add(&tally, 0, 100, 0);
	tally_settle(&tally);
	cr_expect_eq(shown(&tally, KTALLY_TOTAL), NO_VALUE);
	cr_expect_eq(coverage_of(&tally, KTALLY_TOTAL), 0);
	add(&tally, 30, 50, 50);
	tally_settle(&tally);
	cr_expect_eq(shown(&tally, KTALLY_TOTAL), 90);
}

Test(tally, absurd_scale_does_not_wrap)
{
	struct tally tally = {0};

	for (int cpu = 0; cpu < 8; cpu++)
		add(&tally, UINT64_C(1) << 50, UINT64_C(1) << 50, 1);
	tally_settle(&tally);
	cr_expect_gt(shown(&tally, KTALLY_TOTAL), INT64_C(1) << 60);
}

Test(tally, steady_rate_is_recovered_whatever_the_turns)
{
	uint64_t seed = 1;
	int wrong = 0;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t rate = 1 + random_next(&seed) % 1000, all_enabled = 0, all_running = 0;
		struct tally tally = {0};

		for (uint64_t cpus = 1 + random_next(&seed) % 8; cpus > 0; cpus--) {
			uint64_t enabled = 1 + (random_next(&seed) >> 24);
			uint64_t running =
				random_next(&seed) % 3 ? random_next(&seed) % enabled : 0;
			struct tally cell = {0};

			add(&cell, rate * running, enabled, running);
			tally_merge(&tally, &cell);
			if (random_next(&seed) % 2)
				tally_settle(&tally);
			all_enabled += enabled;
			all_running += running;
		}
		tally_settle(&tally);
		wrong += shown(&tally, KTALLY_TOTAL) !=
			 (all_running ? (int64_t)(rate * all_enabled) : NO_VALUE);
		wrong += fabs(coverage_of(&tally, KTALLY_TOTAL) -
			      (double)all_running / (double)all_enabled) > 1e-12;
	}
	cr_expect_eq(wrong, 0);
}

static void add_random_counts(struct tally *tally, uint64_t *seed)
{
	for (uint64_t left = random_next(seed) % 4; left > 0; left--) {
		uint64_t enabled = 1 + random_next(seed) % 1000000;
		uint64_t running = random_next(seed) % 2 ? random_next(seed) % (enabled + 1) : 0;

		add(tally, running ? random_next(seed) >> 30 : 0, enabled, running);
	}
}

/* A wait in progress, which may turn out shorter than a read took it to be. */
static void add_random_wait(struct tally *tally, uint64_t *seed)
{
	add(tally, random_next(seed) % 2 ? random_next(seed) % 1000 : 0, 0, 0);
	tally->open = random_next(seed) % 2 ? (int64_t)(random_next(seed) % 1000) : 0;
}

static void expect_sums_to_hold(void (*grow)(struct tally *, uint64_t *), uint64_t seed)
{
	int negative = 0, unequal = 0, rows_unequal = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct tally rows[3] = {0};
		int64_t sums[3] = {0};

		for (int interval = 0; interval < 10; interval++) {
			struct tally all = {0};
			int64_t all_sum = 0;

			for (int i = 0; i < 3; i++) {
				int64_t share, total;

				grow(&rows[i], &seed);
				tally_settle(&rows[i]);
				tally_merge(&all, &rows[i]);
				share = shown(&rows[i], KTALLY_INTERVAL);
				total = shown(&rows[i], KTALLY_TOTAL);
				negative += share < 0 && share != NO_VALUE;
				sums[i] += share == NO_VALUE ? 0 : share;
				unequal += sums[i] != (total == NO_VALUE ? 0 : total);
				all_sum += sums[i];
				tally_close_interval(&rows[i]);
			}
			rows_unequal += shown(&all, KTALLY_TOTAL) != all_sum &&
					(all_sum || shown(&all, KTALLY_TOTAL) != NO_VALUE);
		}
	}
	cr_expect_eq(negative, 0);
	cr_expect_eq(unequal, 0);
	cr_expect_eq(rows_unequal, 0);
}

Test(tally, scaled_intervals_and_rows_add_up_and_are_never_negative)
{
	expect_sums_to_hold(add_random_counts, 2);
}

Test(tally, open_waits_add_up_and_are_never_negative)
{
	expect_sums_to_hold(add_random_wait, 3);
}

Test(tally, intervals_without_a_turn_are_made_up_for)
{
	const struct tally_times ran = {100, 100}, starved = {100, 0};
	const int64_t totals[] = {0, 20, 20, 40, 40};
	const bool turns[] = {false, true, false, true, false};
	struct tally tally = {0};
	double coverage;

	for (size_t i = 0; i < sizeof(turns); i++) {
		tally_add(&tally, turns[i] ? 10 : 0, turns[i] ? ran : starved);
		tally_settle(&tally);
		cr_expect((tally_value(&tally, KTALLY_INTERVAL, &coverage).type != KTALLY_NULL) ==
			  turns[i]);
		tally_close_interval(&tally);
		tally_settle(&tally);
		cr_expect(tally_value(&tally, KTALLY_TOTAL, &coverage).integer == totals[i], "%zu",
			  i);
	}
}
