/* SPDX-License-Identifier: BSD-2-Clause */
/* Descriptors of BPF links whose ends are slow: each waits for RCU, up to a tenth of a second. */
#pragma once

#include <stddef.h>

/* Starts zeroed. */
struct links {
	int *fds;
	size_t count;
};

/* Takes a descriptor, or passes a negative errno on. */
int links_add(struct links *links, int fd);
/* Both leave it empty. The second leaves the waiting to the kernel where it may. */
void links_close(struct links *links);
void links_abandon(struct links *links);
