// SPDX-License-Identifier: BSD-2-Clause
/* --until-eof, which ends ktally on another host when ssh goes away. */
#include <errno.h>

#include "harness.h"

#define COUNT "count --until-eof -e task-clock"

SANDBOXED_SUITE(scope_tether);

/* The command has a child in its own process group and a daemon outside it, and prints both. */
static struct run *start_family(const char *daemon_setup, const char *rest, pid_t pids[2])
{
	sandbox_write("family",
		      "sleep 600 & echo $!\n(setsid sh -c '%s; echo $$; touch ready; exec sleep "
		      "600' &)\nuntil [ -e ready ]; do sleep 0.01; done\n%s\n",
		      daemon_setup, rest);

	struct run *run = run_start(COUNT " -- sh family");

	for (int i = 0; i < 2; i++)
		pids[i] = (pid_t)strtol(child_line(run->child, &run->child->err), NULL, 10);
	cr_assert(pids[0] > 1 && pids[1] > 1);
	return run;
}

static void expect_gone(const pid_t pids[2])
{
	for (int i = 0; i < 2; i++)
		cr_expect(kill(pids[i], 0) && errno == ESRCH, "descendant %d is left", i);
}

Test(scope_tether, end_of_input_gives_the_report_and_leaves_nothing)
{
	pid_t pids[2];

	run_finish(start_family(":", "wait", pids), 128 + SIGTERM);
	expect_gone(pids);
}

Test(scope_tether, reader_that_leaves_stops_it_and_sigterm_cannot_be_ignored)
{
	pid_t pids[2];
	struct child *child = start_family("trap \"\" TERM", "wait", pids)->child;

	close(child->out.descriptor);
	child->out.descriptor = -1;
	while (child_line(child, &child->err))
		continue;
	child_finish(child, 128 + SIGTERM);
	expect_gone(pids);
}

Test(scope_tether, command_has_no_input_and_what_it_leaves_behind_is_ended)
{
	pid_t pids[2];
	struct run *run = start_family(":", "cat; exit 4", pids);

	while (child_line(run->child, &run->child->err))
		continue;
	run_finish(run, 4);
	expect_gone(pids);
}
