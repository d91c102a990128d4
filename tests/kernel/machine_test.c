// SPDX-License-Identifier: BSD-2-Clause
/* The verbs that describe this machine, and the help. */
#include "harness.h"

SANDBOXED_SUITE(machine);

Test(machine, listed_events_follow_the_pattern)
{
	const char *faults = child_output("ktally list events faults");

	expect_contains(faults, "page-faults");
	expect_contains(faults, "major-faults");
	cr_expect_null(strstr(faults, "task-clock"));
	expect_contains(child_output("ktally list events syscalls:*getppid"), CALLS);
}

Test(machine, topology_has_a_row_for_each_online_cpu)
{
	json_object *report = run_once("ktally list topology");

	expect_equal(printed_count(report, "*"), sysconf(_SC_NPROCESSORS_ONLN));
	expect_equal(printed_count(report, "cpu=%d", sandbox.last_cpu), 1);
}

Test(machine, unknown_listing_suggests_the_nearest)
{
	run_expect_refusal(2, "topology", "ktally list topolgy");
}

Test(machine, doctor_has_a_fix_for_whatever_is_not_ok)
{
	json_object *report = run_once("ktally doctor");
	json_object *row;
	int working = 0;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++) {
		const char *check = printed_key(row, "check");

		if (strcmp(run_diagnosis(report, check, "status"), "ok") == 0)
			working++;
		else
			cr_expect_str_not_empty(run_diagnosis(report, check, "fix"), "%s", check);
	}
	cr_expect_geq(working, 3);
}

Test(machine, doctor_tells_a_user_what_privilege_is_missing)
{
	struct child *child = child_start("%s doctor", run_as_nobody(0));

	cr_expect_geq(child_wait(child), 0);
	expect_contains(child->out.text, "CAP_BPF");
}

Test(machine, help_ends_with_examples)
{
	const char *help = child_output("ktally count --help");
	const char *examples = strcasestr(help, "\nexamples");

	cr_assert(examples, "%s", help);
	expect_contains(examples, "ktally count");
	expect_contains(child_output("ktally --help"), "doctor");
	expect_contains(child_output("ktally count --version"), ktally_version());
}
