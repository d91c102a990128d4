// SPDX-License-Identifier: BSD-2-Clause
/* ktally as a shell's job, and as the first process of a container. */
#include <fcntl.h>
#include <sys/stat.h>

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

static pid_t only_child_of(const struct child *parent)
{
	long pid = strtol(sandbox_read("/proc/%d/task/%d/children", parent->pid, parent->pid), NULL,
			  10);

	cr_assert_gt(pid, 1);
	return (pid_t)pid;
}

/* The kernel drops a signal with the default action there. */
Test(job_control, repeated_signal_ends_process_1)
{
	struct child *outer = child_start("unshare --pid --fork --mount-proc ktally count -- "
					  "env --ignore-signal=TERM actor say 1 ready await");
	pid_t ktally;

	cr_assert_str_eq(child_line(outer, &outer->out), "ready");
	ktally = only_child_of(outer);
	kill(ktally, SIGTERM);
	cr_assert(child_line(outer, &outer->out), "the report shows that the signal has come");
	usleep(1100 * 1000);
	kill(ktally, SIGTERM);
	child_finish(outer, 128 + SIGTERM);
}

/* The opening of the pipe shows that ktally has started. */
Test(job_control, process_1_dies_of_a_signal_that_it_does_not_catch)
{
	struct child *outer;
	int writer;

	cr_assert_eq(mkfifo("pipe", 0600), 0);
	outer = child_start("unshare --pid --fork --mount-proc ktally report pipe");
	writer = open("pipe", O_WRONLY | O_CLOEXEC);
	kill(only_child_of(outer), SIGTERM);
	close(writer);
	child_finish(outer, 128 + SIGTERM);
}

/* A zombie passes for alive, so a script that waits for its daemon to end would hang. */
Test(job_control, process_1_reaps_the_orphans_of_its_command)
{
	sandbox_write("script", "daemon=$(sleep 0.1 >/dev/null & echo $!)\n"
				"while kill -0 $daemon 2>/dev/null; do sleep 0.02; done\n"
				"exit 7\n");
	child_finish(
		child_start("unshare --pid --fork --mount-proc ktally count -d 10 -- sh script"),
		7);
}

/* Such orphans come from a container's start script, and from what is run in it later. */
static void expect_strangers_reaped(const char *verb)
{
	struct child *outer;

	sandbox_write("script",
		      "stranger=$(sleep 0.5 >/dev/null & echo $!)\n"
		      "{ while kill -0 $stranger 2>/dev/null; do sleep 0.02; done; echo gone; } &\n"
		      "exec ktally %s -q -e page-faults -p 1 -d 20\n",
		      verb);
	outer = child_start("unshare --pid --fork --kill-child --mount-proc sh script");
	cr_expect_str_eq(child_line(outer, &outer->out) ?: "", "gone");
}

Test(job_control, process_1_reaps_orphans_without_a_command)
{
	expect_strangers_reaped("count");
}

Test(job_control, process_1_reaps_orphans_while_it_serves)
{
	expect_strangers_reaped("serve --listen 127.0.0.1:0");
}
