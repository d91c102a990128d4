// SPDX-License-Identifier: BSD-2-Clause
#include "pinning.h"

#include "message.h"

int pinning_prepare(const char *cpus)
{
	(void)cpus;
	return 0;
}

int pinning_start(int pid, const char *cpus)
{
	struct ktally_error error;

	return ktally_pin(pid, cpus, &error) ? complain_library(&error) : 0;
}

void pinning_stop(void)
{
}
