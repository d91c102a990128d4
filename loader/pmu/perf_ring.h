/* SPDX-License-Identifier: BSD-2-Clause */
/* The ring buffer of a perf event. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

/* Starts zeroed. */
struct perf_ring {
	struct perf_event_mmap_page *page;
	size_t size;   /* of the data */
	void *wrapped; /* room for a record that lies across the end */
};

/* `pages` is a power of two. Returns 0 or a negative errno. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t pages);
void perf_ring_unmap(struct perf_ring *ring);

/* Takes out what is there now. A non-zero return from `visit` ends that, and is passed on. */
int perf_ring_drain(struct perf_ring *ring,
		    int (*visit)(void *context, const struct perf_event_header *record),
		    void *context);
