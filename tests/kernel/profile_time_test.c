// SPDX-License-Identifier: BSD-2-Clause
/* Time off the CPU, and all time, against what the workload and the test measure themselves. */
#include <sys/syscall.h>

#include "profiled.h"

SANDBOXED_SUITE(profile_time);

Test(profile_time, half_asleep_shows_half)
{
	struct run *run = run_start("profile --wall -- busy-pie half 800");
	json_object *report = run_finish(run, 0);
	int64_t asleep_ns = profiled_said(run->child->err.text, "asleep");
	int64_t whole_ns = asleep_ns + profiled_said(run->child->err.text, "awake");
	int64_t seen_ns = profiled_weight(report, "*;main;half_asleep;*", NULL);
	int64_t seen_asleep_ns = profiled_weight(report, "*;main;half_asleep;nap;*", NULL);

	expect_between(seen_ns, whole_ns * 90 / 100, whole_ns * 110 / 100);
	/* The workload counts time that a hypervisor takes as awake, but no sample falls in it. */
	expect_between(1000 * seen_asleep_ns / (seen_ns ?: 1) - 1000 * asleep_ns / whole_ns, -30,
		       60);
	expect_between(profiled_weight(report, "*;nap;*", "blocked"), 390 * MILLISECOND_NS,
		       asleep_ns);
	expect_equal(printed_total(report, "running_ns") + printed_total(report, "blocked_ns") +
			     printed_total(report, "cpu_wait_ns"),
		     printed_total(report, "self_ns"));
}

/* Returns once that thread of the program has said its id, and sleeps. */
static void await_sleeper(struct child *program, const char *name)
{
	const char *line;

	do {
		line = child_line(program, &program->out);
		cr_assert(line);
	} while (!strstr(line, name));
	actor_await_call((pid_t)profiled_said(line, name), SYS_ppoll);
}

Test(profile_time, threads_that_never_wake_are_included)
{
	struct child *program = child_start("busy-pie sleeper 0 await 0 sleeper 1 await 0");
	int64_t sum_ns = 0, asked_ns, blocked_ns, stopped_ns;
	struct run *run;

	await_sleeper(program, "early");
	run = run_start("profile --off-cpu -I 50 -p %d", program->pid);
	run_fence(run);
	asked_ns = clock_ns(CLOCK_MONOTONIC);
	actor_send(program, "go");
	await_sleeper(program, "late");
	blocked_ns = clock_ns(CLOCK_MONOTONIC);
	run_fence(run);
	run_fence(run);
	stopped_ns = clock_ns(CLOCK_MONOTONIC);
	run_stop(run);
	expect_between(profiled_weight(run->final, "*;sleep_late;*", NULL),
		       stopped_ns - blocked_ns - MILLISECOND_NS,
		       clock_ns(CLOCK_MONOTONIC) - asked_ns);
	expect_between(profiled_weight(run->final, "*;sleep_early;*", "blocked"),
		       stopped_ns - asked_ns, printed_duration_ns(run->final) + MILLISECOND_NS);
	for (size_t i = 0; i < run->interval_count; i++)
		sum_ns += printed_total(run->intervals[i], "self_ns");
	expect_equal(sum_ns, printed_total(run->final, "self_ns"));
	expect_between(profiled_weight(run->intervals[0], "*;sleep_early;*", NULL), 1, INT64_MAX);
}

Test(profile_time, waiting_is_told_from_blocked)
{
	json_object *report = run_report(
		"profile --off-cpu --pin %d -- busy-pie compete 100 nap 100", sandbox.last_cpu);

	/* While either of the two runs its 100 ms, the other waits, unless it is done. */
	expect_between(profiled_weight(report, "*;split;*", "waiting"), 90 * MILLISECOND_NS,
		       INT64_MAX);
	expect_between(profiled_weight(report, "*;leaf;*", "blocked"), 0, MILLISECOND_NS);
	expect_between(profiled_weight(report, "*;main;nap;*", "blocked"), 95 * MILLISECOND_NS,
		       printed_duration_ns(report));
}
