// SPDX-License-Identifier: BSD-2-Clause
/* How rows are cut: --by, --depth, CPUs, and what happens when the table is full. */
#include <sys/mount.h>

#include "harness.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD_UID "11111111-2222-3333-4444-555555555555"

SANDBOXED_SUITE(count_keys);

static json_object *count_tree(const char *options)
{
	sandbox_cgroup("shop/web/worker");
	sandbox_cgroup("shop/db");
	return run_report("count --cgroup $CG/shop %s -e " CALLS " -- actor join shop calls 1 "
			  "join shop/web calls 20 join shop/web/worker calls 300 "
			  "join shop/db calls 4000",
			  options);
}

Test(count_keys, cgroup_is_each_ones_own_share)
{
	json_object *report = count_tree("--by cgroup");

	expect_calls(report, 1, "cgroup=$CG/shop");
	expect_calls(report, 20, "cgroup=$CG/shop/web");
	expect_calls(report, 300, "cgroup=$CG/shop/web/worker");
	expect_calls(report, 4000, "cgroup=$CG/shop/db");
}

Test(count_keys, depth_folds_cgroups_into_their_ancestor)
{
	json_object *report = count_tree("--by cgroup --depth 3");

	expect_calls(report, 1, "cgroup=$CG/shop");
	expect_calls(report, 320, "cgroup=$CG/shop/web");
	expect_calls(report, 4000, "cgroup=$CG/shop/db");
	expect_equal(printed_count(report, "special=null"), 3);
}

Test(count_keys, keys_combine)
{
	json_object *report = count_tree("--by target,cgroup,comm");

	expect_calls(report, 300, "target=$CG/shop cgroup=$CG/shop/web/worker comm=actor");
	expect_equal(printed_sum(report, CALLS, "*"), 4321);
}

Test(count_keys, process_thread_and_comm)
{
	struct child *actor = actor_start("name boss");
	struct run *processes = run_start("count -p %d --by process -e " CALLS, actor->pid);
	struct run *threads = run_start("count -p %d --by thread -e " CALLS, actor->pid);
	struct run *comms = run_start("count -p %d --by comm -e " CALLS, actor->pid);
	pid_t thread = actor_ask(actor, "calls 1 thread { name worker tid calls 20 } reap");
	pid_t fork = actor_ask(actor, "fork { name worker tid calls 300 } reap");
	json_object *report = run_stop(processes);

	expect_calls(report, 21, "pid=%d comm=boss", actor->pid);
	expect_calls(report, 300, "pid=%d comm=worker", fork);
	report = run_stop(threads);
	expect_calls(report, 1, "tid=%d pid=%d comm=boss", actor->pid, actor->pid);
	expect_calls(report, 20, "tid=%d pid=%d comm=worker", thread, actor->pid);
	expect_calls(report, 300, "tid=%d pid=%d comm=worker", fork, fork);
	report = run_stop(comms);
	expect_calls(report, 1, "comm=boss");
	expect_calls(report, 320, "comm=worker");
}

Test(count_keys, unit_is_a_key_and_a_selector)
{
	struct run *run =
		run_start("count --unit ktally-test-%d-*.service --by unit -e " CALLS, getpid());
	json_object *report;

	child_output("actor join %s calls 1 join %s calls 20 join %s calls 300",
		     sandbox_cgroup("ktally-test-%d-web.service/worker", getpid()),
		     sandbox_cgroup("ktally-test-%d-db.service", getpid()),
		     sandbox_cgroup("unrelated.service"));
	report = run_stop(run);
	expect_calls(report, 1, "unit=ktally-test-%d-web.service", getpid());
	expect_calls(report, 20, "unit=ktally-test-%d-db.service", getpid());
	expect_equal(printed_total(report, CALLS), 21);
}

/* The cgroup and the file names that a kubelet makes for one container. */
static const char *make_pod(void)
{
	sandbox_mkdir("/var/log");
	cr_assert(mount("logs", "/var/log", "tmpfs", 0, NULL) == 0);
	sandbox_mkdir("/var/log/containers");
	sandbox_mkdir("/var/log/pods/ktally-shop_cart-7_" POD_UID);
	sandbox_write("/var/log/containers/cart-7_ktally-shop_app-" ID ".log", "\n");
	return sandbox_cgroup("node/kubepods/burstable/pod" POD_UID "/" ID);
}

Test(count_keys, container_pod_and_namespace)
{
	const char *cgroup = make_pod();
	json_object *report = run_report("count --cgroup $CG/node --by namespace,pod,container "
					 "-e " CALLS " -- actor join node calls 1 join %s calls 20",
					 cgroup);

	expect_calls(report, 20, "namespace=ktally-shop pod=cart-7 container=app container_id=" ID);
	expect_calls(report, 1, "namespace=null pod=null container=null container_id=null");
}

Test(count_keys, pod_and_id_prefix_are_selectors)
{
	const char *cgroup = make_pod();
	json_object *report = run_report("count --pod ktally-shop/cart-* --pod ktally-mall/cart-7 "
					 "--container 0123456789ab -e " CALLS
					 " -- actor join node calls 1 join %s calls 20",
					 cgroup);

	expect_calls(report, 20, "target=ktally-shop/cart-*");
	expect_calls(report, 0, "target=ktally-mall/cart-7");
	expect_calls(report, 20, "target=0123456789ab");
	expect_equal(printed_total(report, CALLS), 20);
}

static json_object *count_on_two_cpus(const char *options)
{
	need_two_cpus();
	return run_report("count %s -e " CALLS " -- actor pin %d calls 100 pin %d calls 7", options,
			  sandbox.first_cpu, sandbox.last_cpu);
}

Test(count_keys, cpu)
{
	json_object *report = count_on_two_cpus("--by cpu");

	expect_calls(report, 100, "cpu=%d", sandbox.first_cpu);
	expect_calls(report, 7, "cpu=%d", sandbox.last_cpu);
}

static int node_of(int cpu)
{
	for (int node = 0; node < 1024; node++)
		if (!access(sandbox_text("/sys/devices/system/cpu/cpu%d/node%d", cpu, node), F_OK))
			return node;
	return 0;
}

static int64_t topology_of(int cpu, const char *file)
{
	return strtol(sandbox_read("/sys/devices/system/cpu/cpu%d/topology/%s", cpu, file), NULL,
		      10);
}

Test(count_keys, core_numa_and_socket)
{
	int cpu = sandbox.last_cpu;
	json_object *report = run_report(
		"count --by socket,numa,core -e " CALLS " -- actor pin %d calls 100", cpu);

	expect_calls(report, 100, "socket=%" PRId64 " numa=%d core=%" PRId64,
		     topology_of(cpu, "physical_package_id"), node_of(cpu),
		     topology_of(cpu, "core_id"));
}

Test(count_keys, cpu_list_limits_what_is_measured)
{
	json_object *report = count_on_two_cpus(sandbox_text("-C %d --by cpu", sandbox.last_cpu));

	expect_calls(report, 7, "cpu=%d", sandbox.last_cpu);
	expect_equal(printed_count(report, "*"), 1);
}

Test(count_keys, pin_keeps_the_command_on_its_cpus)
{
	const char *output;

	need_two_cpus();
	output = child_output("ktally count --pin %d -o /dev/null -- cat /proc/self/status",
			      sandbox.last_cpu);
	expect_contains(output, sandbox_text("Cpus_allowed_list:\t%d\n", sandbox.last_cpu));
}

/* 4,000 calls from 40 processes that are all alive at once, for a table of 8 rows. */
#define CROWD                                                                                      \
	"--max-rows 8 --by process -e " CALLS                                                      \
	" -- actor repeat 40 { fork { await calls 100 } } release 40 reap"

Test(count_keys, overflow_goes_to_the_other_row_and_is_reported_in_json)
{
	json_object *report = run_report("count " CROWD);
	int64_t other = printed_value(printed_row(report, "special=other"), CALLS);

	expect_between(printed_count(report, "special=null"), 1, 8);
	expect_equal(printed_sum(report, CALLS, "special=null") + other, 4000);
	expect_equal(printed_total(report, CALLS), 4000);
	cr_expect_gt(printed_integer(printed_member(report, "lost"), "max-rows"), 0);
	expect_contains(json_object_get_string(
				printed_member(printed_member(report, "advice"), "max-rows")),
			"--max-rows");
}

Test(count_keys, overflow_is_reported_in_csv)
{
	struct child *child = child_start("ktally count --format csv " CROWD);
	int64_t shown = 0;
	int others = 0;

	child_finish(child, 0);
	cr_assert_str_eq(child_line(child, &child->out),
			 "start_ns,end_ns,pid,comm," CALLS ",coverage,lost,special");
	for (const char *line; (line = child_line(child, &child->out));) {
		char *rest = strdup(line);
		char *cells[8];

		for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
			cells[i] = strsep(&rest, ",");
		cr_assert(cells[7] && !rest, "not 8 cells: %s", line);
		shown += strtoll(cells[4], NULL, 10);
		cr_expect_gt(strtoll(cells[6], NULL, 10), 0, "no loss in: %s", line);
		others += strcmp(cells[7], "other") == 0;
		free(cells[0]);
	}
	expect_equal(shown, 4000);
	expect_equal(others, 1);
}

Test(count_keys, overflow_is_reported_in_text)
{
	const char *text = child_output("ktally count " CROWD);

	expect_contains(text, "other");
	expect_contains(text, "--max-rows");
	expect_contains(text, " 4000 ");
}

Test(count_keys, overflow_fails_a_strict_run)
{
	json_object *report = run_finish(run_start("count --strict " CROWD), 125);

	expect_equal(printed_total(report, CALLS), 4000);
}

Test(count_keys, overflow_holds_nothing_from_outside_the_target)
{
	struct child *actor = actor_start("name visitor");
	struct run *run = run_start("count --cgroup $CG/%s --by cgroup --max-rows 4 -e " CALLS,
				    sandbox_cgroup("jobs"));
	json_object *report;

	for (int job = 0; job < 20; job++)
		actor_do(actor, "join %s calls 10 join %s calls 1000",
			 sandbox_cgroup("jobs/%d", job), sandbox_cgroup("away/%d", job));
	report = run_stop(run);
	expect_equal(printed_count(report, "special=other"), 1);
	expect_equal(printed_sum(report, CALLS, "*"), 200);
}

Test(count_keys, rows_of_the_dead_are_reused_and_inherit_nothing)
{
	struct child *actor = actor_start("name parent");
	struct run *run =
		run_start("count -p %d --by process --max-rows 8 -I 20 -e " CALLS, actor->pid);

	for (int turn = 1; turn <= 16; turn++) {
		size_t first = run->interval_count;
		pid_t pid = actor_ask(actor, "fork { tid calls %d } reap", turn);
		size_t end = run_fence(run);
		int64_t calls = 0;

		for (size_t i = first; i < end; i++)
			calls += printed_sum(run->intervals[i], CALLS, "pid=%d", pid);
		expect_equal(calls, turn);
	}
	expect_equal(printed_sum(run_stop(run), CALLS, "*"), 16 * 17 / 2);
}
