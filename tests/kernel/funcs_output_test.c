// SPDX-License-Identifier: BSD-2-Clause
/* The records and formats of `ktally funcs`, its listing, and its refusals. */
#include <elf.h>
#include <fcntl.h>

#include "timed.h"

SANDBOXED_SUITE(funcs_output);

Test(funcs_output, json_has_the_documented_columns)
{
	const char *const adding[] = {"calls", "total_ns", "self_ns"};
	const char *const others[] = {"unfinished", "mean_ns",	  "min_ns", "max_ns",
				      "p50_ns",	    "p90_ns",	  "p99_ns", "p999_ns",
				      "probe_ns",   "net_mean_ns"};
	json_object *report = timed_report("subject-pie leaf 1", "fn_leaf");
	json_object *columns = printed_member(report, "columns");

	cr_expect_str_eq(json_object_get_string(printed_member(report, "kind")), "funcs");
	expect_adds(columns, adding, ARRAY_SIZE(adding), true);
	expect_adds(columns, others, ARRAY_SIZE(others), false);
	cr_expect_null(json_object_object_get(columns, "errors"));
}

Test(funcs_output, slower_keeps_the_slow_record_with_its_caller_and_start)
{
	struct child *program = timed_start("subject-pie serve 0");
	struct run *run =
		run_start("funcs --calls --slower 150ms fn_leaf fn_sleep -p %d", program->pid);
	int64_t before, after;
	json_object *record;

	actor_do(program, "leaf 100 sleep 1");
	before = clock_ns(CLOCK_REALTIME);
	actor_do(program, "sleep 200");
	after = clock_ns(CLOCK_REALTIME);
	expect_timed(run_stop(run), "fn_leaf", 100, 0);
	expect_timed(run->final, "fn_sleep", 2, 0);
	cr_assert_eq(run->record_count, 1);
	record = run->records[0];
	cr_expect_str_eq(printed_key(record, "function"), "fn_sleep");
	cr_expect_str_eq(printed_key(record, "binary"), timed_path("subject-pie"));
	cr_expect_str_eq(printed_key(record, "comm"), "subject-pie");
	expect_equal(printed_integer(printed_member(record, "key"), "tid"), program->pid);
	expect_between(printed_value(record, "duration_ns"), 200 * MILLISECOND_NS, after - before);
	expect_between(printed_integer(record, "time_ns"), before - MILLISECOND_NS,
		       after - 199 * MILLISECOND_NS);
}

Test(funcs_output, unfinished_calls_have_records_too)
{
	struct run *run = timed_run("subject-pie jumps 100", "--calls jump_outer jump_inner");
	int64_t unfinished = 0;

	expect_equal(run->record_count, 200);
	for (size_t i = 0; i < run->record_count; i++)
		unfinished += json_object_get_int64(json_object_object_get(
			printed_member(run->records[i], "values"), "unfinished"));
	expect_equal(unfinished, 10);
}

static const char *printed_by(const char *arguments)
{
	struct child *child = child_start("ktally funcs %s", arguments);

	child_finish(child, TIMED_STATUS);
	return child->out.text;
}

Test(funcs_output, text_and_csv_have_the_rows)
{
	const char *text = printed_by("fn_leaf fn_sleep -- subject-pie leaf 77 sleep 100");
	const char *csv = printed_by("--format csv fn_leaf -- subject-pie leaf 77");

	expect_contains(text, " 77 ");
	cr_assert(strstr(text, "fn_sleep") && strstr(text, "fn_leaf"), "%s", text);
	cr_expect(strstr(text, "fn_sleep") < strstr(text, "fn_leaf"), "%s", text);
	expect_contains(csv, ",function,binary,calls,");
	expect_contains(csv, sandbox_text(",fn_leaf,%s,77,", timed_path("subject-pie")));
}

Test(funcs_output, perfetto_slices_nest_as_the_calls_did)
{
	double outer_start = 0, outer_end = 0;
	json_object *trace, *events;
	int slices = 0;

	printed_by("--calls --format perfetto -o trace fn_nap -- subject-pie nap 3");
	trace = json_object_from_file("trace");
	cr_assert(trace, "not JSON: %.2000s", sandbox_read("trace"));
	events = printed_member(trace, "traceEvents");
	for (size_t i = json_object_array_length(events); i-- > 0;) {
		json_object *event = json_object_array_get_idx(events, i);
		double start, end;

		if (strcmp(json_object_get_string(printed_member(event, "ph")), "X") != 0)
			continue;
		start = json_object_get_double(printed_member(event, "ts"));
		end = start + json_object_get_double(printed_member(event, "dur"));
		cr_expect_str_eq(json_object_get_string(printed_member(event, "name")), "fn_nap");
		cr_expect(end - start >= 10000);
		cr_expect(slices++ == 0 || (start > outer_start && end <= outer_end + 1));
		outer_start = start;
		outer_end = end;
	}
	expect_equal(slices, 3);
}

static const char *listed(json_object *report, const char *function, const char *column)
{
	json_object *values = printed_member(timed_row(report, function), "values");

	return json_object_get_string(printed_member(values, column)) ?: "null";
}

Test(funcs_output, listing_says_how_each_function_would_be_probed)
{
	json_object *c =
		run_once("ktally list functions subject-pie:fn_framed 'subject-pie:fiber_y*'");
	json_object *cpp = run_once("ktally list functions 'thrower:shop::*'");
	json_object *go = run_once("ktally list functions gopher:main.grow");

	expect_equal(printed_count(c, "*"), 2);
	cr_expect_str_eq(listed(c, "fn_framed", "binary"), timed_path("subject-pie"));
	cr_expect_str_eq(listed(c, "fn_framed", "returns"), "trampoline");
#ifdef __x86_64__
	cr_expect_str_eq(listed(c, "fn_framed", "entry"), "cheap");
#endif
	cr_expect_str_eq(listed(c, "fiber_yield", "returns"), "exits");
	cr_expect_str_eq(listed(cpp, "shop::risky(int)", "returns"), "exits");
	cr_expect_str_eq(listed(go, "main.grow", "returns"), "exits");
	cr_expect_geq(printed_value(timed_row(go, "main.grow"), "exits"), 2);
}

Test(funcs_output, listing_searches_a_process)
{
	struct child *program = timed_start("borrower serve 0");
	json_object *report =
		run_once("ktally list functions toy_work --returns exits -p %d", program->pid);

	cr_expect_str_eq(listed(report, "toy_work", "binary"), timed_path("libtoy.so.1"));
	cr_expect_str_eq(listed(report, "toy_work", "exits"), "1");
}

Test(funcs_output, no_match_is_explained_before_the_command_runs)
{
	child_output("cp %s bare", timed_path("subject-stripped"));
	run_expect_refusal(2, "fn_framed", "ktally funcs fn_farmed -- subject-pie leaf 1");
	run_expect_refusal(2, "stripped", "ktally funcs ./bare:fn_leaf -- ./bare leaf 1");
	run_expect_refusal(2, "inlined",
			   "ktally funcs 'subject-pie:only_inl*' -- subject-pie leaf 1");
	run_expect_refusal(2, "fn_framed", "ktally list functions subject-pie:fn_farmed");
}

Test(funcs_output, match_past_the_limit_is_refused_with_its_count)
{
	struct child *child = child_start("ktally funcs 'horde_*' -- crowd all 1");

	child_finish(child, 2);
	cr_expect(strstr(child->err.text, "20001") || strstr(child->err.text, "20,001"), "%s",
		  child->err.text);
	expect_equal(child->out.size, 0);
}

Test(funcs_output, damaged_and_foreign_files_are_named_as_such)
{
	const Elf64_Half machine = EM_RISCV;
	int file;

	child_output("head -c 3000 %s >cut", timed_path("subject-pie"));
	run_expect_refusal(2, "damaged", "ktally funcs ./cut:fn_leaf -- subject-pie leaf 1");
	sandbox_write(
		"prose",
		"These words are no program, though there are enough of them for a header.\n");
	run_expect_refusal(2, "ELF", "ktally funcs ./prose:fn_leaf -- subject-pie leaf 1");

	child_output("cp %s alien", timed_path("subject-pie"));
	file = open("alien", O_WRONLY);
	cr_assert_eq(pwrite(file, &machine, sizeof(machine), offsetof(Elf64_Ehdr, e_machine)),
		     sizeof(machine));
	close(file);
	run_expect_refusal(2, "alien", "ktally funcs ./alien:fn_leaf -- subject-pie leaf 1");
}

Test(funcs_output, bad_usage_is_refused_before_the_command_runs)
{
	run_expect_refusal(2, "function", "ktally funcs -- subject-pie leaf 1");
	run_expect_refusal(2, "exits",
			   "ktally funcs --returns exist fn_leaf -- subject-pie leaf 1");
	run_expect_refusal(2, "process",
			   "ktally funcs --scope world fn_leaf -- subject-pie leaf 1");
	run_expect_refusal(2, "count-only",
			   "ktally funcs --count-only --off-cpu fn_leaf -- subject-pie leaf 1");
}

Test(funcs_output, user_without_privilege_is_told_what_is_missing)
{
	child_output("cp %s .", timed_path("subject-static"));
	run_expect_refusal(125, "CAP_BPF", "%s funcs fn_leaf -- ./subject-static leaf 1",
			   run_as_nobody(0));
}
