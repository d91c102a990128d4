// SPDX-License-Identifier: BSD-2-Clause
/* Timing functions in ways that need a machine of our own, or an old kernel. */
#include <sys/utsname.h>

#include "timed.h"

static void open_in_guest(void)
{
	sandbox_open();
	need_guest();
}

TestSuite(guest_funcs, .init = open_in_guest, .fini = sandbox_close);
TestSuite(guest_old_kernel, .init = open_in_guest, .fini = sandbox_close);

Test(guest_funcs, wildcard_over_hundreds_of_functions_is_exact)
{
	json_object *report = timed_report("crowd all 2", "'crowd_*'");

	expect_equal(printed_count(report, "*"), 300);
	for (int member = 100; member < 400; member++)
		expect_timed(report, sandbox_text("crowd_%d", member), 2 * (member % 10 + 1), 0);
	expect_no_loss(report);
}

/* Each single probe takes a wait for RCU to detach. */
Test(guest_funcs, slow_probes_stay_until_the_report_is_out)
{
	struct child *program = timed_start("crowd serve 0");
	struct run *run = run_start("funcs --fallback single-probes --count-only 'crowd_*' -p %d",
				    program->pid);

	actor_do(program, "all 1");
	kill(run->child->pid, SIGINT);
	expect_equal(
		printed_total(printed_parse(child_line(run->child, &run->child->out)), "calls"),
		1650);
	cr_expect_gt(figures_descriptors(run->child->pid), 100);
	child_finish(run->child, 0);
}

Test(guest_funcs, whole_machine_counts_a_system_library_in_later_processes)
{
	struct run *run = run_start("funcs -a --by comm libc:malloc");
	json_object *row;

	child_finish(child_start("borrower malloc 500"), TIMED_STATUS);
	row = printed_row(run_stop(run), "comm=borrower");
	expect_between(printed_value(row, "calls"), 500, 505);
}

Test(guest_old_kernel, funcs_is_refused_with_the_reason)
{
	struct utsname system;

	uname(&system);
	if (strverscmp(system.release, "5.15") >= 0)
		cr_skip_test("needs a kernel before Linux 5.15");
	run_expect_refusal(125, "5.15", "ktally funcs fn_leaf -- subject-pie leaf 1");
}
