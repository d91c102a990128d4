/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns signals into facts that the run loop can ask about. */
#pragma once

#include "ktally.h"

/* Starts catching; each signal stops the wait of `meter`. Call it after forking the command. */
void signals_catch(struct ktally_meter *meter);
/* Call before closing the meter. */
void signals_forget_meter(void);

/* The first SIGINT, SIGTERM or SIGHUP that arrived, or 0. */
int signals_stop_request(void);
/* Whether that was Ctrl-C, which the terminal sends to the whole process group. */
bool signals_came_from_keyboard(void);
/* Whether the terminal changed size since the last call. */
bool signals_take_resize(void);

/* Sleeps until a signal is caught, or `deadline_ns`. One caught since the last call counts too. */
void signals_wait(int64_t deadline_ns);
