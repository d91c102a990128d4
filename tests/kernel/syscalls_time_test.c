// SPDX-License-Identifier: BSD-2-Clause
/* How long system calls take, and what they spend it on. */
#include "both_hooks.h"

#define PAGES 4000

SANDBOXED_SUITE(syscalls_time);

static const struct {
	const char *column;
	size_t per_mille;
} percentiles[] = {{"p50_ns", 500}, {"p90_ns", 900}, {"p99_ns", 990}, {"p999_ns", 999}};

Test(syscalls_time, percentiles_tell_known_sleeps_apart)
{
	int64_t start = clock_ns(CLOCK_MONOTONIC);
	json_object *row = printed_row(
		run_report("syscalls --hist -- actor repeat 17 { sleep 1 } repeat 2 { sleep 100 } "
			   "sleep 300"),
		"syscall=clock_nanosleep");

	/* A sleep is never short, but a busy machine can make it late. */
	expect_between(printed_value(row, "min_ns"), MILLISECOND_NS, 20 * MILLISECOND_NS);
	expect_between(printed_value(row, "p50_ns"), MILLISECOND_NS, 50 * MILLISECOND_NS);
	expect_between(printed_value(row, "p90_ns"), 96 * MILLISECOND_NS, 250 * MILLISECOND_NS);
	expect_between(printed_value(row, "p99_ns"), 288 * MILLISECOND_NS,
		       printed_value(row, "max_ns"));
	expect_between(printed_value(row, "total_ns"), 517 * MILLISECOND_NS,
		       clock_ns(CLOCK_MONOTONIC) - start);
	expect_equal(printed_histogram(row, 100 * MILLISECOND_NS, INT64_MAX), 3);
}

static int ascending(const void *first, const void *second)
{
	int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

	return (a > b) - (a < b);
}

static void expect_row_to_sum_up_its_records(const struct run *run, const char *name)
{
	json_object *row = printed_row(run->final, "syscall=%s", name);
	int64_t *durations = calloc(run->record_count, sizeof(*durations));
	int64_t total = 0;
	size_t count = 0;

	cr_assert(durations);
	for (size_t i = 0; i < run->record_count; i++)
		if (strcmp(printed_key(run->records[i], "syscall"), name) == 0)
			total += durations[count++] = printed_value(run->records[i], "duration_ns");
	cr_assert(count > 0 && (int64_t)count == printed_value(row, "calls"));
	qsort(durations, count, sizeof(*durations), ascending);
	expect_equal(printed_value(row, "total_ns"), total);
	expect_between(printed_value(row, "mean_ns"), total / (int64_t)count,
		       total / (int64_t)count + 1);
	expect_equal(printed_value(row, "min_ns"), durations[0]);
	expect_equal(printed_value(row, "max_ns"), durations[count - 1]);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++) {
		int64_t exact = durations[(count * percentiles[i].per_mille + 999) / 1000 - 1];

		expect_between(printed_value(row, percentiles[i].column), exact - exact / 25,
			       exact + exact / 25);
	}
	free(durations);
}

Test(syscalls_time, figures_match_the_exact_durations_of_the_records)
{
	struct run *run = run_start(
		"syscalls --calls -I 20 --only getppid,pread64,clock_nanosleep -- actor repeat 2 { "
		"thread { repeat 15 { calls 40 zeros 1 zeros 9 zeros 70 sleep 1 sleep 3 } } } "
		"reap");

	run_finish(run, 0);
	expect_row_to_sum_up_its_records(run, "getppid");
	expect_row_to_sum_up_its_records(run, "pread64");
	expect_row_to_sum_up_its_records(run, "clock_nanosleep");
}

static void expect_causes_to_add_up(json_object *report)
{
	json_object *row;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++) {
		int64_t running = printed_value(row, "running_ns");
		int64_t waiting = printed_value(row, "cpu_wait_ns");
		int64_t blocked = printed_value(row, "blocked_ns");

		cr_expect(running >= 0 && waiting >= 0 && blocked >= 0 &&
				  running + waiting + blocked == printed_value(row, "total_ns"),
			  "%s", json_object_to_json_string(row));
	}
}

TEST_BOTH_HOOKS(syscalls_time, sleep_is_blocked_and_a_large_read_runs)
{
	json_object *report = run_report(
		"syscalls --off-cpu -- actor repeat 4 { sleep 50 zeros %d } calls 100", PAGES);
	json_object *sleeps = printed_row(report, "syscall=clock_nanosleep");
	json_object *reads = printed_row(report, "syscall=pread64");

	/* A task that is preempted on its way to sleep spends some of its sleep waiting. */
	cr_expect_geq(printed_value(sleeps, "blocked_ns"), 180 * MILLISECOND_NS);
	expect_between(printed_value(sleeps, "running_ns"), 1,
		       10 * MILLISECOND_NS + 2 * sandbox.pause_ns);
	cr_expect_geq(printed_value(reads, "running_ns"), MILLISECOND_NS);
	expect_between(printed_value(reads, "blocked_ns"), 0,
		       printed_value(reads, "running_ns") / 20);
	expect_causes_to_add_up(report);
}

Test(syscalls_time, call_that_a_spinner_preempts_is_waiting)
{
	struct child *actor = actor_start("pin %d", sandbox.last_cpu);
	struct child *spinner = actor_start("pin %d", sandbox.last_cpu);
	struct run *run = run_start("syscalls --off-cpu -p %d", actor->pid);
	int64_t steal = figures_steal(sandbox.last_cpu);
	struct task_figures spent;
	json_object *report, *row;

	actor_settle(actor);
	spent = figures_of_task(actor->pid);
	actor_spin(spinner);
	actor_do(actor, "repeat %d { zeros %d }", sandbox.guest ? 2 : 10, 2 * PAGES);
	actor_rest(spinner);
	actor_settle(actor);
	spent = figures_of_task_since(actor->pid, spent);
	report = run_stop(run);
	row = printed_row(report, "syscall=pread64");

	expect_between(printed_value(row, "cpu_wait_ns"), printed_value(row, "total_ns") / 4,
		       spent.wait_ns);
	expect_between(printed_value(row, "running_ns"), spent.cpu_ns / 3,
		       spent.cpu_ns + figures_stolen_ns(sandbox.last_cpu, steal));
	expect_between(printed_value(row, "blocked_ns"), 0, printed_value(row, "total_ns") / 20);
	expect_causes_to_add_up(report);
}

TEST_BOTH_HOOKS(syscalls_time, events_are_the_calls_own_while_another_task_faults_on_its_cpu)
{
	struct child *actor = actor_start("pin %d zeros 1 sleep 1", sandbox.last_cpu);
	struct child *rival = actor_start("pin %d", sandbox.last_cpu);
	struct run *run = run_start("syscalls -e page-faults,cs -p %d", actor->pid);
	int64_t turns = sandbox.guest ? 1 : 8;
	json_object *report;

	actor_do(rival, "thread { repeat 1000000 { faults 100 } }");
	actor_do(actor, "repeat %" PRId64 " { zeros %d faults 70 sleep 10 }", turns, 2 * PAGES);
	kill(rival->pid, SIGKILL);
	report = run_stop(run);
	expect_equal(printed_sum(report, "page-faults", "syscall=pread64"), turns * 2 * PAGES);
	cr_expect_gt(printed_sum(report, "cs", "syscall=pread64"), 0, "they took no turns");
	expect_equal(printed_sum(report, "page-faults", "syscall=clock_nanosleep"), 0);
	cr_expect_geq(printed_sum(report, "cs", "syscall=clock_nanosleep"), turns);
	expect_no_loss(report);
}

Test(syscalls_time, events_follow_a_call_to_another_cpu)
{
	json_object *report;

	need_two_cpus();
	report = run_report("syscalls -e page-faults,task-clock --off-cpu -- actor pin %d faults "
			    "3000 repeat 10 { pin %d pin %d } sleep 100",
			    sandbox.first_cpu, sandbox.last_cpu, sandbox.first_cpu);
	expect_equal(printed_sum(report, "page-faults", "syscall=sched_setaffinity"), 0);
	expect_between(printed_sum(report, "task-clock", "syscall=sched_setaffinity"), 1,
		       printed_sum(report, "total_ns", "syscall=sched_setaffinity"));
	expect_between(printed_sum(report, "task-clock", "syscall=clock_nanosleep"), 1,
		       50 * MILLISECOND_NS);
}
