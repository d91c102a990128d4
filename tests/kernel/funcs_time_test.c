// SPDX-License-Identifier: BSD-2-Clause
/* How long functions take, and what they spend it on. */
#include "timed.h"

/* Other work on the machine only ever adds time, so the best of a few runs shows the accuracy. */
#define ATTEMPTS 5

SANDBOXED_SUITE(funcs_time);

static void expect_empty_function_to_net_little(const char *returns)
{
	int64_t mean = 0, net = 0;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		json_object *row = timed_row(
			timed_report("subject-pie empty 20000", "--returns %s fn_empty", returns),
			"fn_empty");
		int64_t probe = printed_value(row, "probe_ns");

		mean = printed_value(row, "mean_ns");
		net = printed_value(row, "net_mean_ns");
		cr_assert_gt(probe, 0);
		expect_between(net, mean - probe - 1, mean > probe ? mean - probe + 1 : 0);
		/* The median stands in for a mean that a busy machine has spoilt. */
		if (attempt >= ATTEMPTS / 2) {
			mean = printed_value(row, "p50_ns");
			net = mean - probe;
		}
		if (net < 300 || net < mean / 4)
			return;
	}
	cr_assert_fail("an empty function nets %" PRId64 " ns of %" PRId64, net, mean);
}

Test(funcs_time, accuracy_of_an_empty_function)
{
	expect_empty_function_to_net_little("trampoline");
	expect_empty_function_to_net_little("exits");
}

static void expect_spin_within_5_percent(const char *returns)
{
	int64_t net = 0;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		json_object *row = timed_row(
			timed_report("subject-pie spin 500", "--returns %s fn_spin", returns),
			"fn_spin");

		/* The minimum stands in for a mean that a busy machine has spoilt. */
		net = attempt < ATTEMPTS - 1
			      ? printed_value(row, "net_mean_ns")
			      : printed_value(row, "min_ns") - printed_value(row, "probe_ns");
		if (net >= 47500 && net <= 52500)
			break;
	}
	expect_between(net, 47500, 52500);
}

Test(funcs_time, accuracy_of_a_spin_of_50_us)
{
	expect_spin_within_5_percent("trampoline");
	expect_spin_within_5_percent("exits");
}

Test(funcs_time, accuracy_of_self_time_without_the_callees_probes)
{
	int64_t self = 0, total = 0;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		json_object *report = timed_report("subject-pie framed 20000", "fn_framed fn_leaf");
		json_object *caller = timed_row(report, "fn_framed");
		json_object *callee = timed_row(report, "fn_leaf");

		cr_assert_gt(printed_value(caller, "probe_ns"), printed_value(callee, "probe_ns"));
		self = printed_value(caller, "self_ns");
		total = printed_value(caller, "total_ns") - printed_value(callee, "total_ns");
		if (self < total * 3 / 4)
			break;
	}
	expect_between(self, 0, total * 3 / 4);
}

Test(funcs_time, note_says_when_probing_dominates)
{
	json_object *hot = timed_report("subject-pie empty 200000", "fn_empty");
	json_object *slow = timed_report("subject-pie sleep 20", "fn_sleep");

	expect_contains(printed_notes(hot), "dominat");
	expect_contains(printed_notes(hot), "fn_empty");
	cr_expect_null(strstr(printed_notes(slow), "dominat"));
}

/* Its own sleeps are in it, and its callees are not. */
static void expect_self_time(json_object *row, int64_t slept_ms, int64_t callees_ns)
{
	int64_t rest = printed_value(row, "total_ns") - callees_ns;

	expect_between(printed_value(row, "self_ns"), slept_ms * MILLISECOND_NS * 9 / 10, rest);
	cr_expect_geq(printed_value(row, "self_ns"), rest - MILLISECOND_NS - sandbox.pause_ns);
}

Test(funcs_time, self_time_leaves_out_timed_callees)
{
	json_object *report = timed_report("subject-pie tree 3", "tree_root tree_branch");
	json_object *branch = timed_row(report, "tree_branch");

	expect_self_time(timed_row(report, "tree_root"), 18, printed_value(branch, "total_ns"));
	expect_self_time(branch, 66, 0);
}

Test(funcs_time, tree_has_a_row_for_each_path)
{
	json_object *report = timed_report("subject-pie tree 3", "--tree 'tree_*'");
	json_object *root = printed_row(report, "path=tree_root depth=0");
	json_object *branch =
		printed_row(report, "path=tree_root;tree_branch caller=tree_root depth=1");
	json_object *near =
		printed_row(report, "path=tree_root;tree_leaf function=tree_leaf depth=1");
	json_object *far = printed_row(report, "path=tree_root;tree_branch;tree_leaf "
					       "function=tree_leaf caller=tree_branch depth=2");

	expect_equal(printed_count(report, "*"), 4);
	expect_equal(printed_value(root, "calls"), 3);
	expect_equal(printed_value(branch, "calls"), 6);
	expect_equal(printed_value(near, "calls"), 3);
	expect_equal(printed_value(far, "calls"), 6);
	expect_self_time(root, 15,
			 printed_value(branch, "total_ns") + printed_value(near, "total_ns"));
	expect_self_time(branch, 60, printed_value(far, "total_ns"));
	expect_self_time(far, 6, 0);
}

Test(funcs_time, tree_recovers_from_a_longjmp)
{
	json_object *report =
		timed_report("subject-pie jumps 100 leaf 5", "--tree 'jump_*' fn_leaf");
	json_object *inner = printed_row(report, "path=jump_outer;jump_middle;jump_inner");

	expect_equal(printed_value(inner, "calls"), 90);
	expect_equal(printed_value(inner, "unfinished"), 10);
	expect_equal(printed_sum(report, "calls", "path=fn_leaf"), 5);
	expect_equal(printed_count(report, "*"), 4);
}

Test(funcs_time, off_cpu_tells_a_sleep_from_work)
{
	json_object *report = timed_report("subject-pie sleep 100 burn 50 sleep 100",
					   "--off-cpu fn_sleep fn_burn");
	json_object *sleeps = timed_row(report, "fn_sleep");
	json_object *burns = timed_row(report, "fn_burn");
	json_object *row;

	cr_expect_geq(printed_value(sleeps, "blocked_ns"), 180 * MILLISECOND_NS);
	expect_between(printed_value(sleeps, "running_ns"), 1,
		       10 * MILLISECOND_NS + 2 * sandbox.pause_ns);
	cr_expect_geq(printed_value(burns, "running_ns"), 48 * MILLISECOND_NS - sandbox.pause_ns);
	expect_between(printed_value(burns, "blocked_ns"), 0, 5 * MILLISECOND_NS);
	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		expect_equal(printed_value(row, "running_ns") + printed_value(row, "cpu_wait_ns") +
				     printed_value(row, "blocked_ns"),
			     printed_value(row, "total_ns"));
}

Test(funcs_time, events_are_the_functions_own_page_faults)
{
	struct child *rival = actor_start("pin %d", sandbox.last_cpu);
	struct run *run;

	actor_do(rival, "thread { repeat 1000000 { faults 100 sleep 1 } }");
	run = timed_run("subject-pie faults 1 faults 3000 faults 500",
			"--pin %d --calls -e page-faults fn_touch", sandbox.last_cpu);
	cr_assert_eq(run->record_count, 3);
	/* The first call may also fault in the page on which the kernel steps instructions. */
	expect_between(printed_value(run->records[0], "page-faults"), 1, 3);
	expect_equal(printed_value(run->records[1], "page-faults"), 3000);
	expect_equal(printed_value(run->records[2], "page-faults"), 500);
	expect_between(printed_total(run->final, "page-faults"), 3501, 3503);
	expect_no_loss(run->final);
}

Test(funcs_time, histogram_tells_short_calls_from_long)
{
	json_object *row = timed_row(
		timed_report("subject-pie sleep 1 sleep 1 sleep 1 sleep 150", "--hist fn_sleep"),
		"fn_sleep");

	expect_equal(printed_histogram(row, MILLISECOND_NS, 100 * MILLISECOND_NS), 3);
	expect_equal(printed_histogram(row, 150 * MILLISECOND_NS, INT64_MAX), 1);
	expect_between(printed_value(row, "p50_ns"), MILLISECOND_NS, 100 * MILLISECOND_NS);
	cr_expect_geq(printed_value(row, "max_ns"), 150 * MILLISECOND_NS);
}
