/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The last reading of a BPF ring buffer. Its reader stops at a record that is still being written,
 * so one preempted writer hides all that lies behind it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"

/* Longer than the usual CPU quota holds a task. */
#define WRITER_PATIENCE_NS (250 * MILLISECOND_NS)
#define WRITER_LOOK_US 200

struct stream_end {
	int ring_fd;
	size_t ring_bytes;
	int64_t patience_ns;
	/* Takes the finished records at the front. A negative errno is passed on. */
	int (*consume)(void *context);
	void *context;
	/* So many at the front were counted as lost. `consume` drops them, and counts this down. */
	uint64_t given_up;
};

/* Takes all that has been begun, or adds what is left to `lost`. Returns 0 or a negative errno. */
int stream_end_drain(struct stream_end *end, uint64_t *lost);
