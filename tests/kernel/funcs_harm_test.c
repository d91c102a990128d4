// SPDX-License-Identifier: BSD-2-Clause
/* Programs that are easy to break, or to lose sight of. */
#include <string.h>
#include <unistd.h>

#include "timed.h"

SANDBOXED_SUITE(funcs_harm);

Test(funcs_harm, handler_on_a_higher_stack_neither_kills_nor_splits_a_call)
{
	json_object *report = run_report("funcs fn_spin fn_count -- awkward altstack");

	expect_timed(report, "fn_spin", 1, 0);
	expect_timed(report, "fn_count", 3, 0);
}

Test(funcs_harm, file_is_rid_of_its_probes_before_it_is_overwritten)
{
	struct run *run;

	child_output("cp %s /tmp/ktally-copy-%d", timed_path("subject-static"), getpid());
	run = run_start("funcs /tmp/ktally-copy-%d:fn_* --returns exits --cgroup $CG/%s", getpid(),
			sandbox_cgroup("empty"));

	child_output("dd if=%s of=/tmp/ktally-copy-%d", timed_path("actor"), getpid());
	cr_expect_str_eq(
		child_output("/tmp/ktally-copy-%d repeat 9 { faults 2 } say 1 whole", getpid()),
		"whole\n");
	unlink(sandbox_text("/tmp/ktally-copy-%d", getpid()));
	cr_expect(json_object_object_get(printed_member(run_stop(run), "lost"), "late-probes"));
}

Test(funcs_harm, process_without_its_first_thread_is_reported)
{
	struct child *program = child_start("awkward leave");

	child_line(program, &program->out);
	cr_expect(strstr(printed_notes(run_report("funcs %s:fn_count --scope process -p %d -d 0.3",
						  timed_path("awkward"), program->pid)),
			 "first thread"));
}

Test(funcs_harm, exec_by_a_second_thread_is_followed)
{
	struct run *run = run_start("funcs fn_count --scope process -I 20 -- awkward exec");
	int turns = 0;

	do {
		cr_assert(write(run->child->input, "\n", 1) == 1);
		sandbox_retry(&turns, "a call after the exec");
	} while (!printed_total(run_next_interval(run), "calls"));
	run_finish(run, 0);
}
