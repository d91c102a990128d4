// SPDX-License-Identifier: BSD-2-Clause
/* The simulated BlueField-3 keeps the rules of Linux's mlxbf-pmc. */
#include <errno.h>
#include <fcntl.h>

#include "harness.h"
#include "simulated.h"

SANDBOXED_SUITE(devices_simulator);

/* Returns 0 or an errno. */
static int put(const char *file, const char *text)
{
	int descriptor = open(sandbox_text(SIMULATED_DEVICE "/%s", file), O_WRONLY | O_TRUNC);
	int failure = descriptor < 0 || write(descriptor, text, strlen(text)) < 0 ? errno : 0;

	if (descriptor >= 0)
		close(descriptor);
	return failure;
}

static const char *get(const char *file)
{
	return sandbox_read(SIMULATED_DEVICE "/%s", file);
}

static int64_t hex(const char *file)
{
	const char *text = get(file);

	cr_expect(strncmp(text, "0x", 2) == 0, "%s holds %s", file, text);
	return strtoll(text, NULL, 16);
}

/* Returns the least and the most time for which llt2 counted. */
static void count_for_50_ms(int64_t *least_ns, int64_t *most_ns)
{
	*most_ns = -clock_ns(CLOCK_MONOTONIC);
	expect_equal(put("llt2/enable", "1"), 0);
	*least_ns = -clock_ns(CLOCK_MONOTONIC);
	usleep(50000);
	*least_ns += clock_ns(CLOCK_MONOTONIC);
	expect_equal(put("llt2/enable", "0"), 0);
	*most_ns += clock_ns(CLOCK_MONOTONIC);
}

Test(devices_simulator, counts_known_traffic_and_its_clock)
{
	int64_t shortest, longest, cycles;

	simulated_start("llt_mhz=1000");
	cr_expect_str_eq(get("name"), "bfperf\n");
	expect_equal(put("llt2/count_clock", "1"), 0);
	expect_equal(put("llt2/event1", "84"), 0);
	count_for_50_ms(&shortest, &longest);
	cycles = hex("llt2/counter0");
	expect_between(cycles, shortest, longest);
	/* 38.4 million a second. */
	expect_between(hex("llt2/counter1") - cycles * 384 / 10000, -1, 1);
	expect_equal(hex("llt2/counter0"), cycles);
	expect_equal(hex("llt3/counter0"), 0);
	expect_equal(hex("clock_measure/FMON_CLK_LAST_COUNT_PLL_N1") * 15625 /
			     hex("clock_measure/REFERENCE_WINDOW_WIDTH_PLL_N1"),
		     MSS_MHZ * 100L);
	expect_equal(put("clock_measure/FMON_CLK_LAST_COUNT_PLL_N1", "0"), EINVAL);
	expect_contains(sandbox_read(SIMULATED_SYSFS "/times"), "llt1 0 0 0\n");
	cr_expect(!strstr(sandbox_read(SIMULATED_SYSFS "/times"), "llt2 0"));
}

Test(devices_simulator, enable_goes_by_its_first_character_and_clears)
{
	struct child *simulator = simulated_start("");

	expect_equal(put("mss0/enable", "1 or so"), 0);
	cr_expect_str_eq(get("mss0/enable"), "1\n");
	expect_equal(put("mss0/enable", "0x1"), 0);
	cr_expect_str_eq(get("mss0/enable"), "0\n");
	expect_equal(put("mss0/enable", "2"), EINVAL);
	expect_equal(put("mss0/counter1", "1"), EINVAL);
	expect_equal(put("mss0/counter1", "0\n"), 0);
	expect_equal(hex("mss0/counter1"), 0);
	expect_equal(put("mss0/event0", "6"), 0);
	cr_expect_gt(hex("mss0/counter0"), 0);
	simulated_set(simulator, "traffic=0");
	expect_equal(put("mss0/enable", "1"), 0);
	expect_equal(hex("mss0/counter0"), 0);
}

Test(devices_simulator, events_by_number_and_name)
{
	simulated_start("");
	for (const char *const *text =
		     (const char *const[]){"84", "0x54\n", "0124", "GDC_BANK0_RD_REQ", NULL};
	     *text; text++) {
		expect_equal(put("llt0/event3", "171"), 0);
		expect_equal(put("llt0/event3", *text), 0);
		cr_expect_str_eq(get("llt0/event3"), "0x54: GDC_BANK0_RD_REQ\n");
	}
	expect_equal(put("llt0/event3", "172"), EINVAL);
	expect_equal(put("llt0/event3", "gdc_bank0_rd_req"), EINVAL);
	expect_between(strlen(get("llt0/event_list")), 4000, 4095);
	expect_contains(get("llt0/event_list"), "0x7f: GDC_BANK1_MISS\n");
	cr_expect(!strstr(get("llt0/event_list"), "0xab:"));
}

Test(devices_simulator, counters_wrap_or_saturate)
{
	struct child *simulator = simulated_start("llt_mhz=100000");
	int64_t shortest, longest, cycles;

	expect_equal(put("llt2/count_clock", "1"), 0);
	count_for_50_ms(&shortest, &longest);
	cycles = hex("llt2/counter0");
	expect_between(cycles, 0, UINT32_MAX);
	expect_between((uint32_t)(cycles - 100 * shortest), 0, 100 * (longest - shortest));
	simulated_set(simulator, "saturate=1");
	count_for_50_ms(&shortest, &longest);
	expect_equal(hex("llt2/counter0"), UINT32_MAX);
}

Test(devices_simulator, faults)
{
	simulated_start("llt=0x3 counters=2 deaf=llt0/enable refusing=llt0/event1 "
			"unreadable=llt1/event0 garbled=llt1/counter0 vanished=mss1*");
	expect_equal(put("llt0/enable", "1"), 0);
	cr_expect_str_eq(get("llt0/enable"), "0\n");
	expect_equal(put("llt0/event1", "84"), EACCES);
	cr_expect_str_eq(get("llt1/event0"), "No event being monitored\n");
	expect_contains(get("llt1/counter0"), "monkeys");
	expect_equal(put("mss1/enable", "1"), ENOENT);
	expect_equal(put("llt2/enable", "1"), ENOENT);
	expect_equal(put("llt0/event2", "1") != 0, true);
}
