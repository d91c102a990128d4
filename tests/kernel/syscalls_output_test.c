// SPDX-License-Identifier: BSD-2-Clause
/* The formats of `ktally syscalls`, its listing, and its usage errors. */
#include <sys/syscall.h>

#include "harness.h"

#define CROWD                                                                                      \
	"--max-rows 8 --by process --only getppid -- "                                             \
	"actor repeat 40 { fork { await calls 100 } } release 40 reap"

SANDBOXED_SUITE(syscalls_output);

Test(syscalls_output, json_has_the_documented_columns)
{
	const char *const adding[] = {"calls",	    "errors",	   "total_ns",
				      "running_ns", "cpu_wait_ns", "blocked_ns"};
	const char *const others[] = {"unfinished", "unfinished_ns", "mean_ns", "min_ns", "max_ns",
				      "p50_ns",	    "p90_ns",	     "p99_ns",	"p999_ns"};
	json_object *report = run_report("syscalls --off-cpu -- actor calls 1");
	json_object *columns = printed_member(report, "columns");

	cr_expect_str_eq(json_object_get_string(printed_member(report, "kind")), "syscalls");
	expect_adds(columns, adding, ARRAY_SIZE(adding), true);
	expect_adds(columns, others, ARRAY_SIZE(others), false);
	expect_equal(json_object_object_length(columns), ARRAY_SIZE(adding) + ARRAY_SIZE(others));
	cr_expect_null(json_object_object_get(printed_row(report, "syscall=getppid"), "histogram"));
}

/* The cell of a line under that name of the header. Neither may hold a quoted comma. */
static const char *cell(const char *header, const char *line, const char *name)
{
	const char *wanted = sandbox_text(",%s,", name);
	const char *padded = sandbox_text(",%s,", header);
	const char *place = strstr(padded, wanted);

	cr_assert(place && line, "no \"%s\" in %s", name, header);
	for (; padded < place; padded++) {
		if (*padded != ',')
			continue;
		line = strchr(line, ',');
		cr_assert(line++, "too few cells for \"%s\"", name);
	}
	return sandbox_text("%.*s", (int)strcspn(line, ","), line);
}

Test(syscalls_output, csv_has_a_line_for_each_row)
{
	struct child *child = child_start(
		"ktally syscalls --format csv --only getppid,exit_group -- actor calls 70");
	const char *header = child_line(child, &child->out);
	const char *line = child_line(child, &child->out);

	cr_expect_str_eq(cell(header, line, "syscall"), "getppid");
	cr_expect_str_eq(cell(header, line, "calls"), "70");
	cr_expect_str_eq(cell(header, line, "lost"), "0");
	line = child_line(child, &child->out);
	cr_expect_str_eq(cell(header, line, "unfinished"), "1");
	cr_expect_str_eq(cell(header, line, "p99_ns"), "");
	cr_expect_null(child_line(child, &child->out));
	child_finish(child, 0);
}

Test(syscalls_output, csv_has_a_line_for_each_record)
{
	struct child *child = child_start("ktally syscalls --format csv --calls --only close -- "
					  "actor repeat 3 { syscall %d,900 }",
					  SYS_close);
	const char *header = child_line(child, &child->out);

	for (int i = 0; i < 3; i++) {
		const char *line = child_line(child, &child->out);

		cr_expect_str_eq(cell(header, line, "comm"), "actor");
		cr_expect_str_eq(cell(header, line, "errno"), "EBADF");
		expect_equal(strtoll(cell(header, line, "arg0"), NULL, 0), 900);
	}
	cr_expect_null(child_line(child, &child->out));
	child_finish(child, 0);
}

Test(syscalls_output, text_puts_the_slowest_first_and_names_errnos)
{
	const char *text = child_output(
		"ktally syscalls -- actor calls 77 sleep 200 syscall %d,900", SYS_close);

	expect_contains(text, " 77 ");
	expect_contains(text, "p99");
	expect_contains(text, "EBADF");
	cr_assert(strstr(text, "clock_nanosleep") && strstr(text, "getppid"), "%s", text);
	cr_expect(strstr(text, "clock_nanosleep") < strstr(text, "getppid"), "%s", text);
}

Test(syscalls_output, text_records_hold_no_control_character_from_a_name)
{
	const char *text = child_output("ktally syscalls --calls --only close -- "
					"actor name 'a\033[2Jb' syscall %d,900",
					SYS_close);

	expect_contains(text, "[2Jb");
	expect_contains(text, "EBADF");
	cr_expect_null(strchr(text, '\033'));
}

Test(syscalls_output, overflow_is_reported_in_text_and_fails_a_strict_run)
{
	const char *text = child_output("ktally syscalls " CROWD);

	expect_contains(text, "other");
	expect_contains(text, "--max-rows");
	expect_equal(printed_total(run_finish(run_start("syscalls --strict " CROWD), 125), "calls"),
		     4000);
}

static bool has_text(json_object *event, const char *name, const char *text)
{
	return strcmp(json_object_get_string(json_object_object_get(event, name)) ?: "", text) == 0;
}

Test(syscalls_output, perfetto_trace_has_a_slice_for_each_call)
{
	json_object *trace, *events;
	int sleeps = 0, calls = 0;

	child_output(
		"ktally syscalls --calls --format perfetto -o trace -- actor calls 5 sleep 20");
	trace = json_object_from_file("trace");
	cr_assert(trace, "not JSON: %.2000s", sandbox_read("trace"));
	events = printed_member(trace, "traceEvents");
	for (size_t i = 0; i < json_object_array_length(events); i++) {
		json_object *event = json_object_array_get_idx(events, i);

		if (!has_text(event, "ph", "X"))
			continue;
		cr_expect(printed_integer(event, "tid") > 0 && printed_member(event, "ts"));
		calls += has_text(event, "name", "getppid");
		if (!has_text(event, "name", "clock_nanosleep"))
			continue;
		sleeps++;
		expect_between(json_object_get_int64(printed_member(event, "dur")), 20000, 2000000);
	}
	expect_equal(calls, 5);
	expect_equal(sleeps, 1);
}

Test(syscalls_output, listing_has_the_names)
{
	const char *text = child_output("ktally list syscalls getppid");

	expect_contains(text, "getppid");
	expect_contains(text, sandbox_text(" %d", SYS_getppid));
	cr_expect_null(strstr(text, "openat"));
}

Test(syscalls_output, bad_usage_is_refused_before_the_command_runs)
{
	run_expect_refusal(2, "--slower",
			   "ktally syscalls --calls --slower soon -- actor say 1 ran");
	run_expect_refusal(2, "page-faults", "ktally syscalls -e page-fualts -- actor say 1 ran");
}
