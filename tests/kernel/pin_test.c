// SPDX-License-Identifier: BSD-2-Clause
/* --pin, as the command's own threads see it. */
#include "harness.h"

SANDBOXED_SUITE(pin);

#define PIN "ktally count -e task-clock -o /dev/null --pin "

/* In a script, "X" and "Y" stand for two CPUs. */
static const char *with_cpus(const char *script)
{
	const char *text = "";

	need_two_cpus();
	for (const char *at = script; *at; at++) {
		int cpu = *at == 'X' ? sandbox.first_cpu : sandbox.last_cpu;

		text = strchr("XY", *at) ? sandbox_text("%s%d", text, cpu)
					 : sandbox_text("%s%c", text, *at);
	}
	return text;
}

static void expect_output(const char *command, const char *expected)
{
	cr_expect_str_eq(child_output("%s", with_cpus(command)), with_cpus(expected));
}

Test(pin, threads_of_a_static_program_take_the_cpus_in_the_order_typed)
{
	expect_output(PIN "Y,X,X -- placed mY tX tX tY tX mY", "mY tX tX tY tX mY ");
}

Test(pin, first_thread_is_placed_before_its_exec)
{
	expect_output(PIN "Y,X -- grep _list: /proc/self/status -m1", "Cpus_allowed_list:\tY\n");
}

Test(pin, program_behind_a_shell_starts_from_the_first_cpu)
{
	expect_output(PIN "Y,X -- sh -c 'placed mY tX; placed mY tX tY; true'", "mY tX mY tX tY ");
}

Test(pin, processes_that_live_at_once_spread_out)
{
	expect_output(PIN "X,Y -- placed pX pY pX pY mX", "pX pY pX pY mX ");
}

Test(pin, openmp_gets_a_thread_for_each_cpu)
{
	need_program("placed-openmp");
	expect_output("env -u OMP_NUM_THREADS " PIN "Y,X,Y -- placed-openmp Y X Y",
		      "0/3:Y 1/3:X 2/3:Y ");
	expect_output("env OMP_NUM_THREADS=4 " PIN "X,Y -- placed-openmp X Y X Y",
		      "0/4:X 1/4:Y 2/4:X 3/4:Y ");
}

Test(pin, needs_no_privilege)
{
	const char *paranoid = sandbox_read("/proc/sys/kernel/perf_event_paranoid");

	need_two_cpus();
	if (strtol(paranoid, NULL, 10) > 2)
		cr_skip_test("kernel.perf_event_paranoid is above 2");
	child_output("sh -c 'cp \"$(command -v placed)\" .'");
	cr_expect_str_eq(
		child_output(
			"%s %s", run_as_nobody(0),
			with_cpus("count -e task-clock -o /dev/null --pin Y,X -- ./placed tX tY")),
		with_cpus("tX tY "));
}
