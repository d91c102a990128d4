// SPDX-License-Identifier: BSD-2-Clause
/* ktally as a shell's job, and as the first process of a container. */
#include "harness.h"

SANDBOXED_SUITE(job_control);

/* A script's "&" starts ktally so. */
Test(job_control, sigint_reaches_the_command_although_it_was_ignored)
{
	struct run *run = run_adopt(child_start(
		"env --ignore-signal=INT ktally count --format json -- actor say 2 ready await"));

	cr_assert_str_eq(child_line(run->child, &run->child->err), "ready");
	kill(run->child->pid, SIGINT);
	run_finish(run, 128 + SIGINT);
}

/* The kernel drops a signal with the default action there. */
Test(job_control, repeated_signal_ends_process_1)
{
	struct child *outer = child_start("unshare --pid --fork --mount-proc ktally count -- "
					  "env --ignore-signal=TERM actor say 1 ready await");
	pid_t ktally;

	cr_assert_str_eq(child_line(outer, &outer->out), "ready");
	ktally = (pid_t)strtol(sandbox_read("/proc/%d/task/%d/children", outer->pid, outer->pid),
			       NULL, 10);
	cr_assert_gt(ktally, 1);
	kill(ktally, SIGTERM);
	cr_assert(child_line(outer, &outer->out), "the report shows that the signal has come");
	usleep(1100 * 1000);
	kill(ktally, SIGTERM);
	child_finish(outer, 128 + SIGTERM);
}
