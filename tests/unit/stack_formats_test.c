// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "support/tool.h"
#include "unit/made_up_profile.h"

static char *output;

static void tear_down(void)
{
	free(output);
	profile_end();
}

TestSuite(stack_formats, .init = profile_begin, .fini = tear_down);

static void print_as(const char *format)
{
	output = tool_run("cat %s", write_as(format));
}

static void run_pprof(const char *options)
{
	tool_require("go");
	free(output);
	output = tool_squeeze(
		tool_run("HOME=%s go tool pprof %s %s", directory, options, write_as("pprof")));
}

Test(stack_formats, json_has_each_frame_once)
{
	set_keys(add_stack(&cycles, "main|i:step|k:fault", 3), "web", 0);
	add_stack(&wall, "main|?", 1)->state = "blocked";
	report->stacks[1]->cut = true;
	((struct ktally_frame *)frame_named("main", 4))->symbol = "_Z4main";
	print_as("json");
	EXPECT_IN(output, "\"keys\": [{\"name\": \"container\", \"annotation\": false}, ");
	EXPECT_IN(output, "{\"name\": \"pod\", \"annotation\": true}]");
	EXPECT_IN(output, "\"main\": \"samples\"");
	EXPECT_IN(output,
		  "\"frames\": [{\"function\": \"fault\", \"binary\": \"[kernel]\", \"kernel\": "
		  "true}, {\"function\": \"step\", \"binary\": \"/bin/app\", \"build_id\": "
		  "\"abcd\", \"file\": \"app.c\", \"line\": 12, \"first_line\": 10, \"inlined\": "
		  "true}, {\"function\": \"main\", \"symbol\": \"_Z4main\", ");
	EXPECT_IN(output,
		  "{\"binary\": \"/lib/libfoo.so\", \"address\": \"0x1234\"}], \"stacks\": "
		  "[{\"key\": {\"container\": \"web\", \"cpu\": 0, \"pod\": \"shop\"}, \"frames\": "
		  "[0, 1, 2], \"measure\": \"cycles\", \"unit\": \"count\", \"samples\": 3, "
		  "\"weight\": 3000000, \"state\": null, \"cut\": false}, {\"key\": {}, "
		  "\"frames\": [3, 2], \"measure\": \"wall\", \"unit\": \"ns\", \"samples\": 1, "
		  "\"weight\": 1000000, \"state\": \"blocked\", \"cut\": true}]");
}

Test(stack_formats, folded_lines_are_merged_sorted_and_safe)
{
	add_stack(&cycles, "main|step|k:fault", 3);
	add_stack(&cycles, "main|?", 1);
	add_stack(&cycles, "main|i:step|k:fault", 4);
	add_stack(&cycles, "deep", 2)->cut = true;
	add_stack(&cycles, "", 5);
	add_stack(&cycles, "never", 0);
	set_keys(add_stack(&cycles, "a;b 9\n\033[2J\xff", 6), "w;b", 0);
	print_as("folded");
	cr_expect_str_eq(output, "[cut];deep 2\n[other] 5\nmain;[libfoo.so] 1\n"
				 "main;step;fault_[k] 7\nw:b;cpu=0;a:b 9\\x0a\\x1b[2J\\xff 6\n");
}

Test(stack_formats, folded_names_events_and_counts_time_for_states)
{
	add_stack(&wall, "main", 1)->state = "running";
	add_stack(&wall, "main", 2)->state = "blocked";
	add_stack(&wall, "main", 3)->state = "waiting";
	add_stack(&faults, "main", 4);
	print_as("folded");
	cr_expect_str_eq(output, "faults;main 4\nwall;main 1000000\nwall;main;[blocked] 2000000\n"
				 "wall;main;[waiting] 3000000\n");
}

Test(stack_formats, reports_without_stacks_are_refused)
{
	static const char *const formats[] = {"folded", "pprof", "flamegraph", "perf"};
	struct ktally_writer *writer;
	struct ktally_error error;

	report->has_stacks = false;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct ktally_writer_options options = {sizeof(options), .format = formats[i]};

		cr_expect_eq(ktally_writer_open(stdout, &options, &writer, &error), -EINVAL);
		EXPECT_IN(error.message, "ktally profile");
		options.flags = KTALLY_WRITE_STACKS;
		cr_assert_eq(ktally_writer_open(stdout, &options, &writer, NULL),
			     strcmp(formats[i], "perf") ? 0 : -EINVAL);
		if (writer)
			cr_expect_eq(ktally_write(writer, report, NULL), -EINVAL);
		ktally_writer_close(writer);
	}
}

Test(stack_formats, too_many_events_are_refused)
{
	const struct ktally_writer_options options = {sizeof(options), "pprof",
						      .flags = KTALLY_WRITE_STACKS};
	static struct ktally_column events[257];
	struct ktally_writer *writer;
	struct ktally_error error;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		events[i].name = arena_format(&report->arena, "event%zu", i);
		add_stack(&events[i], "main", 1);
	}
	cr_assert_eq(ktally_writer_open(stdout, &options, &writer, NULL), 0);
	cr_expect_eq(ktally_write(writer, report, &error), -EINVAL);
	EXPECT_IN(error.message, "at most 256 events");
	ktally_writer_close(writer);
}

Test(stack_formats, pprof_shows_the_top_and_the_traces)
{
	add_stack(&cycles, "?|k:idle", 0);
	set_keys(add_stack(&cycles, "main|often|i:step|leaf", 6), "web", 0);
	set_keys(add_stack(&cycles, "main|seldom|leaf", 2), "db", 1);
	add_stack(&cycles, "?|evil\033\xff", 1)->cut = true;
	add_stack(&cycles, "", 1);
	add_stack(&wall, "main|k:sleep", 5)->state = "blocked";
	report_add_loss(report, "samples", 3, "lower the rate");
	report_add_note(report, "a note");
	run_pprof("-top");
	EXPECT_IN(output, "File: app\nBuild ID: abcd\nlost: 3 samples: lower the rate\na note\n"
			  "Type: cycles\n");
	EXPECT_IN(output, "8000000 80.00% 80.00% 8000000 80.00% leaf\n");
	EXPECT_IN(output, "6000000 60.00% often\n");
	EXPECT_IN(output, "6000000 60.00% step (inline)\n");
	EXPECT_IN(output, "2000000 20.00% seldom\n");
	EXPECT_IN(output, "1000000 10.00% [other]\n");
	run_pprof("-traces -sample_index=samples");
	EXPECT_IN(output, " container: web\n");
	EXPECT_IN(output, " cpu: 0\n");
	EXPECT_IN(output, " 6 leaf\n step (inline)\n often\n main\n");
	EXPECT_IN(output, " 1 evil\\x1b\\xff\n [libfoo.so]\n [cut]\n");
	run_pprof("-top -lines -sample_index=wall -tagfocus=state=blocked");
	EXPECT_IN(output, "5ms 100% main app.c:12\n");
}

Test(stack_formats, pprof_opens_an_empty_profile_and_a_large_one)
{
	run_pprof("-raw");
	EXPECT_IN(output, "samples/count");
	for (unsigned int i = 0; i < 10000; i++)
		add_stack(&cycles, arena_format(&report->arena, "main|f%x", i * 2654435761U), 1);
	run_pprof("-top -sample_index=samples");
	EXPECT_IN(output, "10000 100% main\n");
}
