/* SPDX-License-Identifier: BSD-2-Clause */
/* From one event's name to its encodings. Lists, groups and modifiers are left to events.c. */
#pragma once

#include "pmu/events.h"
#include "pmu/sysfs_pmu.h"

/* Starts zeroed, but for the first three fields. */
struct resolver {
	struct event_list *list;
	const char *sysfs;
	struct ktally_error *error;
	struct pmu_set pmus; /* loaded when first needed: software events do without */
	bool pmus_loaded;
};

/*
 * Appends the event to the list, or several for a tracepoint glob. Each is called by its name
 * followed by `suffix`, unless it has a name= term.
 */
int resolve_event(struct resolver *resolver, const char *name, const char *suffix);
void resolver_free(struct resolver *resolver);
