// SPDX-License-Identifier: BSD-2-Clause
/* BlueField's overflow rule, and its driver and format on a tree of plain files. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "devices/bluefield_block.h"
#include "report/report.h"
#include "support/random.h"
#include "support/scratch.h"

static char *root;
static struct ktally_error error;

static void put(const char *block, const char *file, const char *text)
{
	char path[128];

	snprintf(path, sizeof(path), "class/hwmon/hwmon3/%s/%s", block, file);
	scratch_write(root, path, text);
}

/* A second of the clock. Counter N has N million events. */
static void put_block(const char *block)
{
	char file[32], text[32];

	put(block, "enable", "0\n");
	put(block, "count_clock", "4\n");
	put(block, "event_list", "0x0: FIRST\n0x57: GDC_BANK0_HIT\n");
	for (int i = 0; i < 6; i++) {
		snprintf(file, sizeof(file), "event%d", i);
		put(block, file, "0x9: OLD\n");
		snprintf(file, sizeof(file), "counter%d", i);
		snprintf(text, sizeof(text), "0x%x\n", i ? i * 1000000 : 1562500);
		put(block, file, text);
	}
}

static void make_tree(void)
{
	root = scratch_create();
	put(".", "name", "bfperf\n");
	put("clock_measure", "FMON_CLK_LAST_COUNT_PLL_T1", "0x1\n");
	put("clock_measure", "REFERENCE_WINDOW_WIDTH_PLL_T1", "0x64\n");
	put("clock_measure", "FMON_CLK_LAST_COUNT_PLL_N1", "0x2\n");
	put("clock_measure", "REFERENCE_WINDOW_WIDTH_PLL_N1", "0x64\n");
	put_block("llt0");
	put_block("llt5");
	put_block("mss1");
}

static void remove_tree(void)
{
	scratch_remove(root);
}

TestSuite(bluefield, .init = make_tree, .fini = remove_tree);

static int open_meter(struct ktally_devices_options devices, struct ktally_meter **meter)
{
	struct ktally_options options = {.size = sizeof(options), .sysfs = root};

	devices.size = sizeof(devices);
	return ktally_devices_open(&options, &devices, meter, &error);
}

static struct ktally_report *measure(struct ktally_devices_options devices)
{
	struct ktally_report *report;
	struct ktally_meter *meter;

	cr_assert_eq(open_meter(devices, &meter), 0, "%s", error.message);
	cr_assert_eq(ktally_enable(meter, &error), 0);
	cr_assert_eq(ktally_disable(meter, &error), 0);
	cr_assert_eq(ktally_read(meter, KTALLY_TOTAL, &report, &error), 0);
	ktally_close(meter);
	return report;
}

static double total(const struct ktally_report *report, const char *name)
{
	size_t column = report_find_column(report, name);

	cr_assert_lt(column, report->column_count, "%s", name);
	return value_is_null(&report->total->values[column])
		       ? -1
		       : value_number(&report->total->values[column]);
}

static int64_t setting(const char *file)
{
	int64_t value;

	cr_assert_eq(file_read_integer(&value, "%s/class/hwmon/hwmon3/%s", root, file), 0);
	return value;
}

static void expect_written(struct ktally_report *report, const char *wanted)
{
	struct ktally_writer_options options = {.size = sizeof(options), .format = "bfperf"};
	struct ktally_writer *writer;
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	cr_assert_eq(ktally_writer_open(stream, &options, &writer, &error), 0);
	cr_assert_eq(ktally_write(writer, report, &error), 0, "%s", error.message);
	ktally_writer_close(writer);
	fclose(stream);
	cr_expect(strstr(text, wanted), "%s\nlacks\n%s", text, wanted);
	free(text);
}

Test(bluefield, a_gain_is_right_or_refused_whether_counters_wrap_or_saturate)
{
	uint64_t seed = 8;
	int accepted = 0;

	for (int i = 0; i < 100000; i++) {
		int64_t last = (int64_t)(random_next(&seed) % UINT32_MAX);
		int64_t most = (int64_t)(random_next(&seed) >> (29 + i % 8));
		int64_t sum = last + (int64_t)(random_next(&seed) % (uint64_t)(most + 1));
		int64_t shown = i / 8 % 2 || sum < UINT32_MAX ? sum & UINT32_MAX : UINT32_MAX;
		bool good = counter_judge(last, shown, (double)most) == STEP_GOOD;

		accepted += good;
		if (good ? shown != sum : last + most < UINT32_MAX)
			cr_assert_fail("round %d", i);
	}
	cr_expect(accepted > 10000 && accepted < 90000);
	cr_expect_eq(counter_judge(10, 9, 100), STEP_BROKEN);
	cr_expect_eq(counter_judge(10, UINT32_MAX, 100), STEP_BROKEN);
}

Test(bluefield, rates_go_by_each_blocks_clock)
{
	struct ktally_report *report = measure((struct ktally_devices_options){0});

	cr_expect_eq(total(report, "cache_read"), 2 * 3e6 * 64);
	cr_expect_eq(total(report, "cache_write_bw"), 2 * 7e6 * 64);
	cr_expect_eq(total(report, "dram_total"), 3e6 * 64);
	cr_expect_eq(total(report, "dram_total_bw"), 3e6 * 64 / 0.5);
	cr_expect_eq(total(report, "cache_read_miss"), -1);
	ktally_report_free(report);
}

Test(bluefield, a_second_meter_is_refused_and_settings_come_back)
{
	struct ktally_devices_options devices = {.events = "bfperf/LLT5/gdc_bank0_hit/"};
	struct ktally_meter *first, *second;

	put("llt5", "enable", "1\n");
	cr_assert_eq(open_meter(devices, &first), 0, "%s", error.message);
	cr_expect_neq(open_meter(devices, &second), 0);
	cr_expect(strstr(error.message, "another ktally"), "%s", error.message);
	cr_expect_eq(setting("llt5/event1"), 0x57);
	cr_expect_eq(setting("llt5/count_clock"), 1);
	cr_expect_eq(setting("llt0/count_clock"), 4);
	ktally_close(first);
	cr_expect_eq(setting("llt5/event1"), 9);
	cr_expect_eq(setting("llt5/count_clock"), 4);
	cr_expect_eq(setting("llt5/enable"), 1);
	cr_expect_eq(open_meter(devices, &second), 0);
	ktally_close(second);
}

Test(bluefield, an_event_with_no_counter_left_is_null)
{
	struct ktally_report *report = measure((struct ktally_devices_options){
		.metrics = "cache", .events = "bfperf/llt/7/,bfperf/llt/8/,bfperf/llt/84/"});

	cr_expect_eq(total(report, "bfperf/llt/7/"), 2 * 5e6);
	cr_expect_eq(total(report, "bfperf/llt/8/"), -1);
	cr_expect_eq(total(report, "bfperf/llt/84/"), 2 * 1e6);
	ktally_report_free(report);
}

Test(bluefield, the_format_has_the_scripts_shapes)
{
	struct ktally_report *report =
		measure((struct ktally_devices_options){.flags = KTALLY_DEVICES_BFPERF});

	expect_written(report, "{\"pmc_res\": {\"llt\": {\"freq_mhz\": 1.56, \"data\": {\"llt0\": "
			       "{\"BANK0_RD\": 1000000, \"BANK1_RD\": 2000000, \"BANK0_WR\": "
			       "3000000, \"BANK1_WR\": 4000000, \"CLOCK\": 1562500}, \"llt5\": ");
	expect_written(report,
		       "\"mss\": {\"mss1\": {\"DDR_RD_Gbps\": 1.02, \"DDR_WR_Gbps\": 2.04}}}, "
		       "\"pmc_res_bw_agg\": {\"llt\": {\"RD_Gbps\": 3.06, \"WR_Gbps\": "
		       "7.14}, \"mss\": {\"DDR_RD_Gbps\": 1.02, \"DDR_WR_Gbps\": 2.04}}");
	ktally_report_free(report);
}

Test(bluefield, a_garbled_counter_makes_its_sum_null_with_a_reason)
{
	struct ktally_report *report;

	put("llt5", "counter1", "0xzz\n");
	report = measure((struct ktally_devices_options){.flags = KTALLY_DEVICES_BFPERF});
	cr_expect_eq(total(report, "cache_read"), -1);
	expect_written(report, "{\"RD_Gbps\": null, \"WR_Gbps\": 7.14}");
	expect_written(report, "llt5/counter1");
	ktally_report_free(report);
}
