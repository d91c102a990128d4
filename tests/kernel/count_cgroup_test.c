// SPDX-License-Identifier: BSD-2-Clause
/* Cgroups as targets: who is in, who is out, and when. */
#include "harness.h"

SANDBOXED_SUITE(count_cgroup);

Test(count_cgroup, later_deep_descendant_counts_and_sibling_does_not)
{
	const char *deep = sandbox_cgroup("shop");
	struct run *run = run_start("count --cgroup $CG/shop -e " CALLS);
	json_object *report;

	for (int level = 0; level < 24; level++)
		deep = sandbox_text("%s/%d", deep, level);
	child_output("actor pin %d fork { join %s repeat 10 { calls 1000 sleep 1 } } "
		     "fork { join %s repeat 10 { calls 500 sleep 1 } } reap",
		     sandbox.last_cpu, sandbox_cgroup("%s", deep), sandbox_cgroup("shopping"));
	report = run_stop(run);
	expect_calls(report, 10000, "target=$CG/shop");
	expect_equal(printed_total(report, CALLS), 10000);
	expect_equal(printed_count(report, "special=null"), 1);
	expect_equal(json_object_object_length(printed_member(report, "lost")), 0);
}

Test(count_cgroup, what_came_before_the_start_is_not_counted)
{
	struct child *actor = actor_start("join %s calls 5000 burn 50", sandbox_cgroup("web"));
	struct task_figures before;
	json_object *report;
	struct run *run;

	actor_settle(actor);
	before = figures_of_task(actor->pid);
	run = run_start("count --cgroup $CG/web -e task-clock,context-switches," CALLS);
	actor_do(actor, "calls 70");
	actor_settle(actor);
	report = run_stop(run);
	expect_calls(report, 70, "target=$CG/web");
	expect_between(printed_total(report, "task-clock"), 1, 40 * MILLISECOND_NS);
	expect_equal(printed_total(report, "context-switches"),
		     figures_of_task_since(actor->pid, before).switches);
}

Test(count_cgroup, overlapping_selectors_each_have_their_share_and_the_total_counts_once)
{
	struct run *run;
	json_object *report;

	sandbox_cgroup("shop/web");
	sandbox_cgroup("shop/db");
	sandbox_cgroup("quiet");
	run = run_start("count --cgroup $CG/shop --cgroup $CG/shop/web --cgroup $CG/quiet "
			"--cgroup $CG_DIR/shop/db -e task-clock," CALLS);
	child_output("actor join shop calls 1 join shop/web calls 20 join shop/db calls 300");
	report = run_stop(run);
	expect_calls(report, 321, "target=$CG/shop");
	expect_calls(report, 20, "target=$CG/shop/web");
	expect_calls(report, 300, "target=%s/shop/db", sandbox.directory);
	expect_calls(report, 0, "target=$CG/quiet");
	expect_equal(printed_total(report, CALLS), 321);
	expect_equal(printed_total(report, "task-clock"),
		     printed_sum(report, "task-clock", "target=$CG/shop"));
}

Test(count_cgroup, process_and_cgroup_selectors_form_a_union)
{
	struct child *actor = actor_start("join %s", sandbox_cgroup("web"));
	struct run *run = run_start("count --cgroup $CG/web -p %d -e " CALLS, actor->pid);
	json_object *report;

	child_output("actor join web calls 1");
	actor_do(actor, "calls 20 join %s calls 300", sandbox_cgroup("away"));
	report = run_stop(run);
	expect_calls(report, 21, "target=$CG/web");
	expect_calls(report, 320, "target=%d", actor->pid);
	expect_equal(printed_total(report, CALLS), 321);
}

Test(count_cgroup, glob_follows_later_matches)
{
	struct run *run = run_start("count --cgroup $CG/job-* --cgroup $CG/never-* "
				    "--container ktally-never -e " CALLS);
	json_object *report;

	child_output("actor join %s calls 1 join %s calls 20 join %s calls 300",
		     sandbox_cgroup("job-1"), sandbox_cgroup("job-2/step"), sandbox_cgroup("jobs"));
	report = run_stop(run);
	expect_calls(report, 21, "target=$CG/job-*");
	expect_calls(report, 0, "target=$CG/never-*");
	expect_calls(report, 0, "target=ktally-never");
	expect_equal(printed_total(report, CALLS), 21);
}

Test(count_cgroup, path_is_followed_when_its_cgroup_is_made_again)
{
	struct run *run = run_start("count --cgroup $CG/%s -e " CALLS, sandbox_cgroup("web"));

	child_output("actor join web calls 100");
	sandbox_remove_cgroup("web");
	child_output("actor join %s calls 23", sandbox_cgroup("web"));
	expect_calls(run_stop(run), 123, "target=$CG/web");
}

Test(count_cgroup, task_that_moves_itself_is_split_at_the_move)
{
	struct run *run;
	json_object *report;

	sandbox_cgroup("shop/a");
	sandbox_cgroup("shop/b");
	run = run_start("count --cgroup $CG/shop --by cgroup -e " CALLS);
	child_output("actor repeat 50 { join shop/a calls 3 join shop/b calls 5 join %s calls 7 }",
		     sandbox_cgroup("away"));
	report = run_stop(run);
	expect_calls(report, 150, "cgroup=$CG/shop/a");
	expect_calls(report, 250, "cgroup=$CG/shop/b");
	expect_equal(printed_total(report, CALLS), 400);
}

Test(count_cgroup, sleeping_task_moved_by_another_is_followed)
{
	struct child *actor = actor_start("join %s", sandbox_cgroup("shop/a"));
	struct run *run = run_start("count --cgroup $CG/shop --by cgroup -e " CALLS);
	json_object *report;

	actor_do(actor, "calls 100");
	actor_settle(actor);
	sandbox_write(
		sandbox_text("%s/%s/cgroup.procs", sandbox.directory, sandbox_cgroup("shop/b")),
		"%d", actor->pid);
	actor_do(actor, "calls 7");
	report = run_stop(run);
	expect_calls(report, 100, "cgroup=$CG/shop/a");
	expect_calls(report, 7, "cgroup=$CG/shop/b");
}

Test(count_cgroup, short_lived_cgroups_keep_their_names)
{
	struct child *actor = actor_start("name visitor");
	struct run *run =
		run_start("count --cgroup $CG/%s --by cgroup -e " CALLS, sandbox_cgroup("jobs"));
	json_object *report;

	/* Stopped, ktally cannot look at a cgroup while it exists. */
	kill(run->child->pid, SIGSTOP);
	for (int job = 1; job <= 20; job++) {
		const char *name = sandbox_cgroup("jobs/%d", job);

		actor_do(actor, "join %s calls %d join " CHILD_CGROUP, name, job);
		sandbox_remove_cgroup(name);
	}
	kill(run->child->pid, SIGCONT);
	report = run_stop(run);
	for (int job = 1; job <= 20; job++)
		expect_calls(report, job, "cgroup=$CG/jobs/%d", job);
}

Test(count_cgroup, selector_is_measured_while_a_command_runs)
{
	json_object *report = run_report("count --cgroup $CG/%s -e " CALLS
					 " -- actor calls 5 fork { join web calls 40 } reap",
					 sandbox_cgroup("web"));

	expect_calls(report, 40, "target=$CG/web");
	expect_equal(printed_total(report, CALLS), 40);
}

Test(count_cgroup, v1_path_is_counted_in_its_own_hierarchy)
{
	const char *parent = sandbox_v1_cgroup("pids", "shop");
	struct run *run;

	if (!parent)
		cr_skip_test("no cgroup v1 pids hierarchy is mounted");
	run = run_start("count --cgroup %s -e " CALLS, parent);
	child_output("actor join %s calls 1 join %s calls 20 join %s calls 300 join %s calls 4000",
		     sandbox_cgroup("shop"), parent, sandbox_v1_cgroup("pids", "shop/later"),
		     sandbox_v1_cgroup("pids", "sibling"));
	expect_calls(run_stop(run), 320, "target=%s", parent);
}

Test(count_cgroup, v1_hierarchy_without_a_controller_is_refused)
{
	const char *directory = sandbox_v1_cgroup("name=systemd", "shop");

	if (!directory)
		cr_skip_test("no name=systemd hierarchy is mounted");
	run_expect_refusal(2, "v1", "ktally count -d 0.1 --cgroup %s", directory);
}

static struct run *start_with_few_descriptors(void)
{
	return run_adopt(child_start("sh -fc 'ulimit -n 1024; exec ktally count --format json "
				     "--cgroup $CG/jobs/* --by cgroup -e "
				     "task-clock,page-faults,context-switches," CALLS "'"));
}

Test(count_cgroup, thousand_cgroups_take_no_more_descriptors_than_one)
{
	struct child *actor = actor_start("join %s", sandbox_cgroup("jobs/0"));
	struct run *run = start_with_few_descriptors();
	int for_one = figures_descriptors(run->child->pid);
	json_object *report;
	int wrong = 0;

	run_stop(run);
	for (int job = 1; job < 1000; job++)
		sandbox_cgroup("jobs/%d", job);
	run = start_with_few_descriptors();
	for (int job = 0; job < 1000; job++)
		actor_send(actor, "join jobs/%d calls %d", job, 1 + job % 7);
	for (int job = 0; job < 1000; job++)
		actor_await(actor);
	expect_equal(figures_descriptors(run->child->pid), for_one);
	report = run_stop(run);
	expect_equal(printed_count(report, "special=null"), 1000);
	for (int job = 0; job < 1000; job++)
		wrong += printed_sum(report, CALLS, "cgroup=$CG/jobs/%d", job) != 1 + job % 7;
	expect_equal(wrong, 0);
}

/* More owners than a CPU has cells, and nobody to read meanwhile, so most are evicted twice. */
Test(count_cgroup, evicted_cells_lose_nothing)
{
	const int jobs = 2500;
	struct child *actor =
		actor_start("pin %d join %s", sandbox.last_cpu, sandbox_cgroup("jobs/0"));
	json_object *report, *row;
	struct run *run;
	int right = 0;

	for (int job = 1; job < jobs; job++)
		sandbox_cgroup("jobs/%d", job);
	run = run_start("count --cgroup $CG/jobs --by cgroup -e " CALLS);
	kill(run->child->pid, SIGSTOP);
	for (int visit = 0; visit < 2 * jobs; visit++) {
		actor_send(actor, "join jobs/%d calls %d", visit % jobs, 1 + visit % jobs % 7);
		actor_await(actor);
	}
	kill(run->child->pid, SIGCONT);
	report = run_stop(run);
	for (size_t i = 0; (row = printed_row_at(report, i)); i++) {
		long job = strtol(strrchr(printed_key(row, "cgroup"), '/') + 1, NULL, 10);

		right += printed_value(row, CALLS) == 2 * (1 + job % 7);
	}
	expect_equal(right, jobs);
}
