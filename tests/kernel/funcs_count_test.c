// SPDX-License-Identifier: BSD-2-Clause
/* Which calls of a C program's functions are counted. */
#include "timed.h"

SANDBOXED_SUITE(funcs_count);

static void expect_exact(const char *program, const char *options)
{
	json_object *report =
		timed_report(sandbox_text("%s leaf 300 framed 200 threads 500 forks 100", program),
			     "%s fn_leaf fn_framed fn_empty", options);

	expect_timed(report, "fn_leaf", 2900, 0);
	expect_timed(report, "fn_framed", 2600, 0);
	expect_equal(printed_count(report, "*"), 2);
	expect_equal(printed_count(report, "binary=%s", timed_path(program)), 2);
	expect_no_loss(report);
}

Test(funcs_count, threads_and_forks_of_a_pie_are_exact)
{
	expect_exact("subject-pie", "");
}

Test(funcs_count, exits_are_exact)
{
	expect_exact("subject-pie", "--returns exits");
}

Test(funcs_count, trampoline_is_exact_in_a_static_program)
{
	expect_exact("subject-static", "--returns trampoline");
}

Test(funcs_count, program_from_clang_and_lld_is_exact)
{
	expect_exact("subject-clang", "--returns exits");
}

Test(funcs_count, single_probes_are_exact)
{
	setenv("KTALLY_FALLBACK", sandbox_fallbacks("single-probes"), 1);
	expect_exact("subject-pie", "--returns exits");
	expect_exact("subject-pie", "--returns trampoline");
}

Test(funcs_count, count_only_has_calls_and_says_why_it_has_no_times)
{
	json_object *report = timed_report("subject-pie threads 500 jumps 100 nap 2",
					   "--count-only fn_leaf jump_inner fn_nap");

	expect_equal(printed_value(timed_row(report, "fn_leaf"), "calls"), 2000);
	expect_equal(printed_value(timed_row(report, "jump_inner"), "calls"), 100);
	expect_equal(printed_value(timed_row(report, "fn_nap"), "calls"), 2);
	expect_unmeasured(report, "total_ns");
	expect_unmeasured(report, "p99_ns");
	expect_unmeasured(report, "self_ns");
	expect_unmeasured(report, "net_mean_ns");
	expect_unmeasured(report, "unfinished");
}

Test(funcs_count, overlapping_patterns_count_a_call_once)
{
	json_object *report =
		timed_report("subject-pie leaf 70", "fn_leaf 'fn_le*' subject-pie:fn_leaf");

	expect_timed(report, "fn_leaf", 70, 0);
	expect_equal(printed_total(report, "calls"), 70);
}

static void expect_target_alone(const char *options)
{
	struct child *target = timed_start("subject-pie serve 0");
	struct child *stranger = timed_start("subject-pie serve 0");
	struct run *run = run_start("funcs fn_framed %s -p %d", options, target->pid);

	actor_send(stranger, "framed 700 threads 50");
	actor_do(target, "framed 300 threads 50");
	actor_await(stranger);
	timed_finish(stranger, "subject-pie framed 700 threads 50");
	expect_timed(run_stop(run), "fn_framed", 500, 0);
	expect_no_loss(run->final);
	timed_finish(target, "subject-pie framed 300 threads 50");
}

Test(funcs_count, untargeted_process_of_the_same_file_is_not_counted)
{
	expect_target_alone("--scope file");
}

Test(funcs_count, process_scope_covers_all_threads_and_no_stranger)
{
	expect_target_alone("--scope process");
}

Test(funcs_count, process_scope_covers_all_threads_with_single_probes)
{
	expect_target_alone(
		sandbox_text("--scope process --fallback %s", sandbox_fallbacks("single-probes")));
}

Test(funcs_count, process_scope_counts_a_fork_or_admits_being_late)
{
	json_object *report =
		timed_report("subject-pie framed 100 forks 100", "--scope process fn_framed");
	int64_t calls = printed_value(timed_row(report, "fn_framed"), "calls");

	expect_between(calls, printed_lost(report, "late-probes") ? 100 : 500, 500);
}

Test(funcs_count, rows_are_cut_by_thread)
{
	json_object *report = timed_report("subject-pie threads 250", "--by thread fn_framed");
	json_object *row;

	expect_equal(printed_count(report, "function=fn_framed"), 4);
	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		expect_equal(printed_value(row, "calls"), 250);
}

Test(funcs_count, intervals_add_up_to_the_total)
{
	const char *const columns[] = {"calls", "total_ns", "self_ns"};
	struct run *run = timed_run("subject-pie threads 5000 sleep 60 threads 5000",
				    "-I 20 fn_framed fn_leaf");

	expect_timed(run->final, "fn_framed", 40000, 0);
	cr_expect_gt(run->interval_count, 1);
	for (size_t column = 0; column < ARRAY_SIZE(columns); column++) {
		int64_t sum = 0;

		for (size_t i = 0; i < run->interval_count; i++)
			sum += printed_sum(run->intervals[i], columns[column], "*");
		expect_equal(sum, printed_sum(run->final, columns[column], "*"));
	}
}

Test(funcs_count, later_short_lived_pie_in_a_cgroup_is_exact_and_named)
{
	struct run *run = run_start("funcs %s:fn_framed --by comm,cgroup --cgroup $CG/%s",
				    timed_path("subject-pie"), sandbox_cgroup("jobs"));

	child_finish(
		child_start("actor join %s exec subject-pie framed 400", sandbox_cgroup("jobs/a")),
		TIMED_STATUS);
	child_finish(child_start("subject-pie framed 900"), TIMED_STATUS);
	expect_timed(run_stop(run), "fn_framed", 400, 0);
	expect_equal(printed_count(run->final, "comm=subject-pie cgroup=$CG/jobs/a"), 1);
	expect_no_loss(run->final);
}

Test(funcs_count, program_that_the_command_executes_is_exact)
{
	expect_timed(timed_report("sh -c 'subject-pie leaf 30; exec subject-pie leaf 40'",
				  "subject-pie:fn_leaf"),
		     "fn_leaf", 70, 0);
}

Test(funcs_count, call_in_progress_is_unseen_at_the_start_and_unfinished_at_the_end)
{
	struct child *program = timed_start("subject-pie hold 1 serve 0");
	struct run *run = run_start("funcs fn_hold fn_leaf --returns exits -p %d", program->pid);

	actor_do(program, "on");
	actor_do(program, "hold 2");
	expect_timed(run_stop(run), "fn_hold", 0, 1);
	expect_timed(run->final, "fn_leaf", 1, 0);
	cr_expect(printed_is_null(timed_row(run->final, "fn_hold"), "mean_ns"));
	actor_do(program, "on");
	child_finish(program, TIMED_STATUS);
}

Test(funcs_count, call_that_exits_is_unfinished)
{
	expect_timed(timed_report("subject-pie quit 0 quit 0 quit 7", "fn_quit"), "fn_quit", 2, 1);
}

Test(funcs_count, call_that_forks_is_counted_once)
{
	expect_timed(timed_report("subject-pie split 5", "--returns exits fn_fork"), "fn_fork", 5,
		     0);
	expect_timed(timed_report("subject-pie split 5", "--returns trampoline fn_fork"), "fn_fork",
		     5, 0);
}

Test(funcs_count, overflow_keeps_the_total_and_is_reported)
{
	json_object *report = timed_report("subject-pie forks 50 forks 50 forks 50 forks 50",
					   "--max-rows 8 --by process fn_framed fn_leaf");

	expect_equal(printed_total(report, "calls"), 1600);
	expect_equal(printed_sum(report, "calls", "*"), 1600);
	cr_expect_gt(printed_sum(report, "calls", "special=other"), 0);
	cr_expect_gt(json_object_object_length(printed_member(report, "lost")), 0);
}
