/* SPDX-License-Identifier: BSD-2-Clause */
/* Descriptors of BPF links whose ends are slow: each waits for RCU, up to a tenth of a second. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct links {
	int *fds;
	size_t count;
};

/* Takes a descriptor, or passes a negative errno on. */
int links_add(struct links *links, int fd);
/*
 * Opens a tracepoint's event to carry a program, which runs on every CPU whichever one the event is
 * for. It stays disabled. Returns a descriptor or a negative errno.
 */
int links_open_tracepoint(uint64_t id);
/* Takes such an event, or passes a negative errno on. */
int links_add_tracepoint(struct links *links, int event, int program_fd, uint64_t cookie);
/* Both leave it empty. The second leaves the waiting to the kernel where it may. */
void links_close(struct links *links);
void links_abandon(struct links *links);
