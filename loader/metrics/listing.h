/* SPDX-License-Identifier: BSD-2-Clause */
/* What groups hold, and how much of it this machine can measure. */
#pragma once

#include "metrics/builtin.h"

struct group_description {
	const char *name;
	const char *summary;
	const char *available; /* "yes", "partly" or "no" */
	const char *reason;    /* NULL for "yes" */
};

/* What does not apply is NULL. */
struct group_item {
	const char *name;
	const char *kind;    /* "event" or "metric" */
	const char *counter; /* with its options */
	const char *unit;
	const char *axis;
	const char *definition; /* perf's spelling, or the formula */
	const char *reason;	/* why it is not measured here */
};

/* Visits each built-in name once. A visitor fails only for lack of memory. */
int group_walk(const char *sysfs, int (*visit)(void *context, const struct group_description *),
	       void *context, struct ktally_error *error);

/* Events, and then metrics. `foreign` is the group's origin if it is built in for another CPU. */
int group_walk_items(const struct group *group, const struct builtin_group *foreign,
		     const char *sysfs, int (*visit)(void *context, const struct group_item *),
		     void *context, struct ktally_error *error);
