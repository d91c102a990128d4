// SPDX-License-Identifier: BSD-2-Clause
/* A machine with cgroup v1 alone, where the sandbox lies in the perf_event hierarchy. */
#include "harness.h"

SANDBOXED_SUITE(guest_v1);

static void need_v1_alone(void)
{
	if (access(sandbox_text("%s/cgroup.controllers", sandbox.mount), F_OK) == 0)
		cr_skip_test("needs a machine without cgroup v2");
}

Test(guest_v1, subtree_is_counted_by_either_kind_of_path)
{
	json_object *report;
	struct run *run;

	need_v1_alone();
	sandbox_cgroup("shop");
	run = run_start("count --cgroup $CG/shop --cgroup $CG_DIR/shop -e " CALLS);
	child_output("actor join shop calls 1 join %s calls 20 join %s calls 300",
		     sandbox_cgroup("shop/later/deeper"), sandbox_cgroup("sibling"));
	report = run_stop(run);
	expect_calls(report, 21, "target=$CG/shop");
	expect_calls(report, 21, "target=%s/shop", sandbox.directory);
	expect_equal(printed_total(report, CALLS), 21);
}

Test(guest_v1, cpu_time_agrees_with_cpuacct)
{
	const char *directory;
	json_object *report;

	need_v1_alone();
	directory = sandbox_v1_cgroup("cpuacct", "web");
	report = run_report("count --cgroup %s -- actor burn 100 join %s burn 1000", directory,
			    directory);
	expect_cpu_time(printed_total(report, "task-clock"),
			strtoll(sandbox_read("%s/cpuacct.usage", directory), NULL, 10), 0);
}

Test(guest_v1, container_is_found_by_name)
{
	struct child *container;
	struct run *run;

	need_v1_alone();
	container = actor_start_container("web", "shop/a", "serve");
	actor_await(container);
	run = run_start("count --container web --by cgroup -e " CALLS);
	actor_do(container, "calls 60");
	expect_calls(run_stop(run), 60, "cgroup=$CG/shop/a container=web");
}
