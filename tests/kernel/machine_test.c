// SPDX-License-Identifier: BSD-2-Clause
/* The verbs that describe this machine, and the help. */
#include "harness.h"

SANDBOXED_SUITE(machine);

static json_object *listing(const char *words)
{
	struct child *child = child_start("ktally %s --format json", words);

	child_finish(child, 0);
	return printed_parse(child_line(child, &child->out));
}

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
	json_object *report = listing("list topology");

	expect_equal(printed_count(report, "*"), sysconf(_SC_NPROCESSORS_ONLN));
	expect_equal(printed_count(report, "cpu=%d", sandbox.last_cpu), 1);
}

Test(machine, unknown_listing_suggests_the_nearest)
{
	run_expect_refusal(2, "topology", "ktally list topolgy");
}

static const char *cell(json_object *row, const char *column)
{
	json_object *value = printed_member(printed_member(row, "values"), column);

	return value ? json_object_get_string(value) : "";
}

Test(machine, doctor_has_a_fix_for_whatever_is_not_ok)
{
	json_object *report = listing("doctor");
	json_object *row;
	int working = 0;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++) {
		if (strcmp(cell(row, "status"), "ok") == 0)
			working++;
		else
			cr_expect_str_not_empty(cell(row, "fix"), "%s", printed_key(row, "check"));
	}
	cr_expect_geq(working, 3);
}

Test(machine, doctor_tells_a_user_what_privilege_is_missing)
{
	struct child *child;

	child_output("cp \"$(command -v ktally)\" ktally");
	child = child_start("actor nobody 0 exec ./ktally doctor");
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
