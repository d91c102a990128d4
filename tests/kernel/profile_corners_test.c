// SPDX-License-Identifier: BSD-2-Clause
/* Profiles at the ends of a process's life, of deep stacks, and with a full buffer. */
#include <signal.h>

#include "profiled.h"

#define EACH_CALL "profile -e syscalls:sys_enter_getppid --period 1 "

SANDBOXED_SUITE(profile_corners);

static void expect_note(json_object *report, const char *words)
{
	cr_expect(strstr(printed_notes(report), words), "%s", printed_notes(report));
}

Test(profile_corners, note_on_cut_stacks_names_the_cause)
{
	expect_note(run_report(EACH_CALL "--stack-size 256 -- busy-pie deep 200"), "--stack-size");
	expect_note(run_report(EACH_CALL "-- busy-pie deep 1100"), "1,024 frames");
	expect_note(run_report(EACH_CALL "--unwind fp -- busy-fp deep 200"), "127 frames");
}

/* The kernel renames a task after it has swapped its memory, and before its registers. */
Test(profile_corners, stack_within_exec_is_not_cut)
{
	json_object *report =
		run_report("profile -e task:task_rename --period 1 -- env env busy-pie calls 1");

	expect_between(profiled_samples(report, "*;begin_new_exec;*"), 2, 3);
	cr_expect_null(strstr(printed_notes(report), "outer frames"), "%s", printed_notes(report));
}

/* The first process of a pid namespace cannot finish its exit until the others have. */
Test(profile_corners, time_off_the_cpu_during_exit_counts)
{
	json_object *report = run_report(
		"profile --off-cpu --pin %d -- unshare -pf sh -c 'busy-pie nap 9000 & true'",
		sandbox.last_cpu);

	expect_between(profiled_weight(report, "*;zap_pid_ns_processes;*", NULL), 1, INT64_MAX);
}

Test(profile_corners, full_buffer_keeps_the_end_of_a_long_sleep)
{
	struct child *program = child_start("busy-pie await 0 switches 50000");
	int64_t slept_ns;
	struct run *run;

	cr_assert(child_line(program, &program->out));
	run = run_start("profile --off-cpu -I 50 -p %d", program->pid);
	run_fence(run);
	kill(run->child->pid, SIGSTOP);
	actor_send(program, "go");
	slept_ns = profiled_said(child_line(program, &program->out), "slept");
	/* A sleep that had no end would go on growing meanwhile. */
	usleep(200000);
	kill(run->child->pid, SIGCONT);
	run_finish(run, 0);
	expect_between(profiled_weight(run->final, "*;sleep_through_switches;*", NULL),
		       slept_ns / 2, slept_ns);
}

Test(profile_corners, top_applies_to_each_event)
{
	json_object *report = run_report("profile -e page-faults,syscalls:sys_enter_getppid "
					 "--period 1 --top 1 -- busy-pie faults 500 calls 200");

	expect_equal(json_object_array_length(printed_member(report, "rows")), 2);
	expect_equal(printed_sum(report, "samples", "event=syscalls:sys_enter_getppid"), 200);
}
