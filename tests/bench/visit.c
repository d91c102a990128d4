// SPDX-License-Identifier: BSD-2-Clause
/* Runs one short-lived task in each cgroup named on stdin. */
#include "place.h"

int main(void)
{
	run_in_each_cgroup(NULL);
	return 0;
}
