// SPDX-License-Identifier: BSD-2-Clause
/* ktally perfscope from end to end. */
#include <math.h>

#include "harness.h"

SANDBOXED_SUITE(perfscope);
SANDBOXED_SUITE(guest_perfscope);

#define ALONE "ktally perfscope --command-only -t 50ms "
#define CALL_SET "'" CALLS ":PMC0,Calls=PMC0:Twice=2*PMC0:title=Known:y2title=Doubled'"
#define MAX_VALUES 4

/* Adds up each column of that group's lines, which must have `count` values and rising times. */
static void expect_sums(const char *dump, long group, size_t count, const double *expected)
{
	double sums[MAX_VALUES] = {0}, before = -1;

	for (const char *line = dump; *line; line = strchr(line, '\n') + 1) {
		char *at;

		if (strtol(line, &at, 10) != group)
			continue;

		double seconds = strtod(at, &at);

		cr_assert(before < 0 ? seconds == 0 : seconds >= before, "%s", dump);
		before = seconds;
		for (size_t i = 0; i < count; i++) {
			cr_assert_eq(*at, ' ', "%s", dump);
			sums[i] += strtod(at, &at);
		}
		cr_assert_eq(*at, '\n', "%s", dump);
	}
	cr_assert_gt(before, 0, "%s", dump);
	for (size_t i = 0; i < count; i++)
		cr_expect(isnan(expected[i]) ? isnan(sums[i]) : sums[i] == expected[i],
			  "value %zu of group %ld adds up to %g in:\n%s", i, group, sums[i], dump);
}

Test(perfscope, dump_has_each_metric_for_each_cpu_in_the_order_typed)
{
	need_two_cpus();

	const char *dump = child_output(ALONE "-d -g " CALL_SET " -g " CALLS
					      ":PMC0 -g NO_SUCH_EVENT:PMC0 -C %d,%d "
					      "actor calls 700 sleep 120 pin %d calls 30",
					sandbox.last_cpu, sandbox.first_cpu, sandbox.first_cpu);

	expect_sums(dump, 1, 4, (double[]){700, 30, 1400, 60});
	expect_sums(dump, 2, 2, (double[]){700, 30});
	expect_sums(dump, 3, 2, (double[]){NAN, NAN});
}

Test(perfscope, cgroup_is_measured_on_the_chosen_cpu_alone)
{
	need_two_cpus();
	expect_sums(child_output("ktally perfscope -d -g " CALL_SET " -c %d --cgroup $CG/%s -- "
				 "actor pin %d calls 1 join web calls 20 pin %d calls 300",
				 sandbox.last_cpu, sandbox_cgroup("web"), sandbox.last_cpu,
				 sandbox.first_cpu),
		    1, 2, (double[]){20, 40});
}

Test(perfscope, gnuplot_draws_the_plotdump)
{
	need_program("gnuplot");
	child_output(ALONE "-p -d -g " CALL_SET " -g FAULTS -C %d actor calls 700 sleep 120 >plot",
		     sandbox.last_cpu);

	const char *picture = child_output("gnuplot -e 'set terminal svg' plot");

	expect_contains(picture, "Group 1: Known");
	expect_contains(picture, "Group 2: FAULTS");
	expect_contains(picture, "Doubled");
	expect_contains(picture, sandbox_text("C%d: Twice", sandbox.last_cpu));
}

Test(perfscope, lists_what_this_machine_can_measure)
{
	const char *list = child_output("ktally perfscope -a");

	expect_contains(list, "Group FAULTS\n\tPerfctr group: FAULTS\n\tMatch for metric: ");
	expect_contains(child_output("ktally perfscope -v"), "ktally ");
	expect_contains(child_output("ktally perfscope -h"), "--plotdump");
}

Test(perfscope, says_what_is_missing_or_wrong)
{
	int cpu = sandbox.first_cpu;

	run_expect_refusal(2, "-c LIST", ALONE "-g CPU true");
	run_expect_refusal(2, "-g", ALONE "-c %d true", cpu);
	run_expect_refusal(2, "command", ALONE "-g CPU -c %d", cpu);
	run_expect_refusal(2, "twice", ALONE "-g CPU -g cpu -c %d true", cpu);
	run_expect_refusal(2, "PMC9", ALONE "-g cs:PMC0,x=PMC9 -c %d true", cpu);
	run_expect_refusal(2, "4000", ALONE "-g CPU -c 4000 true");
}

Test(guest_perfscope, default_is_everything_on_the_chosen_cpus)
{
	need_guest();
	need_two_cpus();

	struct child *stranger = actor_start("pin %d", sandbox.last_cpu);
	struct child *tool = child_start("ktally perfscope -d -t 200ms -g " CALL_SET " -c %d cat",
					 sandbox.last_cpu);

	cr_assert(child_line(tool, &tool->out));
	actor_do(stranger, "calls 500 pin %d calls 7", sandbox.first_cpu);
	child_finish(tool, 0);
	expect_sums(tool->out.text, 1, 2, (double[]){500, 1000});
}
