// SPDX-License-Identifier: BSD-2-Clause
/* Reports of devices, as text. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "report/report.h"
#include "support/tool.h"

static struct ktally_report *report;
static char *output;

static void set_up(void)
{
	static const struct ktally_column columns[] = {
		{"dram_read", "bytes", .adds = true, .group = "dram"},
		{"dram_read_bw", "bytes/s", .group = "dram"},
		{"temperature", "C", .group = "temperature"},
		{"energy_gpu", "J", "no graphics", .adds = true, .group = "energy"},
		{"power_gpu", "W", "no graphics", .group = "energy"},
	};
	struct report_row *row;

	report = report_create("devices");
	report_add_key(report, "device", true);
	report_add_key(report, "socket", true);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		report_add_column(report, columns[i]);
	for (int i = 0; i < 3; i++) {
		row = report_add_row(report, i < 2 ? KTALLY_ROW_PLAIN : KTALLY_ROW_TOTAL);
		row->keys[1] = i < 2 ? value_integer(i) : value_text(NULL);
		row->values[0] = value_integer((int64_t)(i + 1) << 30);
		row->values[1] = value_real((i + 1) << 20);
	}
	row = report_add_row(report, KTALLY_ROW_PLAIN);
	row->keys[0] = value_text("board\033[2J");
	row->values[2] = value_real(41.5);
}

static void tear_down(void)
{
	ktally_report_free(report);
	free(output);
}

TestSuite(report_devices, .init = set_up, .fini = tear_down);

static void render(uint64_t top)
{
	const struct ktally_writer_options options = {
		.size = sizeof(options), .format = "text", .top = top};
	struct ktally_writer *writer;
	struct ktally_error error;
	size_t size;

	free(output);

	FILE *stream = open_memstream(&output, &size);

	cr_assert_eq(ktally_writer_open(stream, &options, &writer, &error), 0);
	cr_assert_eq(ktally_write(writer, report, &error), 0);
	ktally_writer_close(writer);
	fclose(stream);
	tool_squeeze(output);
}

#define expect_text(part) cr_expect(strstr(output, part), "no \"%s\" in:\n%s", part, output)

Test(report_devices, each_family_has_only_its_rows_keys_and_columns)
{
	render(0);
	expect_text(
		"\nsocket dram_read dram_read_bw\n0 1.00 GiB 1.00 MiB/s\n1 2.00 GiB 2.00 MiB/s\n"
		"total 3.00 GiB 3.00 MiB/s\n\ndevice temperature\nboard");
	expect_text(" 41.5 C\nnot measured: energy_gpu, power_gpu: no graphics\n");
	cr_expect_null(strchr(output, '\033'));
}

Test(report_devices, top_cuts_each_family)
{
	render(1);
	expect_text("1.00 MiB/s\n... 1 more row (--top 0 shows all)\ntotal 3.00 GiB");
	expect_text(" 41.5 C\n");
}

Test(report_devices, units_are_scaled)
{
	static const struct {
		const char *unit;
		double value;
		const char *text;
	} cases[] = {
		{"J", 1500, " 1.50 kJ\n"},    {"W", 95.25, " 95.3 W\n"},
		{"Hz", 2.4e9, " 2.40 GHz\n"}, {"cycles", 80, " 80.0 cycles\n"},
		{"ratio", 0.125, " 12.5%\n"}, {"1/s", 2e6, " 2.00M/s\n"},
		{"MiB", 3, " 3.00 MiB\n"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		report->columns[2].unit = cases[i].unit;
		report->rows[2]->values[2] = value_real(cases[i].value);
		render(0);
		expect_text(cases[i].text);
	}
}
