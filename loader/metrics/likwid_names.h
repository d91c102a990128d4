/* SPDX-License-Identifier: BSD-2-Clause */
/* What likwid's names for events and counters stand for. All are taken in any case. */
#pragma once

#include "metrics/builtin.h"
#include "pmu/generic.h"

/* Whether it is one of likwid's counters in a core, such as PMC0 or FIXC1. */
bool likwid_counter_is_core(const char *counter);
/* Whether it is one that is shared, such as MBOX0C1 or PWR0. */
bool likwid_counter_is_socket_wide(const char *counter);

/* An event that perf has a name for, whatever the CPU. */
struct likwid_fixed {
	const char *name;
	const char *perf_name;
	bool all_modes; /* likwid cannot keep it to user mode either */
};

/* Or NULL. */
const struct likwid_fixed *likwid_find_fixed(const char *name);
/* One of the events that have the same number on every Arm CPU. */
bool likwid_find_arm(const char *name, struct event_code *code);
/* One of this CPU's own events. */
bool likwid_find_vendor(const char *name, const struct processor *processor,
			struct event_code *code);
/* The quantity of a device that a socket-wide event stands for, in the same unit, or NULL. */
const char *likwid_find_quantity(const char *name);
