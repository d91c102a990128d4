// SPDX-License-Identifier: BSD-2-Clause
/* CPU time, intervals, and time spent waiting for a CPU. */
#include <sys/resource.h>

#include "harness.h"

SANDBOXED_SUITE(count_time);

Test(count_time, cgroups_that_share_a_cpu_agree_with_cpu_stat)
{
	int cpu = sandbox.last_cpu;
	struct child *heavy = actor_start("pin %d", cpu);
	struct child *light = actor_start("pin %d", cpu);
	int64_t steal = figures_steal(cpu);
	json_object *report;
	struct run *run;

	sandbox_cgroup("heavy");
	sandbox_cgroup("light");
	run = run_start("count --cgroup $CG/heavy --cgroup $CG/light");
	actor_send(heavy, "join heavy repeat 4 { burn 160 sleep 20 }");
	actor_send(light, "join light repeat 4 { burn 20 sleep 160 }");
	actor_await(heavy);
	actor_await(light);
	actor_settle(heavy);
	actor_settle(light);
	report = run_stop(run);
	expect_cpu_time(printed_sum(report, "task-clock", "target=$CG/heavy"),
			figures_cgroup_cpu_ns("heavy"), figures_stolen_ns(cpu, steal));
	expect_cpu_time(printed_sum(report, "task-clock", "target=$CG/light"),
			figures_cgroup_cpu_ns("light"), figures_stolen_ns(cpu, steal));
}

/* A real-time spinner holds the last CPU; everything else that matters runs promptly elsewhere. */
static struct child *start_hog(void)
{
	need_two_cpus();
	need_realtime();
	cr_assert(ktally_pin(0, sandbox_text("%d", sandbox.first_cpu), NULL) == 0);
	cr_assert(setpriority(PRIO_PROCESS, 0, -20) == 0);
	return actor_start("join %s pin %d realtime 1", sandbox_cgroup("hog"), sandbox.last_cpu);
}

static void expect_to_fill_intervals(struct run *run, const char *column)
{
	run_fence(run);
	for (int i = 0; i < 3; i++) {
		json_object *interval = run_next_interval(run);
		int64_t length = printed_duration_ns(interval);

		expect_between(printed_total(interval, column), length * 3 / 4, length * 5 / 4);
	}
}

Test(count_time, spinner_that_is_never_switched_out_is_credited_in_every_interval)
{
	struct child *hog = start_hog();
	struct run *run = run_start("count --cgroup $CG/hog -I 100ms");

	actor_spin(hog);
	expect_to_fill_intervals(run, "task-clock");
	actor_rest(hog);
	run_stop(run);
}

Test(count_time, spinner_that_was_running_before_the_start_is_counted_from_the_start)
{
	struct child *actor = actor_start("join %s", sandbox_cgroup("web"));
	json_object *report;

	actor_spin(actor);
	report = run_report("count --cgroup $CG/web -d 0.2");
	expect_between(printed_total(report, "task-clock"), 1,
		       printed_duration_ns(report) * 102 / 100 + sandbox.pause_ns);
}

static void expect_intervals_to_add_up(const struct run *run, const char *column)
{
	int64_t total = 0;
	json_object *row;

	for (size_t i = 0; i < run->interval_count; i++)
		total += printed_total(run->intervals[i], column);
	expect_equal(total, printed_total(run->final, column));
	expect_equal(printed_sum(run->final, column, "*"), total);
	for (size_t r = 0; (row = printed_row_at(run->final, r)); r++) {
		int64_t sum = 0;

		for (size_t i = 0; i < run->interval_count; i++) {
			int64_t share = printed_sum_like(run->intervals[i], column, row);

			cr_expect_geq(share, 0, "%s went backwards", column);
			sum += share;
		}
		expect_equal(sum, printed_value(row, column));
	}
}

Test(count_time, intervals_add_up_exactly_in_every_row_and_column)
{
	struct run *run =
		run_start("count -I 30 --by thread --waits -e task-clock,page-faults,"
			  "context-switches,cpu-migrations," CALLS " -- actor repeat 4 "
			  "{ thread { repeat 10 { calls 25000 faults 50 sleep 10 } } } reap");
	json_object *report = run_finish(run, 0);
	int64_t boundary = printed_integer(report, "start_ns");

	expect_equal(printed_total(report, CALLS), 1000000);
	cr_assert_geq(run->interval_count, 2);
	json_object_object_foreach(printed_member(report, "columns"), name, column)
	{
		cr_expect(json_object_get_boolean(printed_member(column, "adds")), "%s", name);
		expect_intervals_to_add_up(run, name);
	}
	for (size_t i = 0; i < run->interval_count; i++) {
		expect_equal(printed_integer(run->intervals[i], "start_ns"), boundary);
		boundary = printed_integer(run->intervals[i], "end_ns");
	}
	expect_equal(printed_integer(report, "end_ns"), boundary);
}

Test(count_time, count_passes_32_bits_without_a_spike)
{
	const int64_t limit = (int64_t)1 << 32;
	struct child *actor = actor_start("join %s", sandbox_cgroup("web"));
	int64_t ticks = 0;
	int64_t time = 0;
	struct run *run;

	if (access("/sys/bus/event_source/devices/msr/events/tsc", F_OK) != 0)
		cr_skip_test("this machine has no msr/tsc/ event");
	run = run_start("count --cgroup $CG/web -I 250 -e task-clock,msr/tsc/");
	actor_spin(actor);
	for (int i = 0; i < 200 && ticks < limit + limit / 16; i++) {
		ticks += printed_total(run_next_interval(run), "msr/tsc/");
		time += printed_total(run->intervals[i], "task-clock");
	}
	actor_rest(actor);
	cr_assert_gt(printed_total(run_stop(run), "msr/tsc/"), limit);
	expect_intervals_to_add_up(run, "msr/tsc/");

	/* The counter ticks at a fixed rate, so each interval follows its share of the time. */
	for (size_t i = 0; i < run->interval_count; i++) {
		double share =
			(double)printed_total(run->intervals[i], "task-clock") / (double)time;
		int64_t expected = (int64_t)(share * (double)ticks);

		expect_between(printed_total(run->intervals[i], "msr/tsc/"), expected - limit / 100,
			       expected + limit / 100);
	}
}

/* ---- Waits ---- */

SANDBOXED_SUITE(count_waits);

Test(count_waits, wait_for_a_shared_cpu_agrees_with_schedstat)
{
	int cpu = sandbox.last_cpu;
	struct child *rival = actor_start("pin %d", cpu);
	struct child *victim = actor_start("pin %d", cpu);
	int64_t steal = figures_steal(cpu);
	struct task_figures figures;
	json_object *report;
	struct run *run;

	actor_settle(victim);
	figures = figures_of_task(victim->pid);
	run = run_start("count -p %d --waits", victim->pid);
	actor_spin(rival);
	actor_do(victim, "repeat 3 { burn 70 sleep 30 }");
	actor_rest(rival);
	actor_settle(victim);
	figures = figures_of_task_since(victim->pid, figures);
	report = run_stop(run);
	cr_assert_gt(figures.wait_ns, 50 * MILLISECOND_NS);
	expect_between(
		printed_total(report, "cpu_wait_ns"),
		figures.wait_ns * 98 / 100 - figures_stolen_ns(cpu, steal) - sandbox.pause_ns,
		figures.wait_ns * 102 / 100 + figures_stolen_ns(cpu, steal) + sandbox.pause_ns);
	expect_equal(printed_total(report, "throttled_ns"), 0);
}

Test(count_waits, blocked_time_is_no_wait)
{
	struct child *actor = actor_start("name sleeper");
	json_object *report;

	actor_settle(actor);
	report = run_report("count -p %d --waits -d 0.1", actor->pid);
	expect_equal(printed_total(report, "cpu_wait_ns"), 0);
	expect_equal(printed_total(report, "task-clock"), 0);
}

Test(count_waits, wait_still_in_progress_is_credited_in_every_interval)
{
	struct child *victim =
		actor_start("pin %d join %s", sandbox.last_cpu, sandbox_cgroup("web"));
	struct child *hog = start_hog();
	struct run *run = run_start("count --cgroup $CG/web --waits -I 100ms");

	actor_spin(victim);
	actor_spin(hog);
	expect_to_fill_intervals(run, "cpu_wait_ns");
	actor_rest(hog);
	run_stop(run);
}

Test(count_waits, throttled_time_agrees_with_cpu_stat)
{
	const char *directory = sandbox_limited_cgroup("capped", 10, 100);
	struct child *actor = actor_start("pin %d", sandbox.last_cpu);
	struct run *run = run_start("count -p %d --waits", actor->pid);
	json_object *report;
	int64_t throttled;

	actor_do(actor, "join %s burn 75", directory);
	actor_settle(actor);
	report = run_stop(run);
	throttled = figures_throttled_ns(directory);
	cr_assert_gt(throttled, 100 * MILLISECOND_NS);
	expect_between(printed_total(report, "throttled_ns"), throttled * 9 / 10,
		       throttled * 11 / 10);
	expect_between(printed_total(report, "cpu_wait_ns"), printed_total(report, "throttled_ns"),
		       printed_duration_ns(report) - printed_total(report, "task-clock"));
}
