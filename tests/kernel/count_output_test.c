// SPDX-License-Identifier: BSD-2-Clause
/* Where reports go, and what they look like there. */
#include "base/text.h"
#include "harness.h"

SANDBOXED_SUITE(count_output);

static int lines_in(const char *text)
{
	int lines = 0;

	for (; *text; text++)
		lines += *text == '\n';
	return lines;
}

Test(count_output, json_has_the_documented_frame)
{
	json_object *report = run_report("count -- actor exit 0");
	json_object *columns = printed_member(report, "columns");
	json_object *clock = printed_member(columns, "task-clock");

	expect_equal(printed_integer(report, "schema"), 1);
	cr_expect_str_eq(json_object_get_string(printed_member(report, "kind")), "count");
	cr_expect_str_eq(json_object_get_string(printed_member(clock, "unit")), "ns");
	cr_expect(json_object_get_boolean(printed_member(clock, "adds")));
	cr_expect(!json_object_get_boolean(printed_member(printed_member(columns, "IPC"), "adds")));
	expect_equal(json_object_object_length(columns), 7);
	expect_equal(json_object_object_length(printed_member(report, "lost")), 0);
}

Test(count_output, timeline_goes_to_a_file_and_the_commands_streams_are_intact)
{
	struct child *child =
		child_start("ktally count --format json -I 20 -o run-%%p.json -e " CALLS
			    " -- actor say 1 out calls 5 sleep 100 say 2 err calls 6");
	struct run *run;

	child_finish(child, 0);
	cr_expect_str_eq(child->out.text, "out\n");
	cr_expect(text_after(child_line(child, &child->err), MEASURING), "%s", child->err.text);
	cr_expect_str_eq(child->err.text + child->err.taken, "err\n");

	run = run_adopt(child_start("sh -c 'echo " MEASURING " >&2; cat run-%d.json'", child->pid));
	expect_equal(printed_total(run_finish(run, 0), CALLS), 11);
	cr_expect_geq(run->interval_count, 2);
}

Test(count_output, commands_stdout_makes_way_for_json_but_not_for_text)
{
	struct run *run = run_start("count -- actor say 1 greeting");
	struct child *text = child_start("ktally count -q -- actor say 1 greeting");

	run_finish(run, 0);
	expect_contains(run->child->err.text, "\ngreeting\n");
	child_finish(text, 0);
	cr_expect(text_after(text->out.text, "greeting\n"), "%s", text->out.text);
	expect_contains(text->out.text, "task-clock");
	cr_expect_str_empty(text->err.text, "-q let this through: %s", text->err.text);
}

Test(count_output, command_inherits_no_descriptor_and_no_signal_setting)
{
	const char *probe = "sh -c 'ls /proc/self/fd; grep -e SigBlk -e SigIgn /proc/self/status'";
	const char *alone = child_output("%s", probe);
	const char *measured = child_output("ktally count -o report -- %s", probe);

	cr_expect_str_eq(measured, alone);
}

Test(count_output, csv_with_intervals_can_be_summed)
{
	struct child *child = child_start("ktally count --format csv -I 20 -e " CALLS
					  " -- actor repeat 10 { calls 100 sleep 10 }");
	int64_t sum = 0;

	child_finish(child, 0);
	cr_assert_str_eq(child_line(child, &child->out),
			 "start_ns,end_ns,target," CALLS ",coverage,lost,special");
	for (const char *line; (line = child_line(child, &child->out));) {
		for (int cell = 0; cell < 3; cell++)
			line += strcspn(line, ",") + 1;
		sum += strtoll(line, NULL, 10);
	}
	expect_equal(sum, 1000);
	cr_expect_geq(lines_in(child->out.text), 3);
}

Test(count_output, sort_and_top_order_and_cut)
{
	json_object *report =
		run_report("count --by comm --sort " CALLS " --top 2 -e task-clock," CALLS
			   " -- actor fork { name few calls 1 burn 20 } "
			   "fork { name most calls 300 } fork { name some calls 20 } reap");

	cr_assert_eq(printed_count(report, "*"), 2);
	cr_expect_str_eq(printed_key(printed_row_at(report, 0), "comm"), "most");
	cr_expect_str_eq(printed_key(printed_row_at(report, 1), "comm"), "some");
	expect_equal(printed_total(report, CALLS), 321);
}

Test(count_output, closed_pipe_ends_the_run_quietly)
{
	struct run *run = run_start("count --cgroup $CG/%s -I 10", sandbox_cgroup("web"));
	struct child *child = run->child;

	run_next_interval(run);
	close(child->out.descriptor);
	child->out.descriptor = -1;
	child_finish(child, 0);
	cr_expect_str_empty(child->err.text + child->err.taken, "it said: %s", child->err.text);
}

Test(count_output, full_disk_is_an_error)
{
	run_expect_refusal(125, "space", "ktally count -o /dev/full -- actor exit 0");
	run_expect_refusal(125, "space", "ktally count --cgroup $CG/%s -I 10 >/dev/full",
			   sandbox_cgroup("web"));
}

#define HOSTILE_CGROUP "a\"b,c\\\033[2J\t\xff\xc3\xa9"
#define HOSTILE_COMM "=1+1\n\033]0;x\a\","

static const char *report_on_hostile_names(const char *format)
{
	sandbox_cgroup("shop/" HOSTILE_CGROUP);
	return child_output("ktally count --format %s --cgroup $CG/shop --by cgroup,comm -e " CALLS
			    " -- actor name '" HOSTILE_COMM "' join 'shop/" HOSTILE_CGROUP
			    "' calls 77",
			    format);
}

Test(count_output, hostile_names_stay_text_in_json)
{
	const char *output = report_on_hostile_names("json");
	json_object *report = printed_parse(sandbox_text("%.*s", (int)strlen(output) - 1, output));
	json_object *row = printed_row(report, "special=null");

	expect_equal(printed_value(row, CALLS), 77);
	cr_expect_str_eq(printed_key(row, "comm"), HOSTILE_COMM);
	expect_contains(printed_key(row, "cgroup"), "/shop/a\"b,c\\\033[2J\t");
	expect_contains(printed_key(row, "cgroup"), "\xc3\xa9");
}

Test(count_output, hostile_names_cannot_drive_a_terminal)
{
	const char *output = report_on_hostile_names("text");

	cr_expect_null(strpbrk(output, "\033\a\t\xff"), "%s", output);
	cr_expect_null(strstr(output, "=1+1\n"), "%s", output);
	expect_contains(output, "=1+1");
}

Test(count_output, hostile_names_stay_one_cell_each_in_csv)
{
	const char *output = report_on_hostile_names("csv");
	bool quoted = false;
	int records = 0;
	int commas = 0;

	for (const char *byte = output; *byte; byte++) {
		quoted ^= *byte == '"';
		commas += !quoted && *byte == ',';
		records += !quoted && *byte == '\n';
	}
	expect_equal(records, 2);
	expect_equal(commas, 2 * (int64_t)(strstr(output, ",container,") ? 8 : 7));
	cr_expect(!strstr(output, ",=") && !strstr(output, ",\"="), "a formula in: %s", output);
	expect_contains(output, ",77,");
}
