/* SPDX-License-Identifier: BSD-2-Clause */
/* Fitting events to what the calling thread may count of itself. */
#pragma once

#include "pmu/events.h"

/*
 * Tries each event, and sets `unmeasured` in those that cannot be counted; fails if none can. Where
 * only user mode may be counted, events are cut down to that, and their names say so.
 */
int self_events_choose(struct event_list *events, struct ktally_error *error);

/*
 * On a hybrid CPU, if `allowed` lies within one of the event's kinds of core, drops the others.
 * Returns whether the event then has one encoding that holds on every allowed CPU. Only then may
 * its register be read: after a move between kinds, that register may not exist.
 */
bool self_event_narrow(struct event *event, const struct cpu_list *allowed);

/* Asks for user access to a hardware event's register, if the kernel takes the request. */
void self_event_ask_access(struct event *event);

/* The CPUs that this thread may run on; all of them if the kernel does not say. */
void self_allowed_cpus(struct cpu_list *allowed);
