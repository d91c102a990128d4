// SPDX-License-Identifier: BSD-2-Clause
/* --pin, as the command's own threads see it. */
#include "harness.h"

SANDBOXED_SUITE(pin);

#define PIN "ktally count -e task-clock -o /dev/null --pin "

/* In a script, "A" and "B" stand for two CPUs. */
static const char *with_cpus(const char *script)
{
	const char *text = "";

	need_two_cpus();
	for (const char *at = script; *at; at++) {
		int cpu = *at == 'A' ? sandbox.first_cpu : sandbox.last_cpu;

		text = strchr("AB", *at) ? sandbox_text("%s%d", text, cpu)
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
	expect_output(PIN "B,A,A -- placed mB tA tA tB tA mB", "mB tA tA tB tA mB ");
}

Test(pin, first_thread_is_placed_before_its_exec)
{
	expect_output(PIN "B,A -- grep _list: /proc/self/status -m1", "Cpus_allowed_list:\tB\n");
}

Test(pin, program_behind_a_shell_starts_from_the_first_cpu)
{
	expect_output(PIN "B,A -- sh -c 'placed mB tA; placed mB tA tB; true'", "mB tA mB tA tB ");
}

Test(pin, processes_that_live_at_once_spread_out)
{
	expect_output(PIN "A,B -- placed pA pB pA pB mA", "pA pB pA pB mA ");
}

Test(pin, openmp_gets_a_thread_for_each_cpu)
{
	need_program("placed-openmp");
	expect_output("env -u OMP_NUM_THREADS " PIN "B,A,B -- placed-openmp B A B",
		      "0/3:B 1/3:A 2/3:B ");
	expect_output("env OMP_NUM_THREADS=4 " PIN "A,B -- placed-openmp A B A B",
		      "0/4:A 1/4:B 2/4:A 3/4:B ");
}

Test(pin, needs_no_privilege)
{
	const char *paranoid = sandbox_read("/proc/sys/kernel/perf_event_paranoid");

	need_two_cpus();
	if (strtol(paranoid, NULL, 10) > 2)
		cr_skip_test("kernel.perf_event_paranoid is above 2");
	child_output("sh -c 'cp \"$(command -v placed)\" .'");
	cr_expect_str_eq(
		child_output("%s %s", run_as_nobody(0),
			     with_cpus("count -e task-clock -o /dev/null --pin B,A -- ./placed tA tB")),
		with_cpus("tA tB "));
}
