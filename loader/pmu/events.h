/* SPDX-License-Identifier: BSD-2-Clause */
/* Event names, as perf spells them, turned into perf attributes. */
#pragma once

#include <linux/perf_event.h>

#include "base/memory.h"
#include "pmu/cpu_list.h"

#define MAX_EVENTS 64

/* How to open an event on some of the CPUs. */
struct event_encoding {
	/* type, config*, exclude_* and pinned; for sampling also precise_ip and its own rate */
	struct perf_event_attr attr;
	const struct cpu_list *cpus; /* the CPUs of this core PMU; NULL is every CPU */
};

struct event {
	const char
		*name; /* its column: as typed, or from name=; a group's modifiers are appended */
	const char *unit;  /* "ns" for the two clocks, else "count" */
	size_t leader;	   /* the index of its group's first event; its own if it has no group */
	bool hardware;	   /* takes a counter of a core PMU, and so may be multiplexed */
	bool most_precise; /* :P asks for the highest precise_ip that opens */
	/*
	 * Set, with no encodings, when the name is valid but cannot be counted per task here: a PMU
	 * that this machine lacks, a socket-wide PMU, a tracepoint without access to tracefs.
	 */
	const char *unmeasured;
	struct event_encoding *encodings; /* one, or one per kind of core on a hybrid CPU */
	size_t encoding_count;
};

struct event_list {
	struct arena arena;
	struct event items[MAX_EVENTS];
	size_t count;
	bool sampling; /* set before parsing, to allow period=, freq=, :p and :P */
};

/*
 * `list` starts zeroed, and is freed whatever the result. An unknown name is an EINVAL that
 * suggests the nearest. An event named twice outside groups is kept once; in a group, a repeated
 * name gets a suffix ("cycles#2"). `sysfs` is "/sys", or a made-up tree in tests.
 */
int event_list_parse(struct event_list *list, const char *text, const char *sysfs,
		     struct ktally_error *error);
void event_list_free(struct event_list *list);

/* The encoding for that CPU, or NULL if the event does not exist there. */
const struct event_encoding *event_encoding_on(const struct event *event, int cpu);

/* Calls `visit` for each event name that this machine knows. A non-zero return ends the walk. */
struct event_description {
	const char *name;
	const char *kind; /* "hardware", "cache", "software", "pmu", "vendor" or "tracepoint" */
	const char *description;
	const char *unavailable; /* why it cannot be counted here, or NULL */
};

int event_catalogue_walk(const char *sysfs,
			 int (*visit)(void *context, const struct event_description *event),
			 void *context);
