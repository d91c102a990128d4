/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns signals into facts that the run loop can ask about. */
#pragma once

#include <poll.h>

#include "ktally.h"

/* The kernel spares a container's first process the signals that it does not catch; we do not. */
void signals_restore_mortality(void);
/* Starts catching. Call it after forking the command. */
void signals_catch(void);
/* Acts as if that signal had come. */
void signals_request_stop(int number);

/* The first SIGINT, SIGTERM, SIGHUP or SIGQUIT that arrived, or 0. */
int signals_stop_request(void);
/* Whether that was a key such as Ctrl-C, which the terminal sends to the whole process group. */
bool signals_came_from_keyboard(void);
/* Whether the terminal changed size, or we were resumed, since the last call. */
bool signals_take_resize(void);

/* A request that is repeated ends us at once; if deferred, only when it is repeated again. */
void signals_defer_insistence(bool defer);
/* The signal that was deferred, or 0. Tidy up, and die of it. */
int signals_insistence(void);
void signals_die(int number);

/*
 * Sleeps until a descriptor is ready, a signal is caught, or `deadline_ns`. A signal caught since
 * the last call counts too.
 */
void signals_poll(struct pollfd *fds, size_t count, int64_t deadline_ns);
