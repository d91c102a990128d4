// SPDX-License-Identifier: BSD-2-Clause
/* Real containers, started by runc. */
#include "harness.h"

SANDBOXED_SUITE(count_runc);

static struct child *start_serving(const char *id, const char *cgroup)
{
	struct child *container = actor_start_container(id, cgroup, "serve");

	actor_await(container);
	return container;
}

Test(count_runc, three_later_containers_on_one_cpu_match_their_work_and_cpu_stat)
{
	const char *const ids[] = {"web", "db", "cache"};
	int cpu = sandbox.last_cpu;
	struct child *containers[ARRAY_SIZE(ids)];
	int64_t steal = figures_steal(cpu);
	struct run *run =
		run_start("count --cgroup $CG/%s --by container -I 50", sandbox_cgroup("shop"));
	json_object *report;
	size_t first;

	/* Children inherit this, so that runc sets each container up on the same CPU. */
	cr_assert(ktally_pin(0, sandbox_text("%d", cpu), NULL) == 0);
	for (int i = 0; i < 3; i++) {
		containers[i] = start_serving(ids[i], sandbox_text("shop/%s", ids[i]));
		actor_do(containers[i], "faults 1 burn 1");
	}
	/* Setting a container up takes faults of its own, which this leaves behind. */
	first = run_fence(run);
	for (int i = 0; i < 3; i++)
		actor_send(containers[i], "faults %d burn %d", 2000 * (i + 1), 200 + 50 * i);
	for (int i = 0; i < 3; i++)
		actor_await(containers[i]);
	report = run_stop(run);

	for (int i = 0; i < 3; i++) {
		json_object *row = printed_row(report, "container=%s", ids[i]);
		int64_t made = 2000 * (int64_t)(i + 1);
		int64_t faults = 0;

		for (size_t n = first; n < run->interval_count; n++)
			faults += printed_sum_like(run->intervals[n], "page-faults", row);
		expect_between(faults, made, made + 5);
		expect_cpu_time(printed_value(row, "task-clock"),
				figures_cgroup_cpu_ns(sandbox_text("shop/%s", ids[i])),
				figures_stolen_ns(cpu, steal));
	}
}

Test(count_runc, container_is_followed_by_name_across_a_restart)
{
	struct child *container = start_serving("ktally-web", "first-life");
	struct run *run = run_start("count --container ktally-web -e " CALLS);

	actor_do(container, "calls 100000");
	child_finish(container, 0);
	child_finish(actor_start_container("ktally-web2", "neighbour", "calls 5000"), 0);
	container = start_serving("ktally-web", "second-life");
	actor_do(container, "calls 20000");
	/* runc, and the shell that starts the actor, ask for their parent a few times as well. */
	expect_between(printed_value(printed_row(run_stop(run), "target=ktally-web"), CALLS),
		       120000, 120010);
}

Test(count_runc, short_lived_containers_keep_their_names)
{
	struct run *run =
		run_start("count --cgroup $CG/%s --by container -e " CALLS, sandbox_cgroup("jobs"));
	json_object *report;

	for (int job = 1; job <= 3; job++)
		child_finish(actor_start_container(sandbox_text("job-%d", job),
						   sandbox_text("jobs/anonymous-%d", job),
						   sandbox_text("calls %d000", job)),
			     0);
	report = run_stop(run);
	for (int64_t job = 1; job <= 3; job++)
		expect_between(
			printed_value(printed_row(report, "container=job-%" PRId64, job), CALLS),
			job * 1000, job * 1000 + 10);
}

Test(count_runc, cgroup_rows_and_the_listing_name_the_container)
{
	struct child *container = start_serving("ktally-web", "shop/a");
	struct run *run = run_start("count --cgroup $CG/shop --by cgroup -e " CALLS);
	const char *listing;

	actor_do(container, "calls 60");
	expect_calls(run_stop(run), 60, "cgroup=$CG/shop/a container=ktally-web");
	listing = child_output("ktally list containers ktally-web");
	expect_contains(listing, "ktally-web");
	expect_contains(listing, sandbox_text("%s/shop/a", sandbox.cgroup));
}

Test(count_runc, next_cgroup_at_a_dead_containers_path_is_not_that_container)
{
	struct run *run = run_start("count --container ktally-web -I 20 -e " CALLS);
	struct child *container = start_serving("ktally-web", "reused");

	actor_do(container, "calls 1000");
	run_fence(run);
	child_finish(container, 0);
	child_output("actor join %s calls 50000", sandbox_cgroup("reused"));
	expect_between(printed_total(run_stop(run), CALLS), 1000, 1010);
}
