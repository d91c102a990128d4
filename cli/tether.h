/* SPDX-License-Identifier: BSD-2-Clause */
/* --until-eof: a run that ends with the connection that started it, and leaves nothing behind. */
#pragma once

#include <sys/types.h>

#include "signals.h"

#define TETHER_FDS 2

void tether_watch(struct pollfd fds[TETHER_FDS]);
/* After a poll of those: requests a stop if the input has ended or the reader is gone. */
void tether_check(const struct pollfd fds[TETHER_FDS]);

/* Before the fork. A daemon that leaves the command's process group still becomes our child. */
void tether_adopt_orphans(void);
void tether_in_child(void);
/* Leaves the command's own status to be collected. */
void tether_reap_orphans(pid_t command);
/* Once the command is reaped: SIGTERM, unless its group was `asked`; at the deadline SIGKILL. */
void tether_end_descendants(pid_t command, bool asked, int64_t deadline_ns);
