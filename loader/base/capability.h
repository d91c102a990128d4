/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Whether a CAP_* is in this thread's effective set. */
static inline bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2] = {{0}};

	syscall(SYS_capget, &header, sets);
	return sets[capability / 32].effective >> (capability % 32) & 1;
}
