// SPDX-License-Identifier: BSD-2-Clause
/* A group of hardware events as a plot. On the emulated PMU every instruction takes one cycle. */
#include <sys/utsname.h>

#include "plotted.h"

SANDBOXED_SUITE(guest_pmu_scope);

Test(guest_pmu_scope, ipc_is_plotted_as_one)
{
	struct utsname system;

	uname(&system);
	if (!sandbox.guest || strcmp(system.machine, "aarch64") != 0)
		cr_skip_test("needs the emulated PMU of an arm64 guest: make test-guests");

	const char *script =
		child_output("ktally scope -g IPC -I 50 --format gnuplot -- actor loop 300000000");
	const struct plotted *curve = plotted_curve(script, "");

	cr_assert_geq(curve->count, 3);
	/* The last interval may hold a few instructions only. */
	for (size_t i = 0; i + 1 < curve->count; i++)
		cr_expect_float_eq(curve->values[i], 1, 0.01, "point %zu is %g", i,
				   curve->values[i]);
}
