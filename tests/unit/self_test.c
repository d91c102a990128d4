// SPDX-License-Identifier: BSD-2-Clause
/* The page protocol, on a made-up page with made-up registers. */
#include <criterion/criterion.h>

#include "pmu/self_events.h"
#include "pmu/self_page.h"
#include "support/random.h"

#define UNREADABLE 99

static struct perf_event_mmap_page page;
static struct perf_reading reading;
static uint64_t counter, ticks;
static uint32_t number_read;
static int reads, interruptions;

/* An interruption moves 1000 from the register into the page, as the kernel does on a switch. */
static bool read_counter(uint32_t number, uint64_t *value)
{
	number_read = number;
	*value = counter;
	if (reads++ < interruptions) {
		page.lock += 2;
		page.index++;
		page.offset += 1000;
		counter -= 1000;
	}
	return number != UNREADABLE;
}

static uint64_t read_clock(void)
{
	return ticks;
}

static bool read_page(void)
{
	return self_page_read(&page, (struct self_registers){read_counter, read_clock}, &reading);
}

static void make_page(void)
{
	page = (struct perf_event_mmap_page){.index = 1, .pmc_width = 48};
	page.cap_user_rdpmc = 1;
}

TestSuite(self, .init = make_page);

Test(self, count_is_right_on_both_sides_of_an_overflow_at_any_width)
{
	static const unsigned int widths[] = {32, 40, 48, 64};
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		unsigned int width = widths[round % 4];
		uint64_t mask = UINT64_MAX >> (64 - width);
		uint64_t period = random_next(&seed) % (mask / 2) + 1;
		uint64_t earlier = random_next(&seed) >> 8,
			 since = random_next(&seed) % (2 * period);

		page.pmc_width = (uint16_t)width;
		page.offset = (int64_t)(earlier + period);
		counter = ((since - period) & mask) | (random_next(&seed) & ~mask);
		if (!read_page() || reading.count != earlier + since)
			cr_assert_fail("round %d, width %u", round, width);
	}
}

Test(self, register_is_the_index_less_one)
{
	page.index = 32;
	cr_assert(read_page());
	cr_expect_eq(number_read, 31);
}

Test(self, no_register_is_touched_without_an_index_and_the_capability)
{
	page.index = 0;
	cr_expect_not(read_page());
	page.index = 1;
	page.cap_user_rdpmc = 0;
	cr_expect_not(read_page());
	cr_expect_eq(reads, 0);
}

Test(self, register_without_a_plain_count_falls_back)
{
	page.index = UNREADABLE + 1;
	cr_expect_not(read_page());
}

Test(self, interrupted_read_starts_again)
{
	counter = 5000;
	interruptions = 2;
	cr_assert(read_page());
	cr_expect_eq(reading.count, 5000);
	cr_expect_eq(reads, 3);
	cr_expect_eq(number_read, 2);
}

Test(self, multiplexed_event_needs_the_clock)
{
	page.time_enabled = page.time_running = 500;
	cr_expect(read_page());
	page.time_running = 200;
	cr_expect_not(read_page());
}

/* At 2.5 ns a tick, for uptimes at which a 64-bit product would overflow. */
Test(self, times_are_brought_up_to_date_with_a_full_or_a_wrapping_clock)
{
	uint64_t seed = 2;

	page.cap_user_time = 1;
	page.time_enabled = 900;
	page.time_running = 400;
	page.time_mult = 5 << 23;
	page.time_shift = 24;
	page.time_mask = UINT32_MAX;
	for (int round = 0; round < 20000; round++) {
		uint64_t written = (random_next(&seed) >> 8) * 2;
		uint64_t elapsed = (random_next(&seed) >> 33) * 2;

		page.cap_user_time_short = round % 2;
		page.time_cycles = written;
		page.time_offset = -(written / 2 * 5);
		ticks = (written + elapsed) & (round % 2 ? page.time_mask : UINT64_MAX);
		if (!read_page() || reading.enabled != 900 + elapsed / 2 * 5 ||
		    reading.running != 400 + elapsed / 2 * 5)
			cr_assert_fail("round %d", round);
	}
}

Test(self, hybrid_event_is_narrowed_only_for_a_thread_kept_to_one_kind_of_core)
{
	const struct cpu_list big = {{0x0f}}, little = {{0xf0}};
	struct event_encoding encodings[] = {{.cpus = &big}, {.cpus = &little}}, anywhere = {0};
	struct event hybrid = {.encodings = encodings, .encoding_count = 2};
	struct event uniform = {.encodings = &anywhere, .encoding_count = 1};

	cr_expect(self_event_narrow(&uniform, &(struct cpu_list){{0x18}}));
	cr_expect_not(self_event_narrow(&hybrid, &(struct cpu_list){{0x18}}));
	cr_expect_eq(hybrid.encoding_count, 2);
	cr_expect(self_event_narrow(&hybrid, &(struct cpu_list){{0x30}}));
	cr_expect(hybrid.encoding_count == 1 && hybrid.encodings->cpus == &little);
	cr_expect_not(self_event_narrow(&hybrid, &big));
}
