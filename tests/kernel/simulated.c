// SPDX-License-Identifier: BSD-2-Clause
#include "simulated.h"

#include <stdio.h>

#include "harness.h"

static void await(struct child *simulator)
{
	if (!child_line(simulator, &simulator->out))
		cr_assert_fail("the simulator ended with %d: %s", child_wait(simulator),
			       simulator->err.text);
}

struct child *simulated_start(const char *settings)
{
	struct child *simulator;

	if (access("/dev/fuse", R_OK | W_OK) != 0)
		cr_skip_test("this machine has no /dev/fuse");
	sandbox_mkdir(SIMULATED_SYSFS);
	simulator = child_start("bluefield " SIMULATED_SYSFS " %s", settings);
	await(simulator);
	return simulator;
}

void simulated_set(struct child *simulator, const char *setting)
{
	dprintf(simulator->input, "%s\n", setting);
	await(simulator);
}
