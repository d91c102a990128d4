// SPDX-License-Identifier: BSD-2-Clause
/* C++, Rust and Go, whose runtimes walk the stack and die of a return trampoline. */
#include "timed.h"

#define GOROUTINES 40
#define LEVELS 50

SANDBOXED_SUITE(funcs_languages);

/* The program's function `hold` waits for us, and then unwinds or moves its stack. */
static void expect_to_survive_a_kill(const char *name, const char *functions)
{
	struct child *program = timed_start("%s hold", name);
	struct run *run = run_start("funcs %s -I 20 -p %d", functions, program->pid);

	actor_do(program, "on");
	run_fence(run);
	cr_expect_geq(printed_total(run_next_interval(run), "unfinished"), 1);
	kill(run->child->pid, SIGKILL);
	child_finish(run->child, -SIGKILL);
	timed_finish(program, name);
}

Test(funcs_languages, cpp_exceptions_leave_calls_unfinished)
{
	json_object *report =
		timed_report("thrower", "shop::risky shop::relay thrower:shop::attempt");

	expect_timed(report, "shop::risky(int)", 900, 100);
	expect_timed(report, "shop::relay(int)", 900, 100);
	expect_timed(report, "shop::attempt(int)", 1000, 0);
	expect_no_loss(report);
}

Test(funcs_languages, cpp_function_that_alone_is_probed_throws_to_its_caller)
{
	expect_timed(timed_report("thrower", "_ZN4shop5riskyEi"), "shop::risky(int)", 900, 100);
}

Test(funcs_languages, cpp_overloads_have_their_own_rows)
{
	json_object *both = timed_report("thrower", "shop::price");
	json_object *one = timed_report("thrower", "'shop::price(double)'");

	expect_timed(both, "shop::price(int)", 20, 0);
	expect_timed(both, "shop::price(double)", 10, 0);
	expect_equal(printed_total(one, "calls"), 10);
}

Test(funcs_languages, cpp_survives_a_kill_of_ktally_in_mid_call)
{
	expect_to_survive_a_kill("thrower", "shop::hold shop::relay shop::risky");
}

static void expect_rust_exact(const char *program, const char *functions)
{
	json_object *report = timed_report(program, "%s", functions);

	expect_timed(report, "crab::add", 1000, 0);
	expect_timed(report, "crab::risky", 900, 100);
	expect_no_loss(report);
}

Test(funcs_languages, rust_panics_leave_calls_unfinished)
{
	expect_rust_exact("crab", "crab::add crab::risky");
}

Test(funcs_languages, rust_names_match_mangled_or_not_in_both_schemes)
{
	expect_rust_exact("crab", "'_[ZR]*4crab3add*' '_[ZR]*4crab5risky*'");
	expect_rust_exact("crab-v0", "'_R*4crab3add' crab::risky");
}

Test(funcs_languages, rust_survives_a_kill_of_ktally_in_mid_call)
{
	expect_to_survive_a_kill("crab", "crab::hold crab::add crab::risky");
}

static void expect_go_exact(const char *program)
{
	json_object *report = timed_report(program, "main.work main.grow main.nap");
	json_object *row;

	expect_timed(report, "main.work", GOROUTINES, 0);
	expect_timed(report, "main.grow", GOROUTINES * LEVELS, 0);
	expect_timed(report, "main.nap", GOROUTINES, 0);
	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		cr_expect_geq(printed_value(row, "min_ns"), 10 * MILLISECOND_NS);
	expect_between(printed_value(timed_row(report, "main.nap"), "total_ns"), 1,
		       printed_value(timed_row(report, "main.work"), "total_ns"));
	expect_no_loss(report);
}

Test(funcs_languages, go_stacks_grow_and_sleep_in_many_goroutines)
{
	expect_go_exact("gopher");
}

Test(funcs_languages, go_without_symbols_is_exact)
{
	expect_go_exact("gopher-stripped");
}

Test(funcs_languages, go_count_only_counts_a_restarted_function_once)
{
	expect_equal(printed_total(timed_report("gopher", "--count-only main.grow"), "calls"),
		     GOROUTINES * LEVELS);
}

Test(funcs_languages, go_tree_follows_each_goroutine)
{
	json_object *report = timed_report("gopher", "--tree main.work main.nap");

	expect_equal(printed_sum(report, "calls", "path=main.work;main.nap"), GOROUTINES);
	expect_equal(printed_count(report, "*"), 2);
}

Test(funcs_languages, go_records_carry_the_goroutines_own_ids)
{
	struct run *run = timed_run("gopher ids", "--calls main.work");

	cr_assert_eq(run->record_count, GOROUTINES);
	for (size_t i = 0; i < run->record_count; i++) {
		int64_t id = printed_value(run->records[i], "goroutine");

		expect_contains(run->child->err.text, sandbox_text("id %" PRId64 "\n", id));
		for (size_t earlier = 0; earlier < i; earlier++)
			cr_assert_neq(printed_value(run->records[earlier], "goroutine"), id);
	}
}

Test(funcs_languages, go_off_cpu_adds_up_though_goroutines_change_threads)
{
	json_object *report = timed_report("gopher", "--off-cpu main.nap");

	expect_timed(report, "main.nap", GOROUTINES, 0);
	expect_equal(printed_total(report, "running_ns") + printed_total(report, "cpu_wait_ns") +
			     printed_total(report, "blocked_ns"),
		     printed_total(report, "total_ns"));
}

Test(funcs_languages, go_never_gets_the_trampoline)
{
	struct child *child = child_start("ktally funcs --returns trampoline main.grow -- gopher");
	int status = child_wait(child);

	cr_expect(status == 2 || status == 125, "status %d:\n%.2000s", status, child->err.text);
	expect_contains(child->err.text, "Go");
	cr_expect_null(strstr(child->err.text, "fatal error"));
}

Test(funcs_languages, go_survives_a_kill_of_ktally_in_mid_call)
{
	expect_to_survive_a_kill("gopher", "main.hold main.grow");
}
