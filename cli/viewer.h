/* SPDX-License-Identifier: BSD-2-Clause */
/* What takes a run's reports in place of its output, and has work of its own between them. */
#pragma once

#include "signals.h"

#define VIEWER_MAX_FDS 4

/* The functions return a status. */
struct viewer {
	int command_output; /* for the command's stdout and stderr; -1 leaves them alone */
	bool needs_stdout;  /* so the command's goes to stderr */
	bool quit;	    /* the user has seen enough */

	/* Gets an empty report, while bad usage can still be refused without a trace. */
	int (*prepare)(struct viewer *viewer, const struct ktally_report *report);
	int (*start)(struct viewer *viewer);
	int (*take)(struct viewer *viewer, const struct ktally_report *report);
	/* As signals_poll(), for up to VIEWER_MAX_FDS. It may return early. */
	void (*poll)(struct viewer *viewer, struct pollfd *fds, size_t count, int64_t deadline_ns);
};

/*
 * Waits a while, and returns whether `fd` is readable. `viewer` may be NULL and `fd` -1. With
 * `until_eof`, the end of our input becomes a request to stop.
 */
bool viewer_wait(struct viewer *viewer, int fd, bool until_eof, int64_t deadline_ns);
