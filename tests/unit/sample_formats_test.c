// SPDX-License-Identifier: BSD-2-Clause
/* Made-up samples of this very program, as ktally prints them and as perf reads them. */
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/report.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/tool.h"

#define EXPECT_PART(part) cr_expect(strstr(output, part), "no \"%s\" in:\n%s", part, output)
#define KERNEL_TEXT 0xffffffff81000000

static const struct ktally_column columns[] = {
	{"pid", .unit = ""}, {"tid", .unit = ""},    {"comm", .unit = ""},
	{"cpu", .unit = ""}, {"period", .unit = ""},
};
static const struct perf_event_attr clock_event = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof(clock_event),
	.sample_period = 1000,
	.sample_type = PERF_SAMPLE_STACK_USER | PERF_SAMPLE_READ,
};

static struct ktally_field fields[ARRAY_SIZE(columns)];
static struct ktally_record record;
static struct ktally_mapping mapping;
static char program[PATH_MAX], path[PATH_MAX], *directory, *output, *build_id;
static struct ktally_writer *writer;
static FILE *stream;

static void set_up(void)
{
	/* No task has these ids; perf would look for the files in its mount namespace. */
	const struct ktally_value values[] = {value_integer(5000007), value_integer(5000008),
					      value_text("app"), value_integer(1),
					      value_integer(1000)};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fields[i] = (struct ktally_field){&columns[i], values[i]};
	record = (struct ktally_record){1766664000000000000,  "cpu-clock", fields, 4, fields + 4, 1,
					.event = &clock_event};
	directory = scratch_create();
	snprintf(path, sizeof(path), "%s/out", directory);
}

static void tear_down(void)
{
	free(output);
	free(build_id);
	scratch_remove(directory);
}

TestSuite(sample_formats, .init = set_up, .fini = tear_down);

/* Mode "a" cannot go back to the start, so perf.data takes the form for pipes. */
static void begin(const char *format, const char *mode)
{
	const struct ktally_writer_options options = {
		sizeof(options), format, .flags = KTALLY_WRITE_RECORDS | KTALLY_WRITE_SAMPLES};

	unlink(path);
	stream = fopen(path, mode);
	cr_assert_eq(ktally_writer_open(stream, &options, &writer, NULL), 0);
}

static void end(uint64_t lost)
{
	struct ktally_report *report = report_create("profile");

	report_add_row(report, KTALLY_ROW_TOTAL);
	report_add_loss(report, "samples", lost, "");
	cr_assert_eq(ktally_write(writer, report, NULL), 0);
	report->final = true;
	cr_assert_eq(ktally_write(writer, report, NULL), 0);
	ktally_report_free(report);
	ktally_writer_close(writer);
	fclose(stream);
}

static void put(const struct ktally_frame *const *stack, size_t depth, int times)
{
	record.stack = stack;
	record.stack_depth = depth;
	for (; times--; record.time_ns += 1000)
		cr_assert_eq(ktally_write_record(writer, &record, NULL), 0);
}

static void print_sample_as(const char *format)
{
	static const struct ktally_frame inner = {0x401010,	   .inlined = true,
						  "step<a;b>\033", .binary = "/bin/app",
						  .file = "a.h",   .line = 3};
	static const struct ktally_frame outer = {0x401010, .function = "main",
						  .binary = "/bin/app", .binary_address = 0x1010,
						  .function_start = 0x1000};
	static const struct ktally_frame bare = {0x7f20, .binary = "/x.so", .binary_address = 0x20};
	static const struct ktally_branch branch = {&outer, &bare, 9, .mispredicted = true};
	static const struct ktally_branch *const branches[] = {&branch};

	begin(format, "w");
	record.branches = branches;
	record.branch_count = 1;
	put((const struct ktally_frame *[]){&inner, &outer, &bare}, 3, 1);
	end(0);
	free(output);
	output = tool_run("cat %s", path);
}

Test(sample_formats, frames_and_branches_are_named)
{
	print_sample_as("text");
	EXPECT_PART("\n    step<a;b>\\x1b (/bin/app) a.h:3 inlined\n    main+0x10 (/bin/app)\n"
		    "    0x7f20 (/x.so)\n    branch main+0x10 -> 0x7f20 mispredicted cycles=9\n");
	print_sample_as("csv");
	EXPECT_PART("period,stack,branches,lost\n");
	EXPECT_PART(",\"step<a:b>\\x1b (/bin/app) a.h:3 inlined;main+0x10 (/bin/app);0x7f20 "
		    "(/x.so)\",main+0x10 -> 0x7f20 mispredicted cycles=9,0\n");
	print_sample_as("perfetto");
	EXPECT_PART("\"0x7f20 (/x.so)\"], \"branches\": [\"main+0x10 -> 0x7f20 mispredicted ");
	print_sample_as("json");
	EXPECT_PART("\"file\": \"a.h\", \"line\": 3, \"inlined\": true}, ");
	EXPECT_PART("\"branches\": [{\"from\": {\"address\": \"0x401010\", \"function\": \"main\", "
		    "\"binary\": \"/bin/app\", \"offset\": \"0x10\"}, \"to\": {\"address\": "
		    "\"0x7f20\", \"binary\": \"/x.so\", \"binary_address\": \"0x20\"}, \"cycles\": "
		    "9, \"mispredicted\": true, \"predicted\": false}]");
}

static void find_own_code(void)
{
	char *line = tool_run("grep -m1 ' r-xp ' /proc/%d/maps", getpid()), *at;

	mapping.start = strtoull(line, &at, 16);
	mapping.end = strtoull(at + 1, &at, 16);
	mapping.offset = strtoull(at + strlen(" r-xp "), NULL, 16);
	mapping.path = realpath("/proc/self/exe", program);
	free(line);
	tool_require("perf");
	build_id = tool_run("perf buildid-list -i '%s' | tr -d '\\n'", program);
}

#define FRAME_IN(function)                                                                         \
	((struct ktally_frame){(uintptr_t)(function) + 1, .build_id = build_id,                    \
			       .mapping = &mapping})

static void run_perf(const char *command)
{
	free(output);
	output = tool_squeeze(tool_run("HOME=%s perf %s -i %s", directory, command, path));
}

static void write_two_events(const char *mode)
{
	const struct perf_event_attr tracepoint = {PERF_TYPE_TRACEPOINT, .config = 316};
	struct ktally_frame hot = FRAME_IN(random_next), cold = FRAME_IN(scratch_write);
	struct ktally_frame caller = FRAME_IN(tool_squeeze), inlined = caller;

	inlined.inlined = true;
	begin("perf", mode);
	put((const struct ktally_frame *[]){&hot, &inlined, &caller}, 3, 2);
	/* From another CPU, and older than all before it. */
	record.time_ns -= 1000000;
	put((const struct ktally_frame *[]){&hot, &caller}, 2, 1);
	record.time_ns += 2000000;
	fields[2].value = value_text("renamed");
	put((const struct ktally_frame *[]){&cold}, 1, 1);
	record.event = &tracepoint;
	record.name = "sched:sched_switch";
	put((const struct ktally_frame *[]){&caller}, 1, 5);
	end(11);
}

static void expect_two_events(void)
{
	run_perf("report --stdio --no-children -g none --sort comm,sym");
	EXPECT_PART("# Total Lost Samples: 11\n");
	EXPECT_PART("of event 'cpu-clock'\n# Event count (approx.): 4000\n");
	EXPECT_PART("75.00% app [.] random_next");
	EXPECT_PART("25.00% renamed [.] scratch_write");
	EXPECT_PART("of event 'sched:sched_switch'\n");
	EXPECT_PART("100.00% renamed [.] tool_squeeze");
	run_perf("report --stdio --no-inline --no-children -g folded,0,caller,count --sort sym");
	EXPECT_PART("\n3 tool_squeeze;random_next\n");
	run_perf("script -F comm,pid,tid,cpu,time");
	EXPECT_PART("app 5000007/5000008 [001] 1766664000.000001");
}

Test(sample_formats, perf_reads_a_file)
{
	find_own_code();
	write_two_events("w");
	expect_two_events();
	run_perf("buildid-list");
	cr_assert_eq(strlen(build_id), 40);
	EXPECT_PART(build_id);
	run_perf("report --header-only");
	EXPECT_PART("# perf version : ktally ");
}

Test(sample_formats, perf_reads_the_form_for_pipes)
{
	find_own_code();
	write_two_events("a");
	expect_two_events();
	free(output);
	output = tool_run("cat %s | HOME=%s perf report --stdio -i -", path, directory);
	EXPECT_PART("random_next");
}

Test(sample_formats, perf_reads_branches)
{
	struct ktally_frame from, to;
	const struct ktally_branch branch = {&from, &to, 9, .mispredicted = true};
	const struct ktally_branch *const branches[] = {&branch};

	find_own_code();
	from = FRAME_IN(tool_squeeze);
	to = FRAME_IN(random_next);
	record.branches = branches;
	record.branch_count = 1;
	begin("perf", "w");
	put((const struct ktally_frame *[]){&to}, 1, 1);
	end(0);
	run_perf("script -F brstacksym");
	EXPECT_PART("tool_squeeze+0x1/random_next+0x1/M/-/-/9");
	run_perf("report --stdio");
	EXPECT_PART("Source Symbol");
}

Test(sample_formats, perf_is_told_of_each_map_and_of_each_change)
{
	const struct ktally_mapping maps[] = {
		{0x1000, 0x3000, 0, "/a"},
		{0x2000, 0x4000, 0, "/b"},
		{KERNEL_TEXT, KERNEL_TEXT + 4096, KERNEL_TEXT, "[kernel]"}};
	const struct ktally_frame a = {0x2800, .mapping = &maps[0]},
				  b = {0x2800, .mapping = &maps[1]};
	const struct ktally_frame kernel = {KERNEL_TEXT + 8, true, .mapping = &maps[2]};
	static const struct ktally_frame *deep[10000];

	tool_require("perf");
	for (size_t i = 0; i < ARRAY_SIZE(deep); i++)
		deep[i] = &a;
	begin("perf", "w");
	put(deep, ARRAY_SIZE(deep), 1);
	put((const struct ktally_frame *[]){&b}, 1, 2);
	put((const struct ktally_frame *[]){&a}, 1, 3);
	put((const struct ktally_frame *[]){&kernel, &a}, 2, 2);
	end(0);
	run_perf("report --stdio --no-children -g none --sort dso");
	EXPECT_PART("50.00% a");
	EXPECT_PART("25.00% b");
	EXPECT_PART("25.00% [kernel.");
	run_perf("report --stats");
	EXPECT_PART("MMAP2 events: 4 ");
	EXPECT_PART("COMM events: 1 ");
}

Test(sample_formats, perf_opens_an_empty_run)
{
	tool_require("perf");
	begin("perf", "w");
	record.event = NULL;
	cr_expect_eq(ktally_write_record(writer, &record, NULL), -EINVAL);
	end(0);
	run_perf("report --stdio");
	EXPECT_PART("has no samples");
}
