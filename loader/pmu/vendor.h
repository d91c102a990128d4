/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPU makers' own event names, from libpfm4, which is set up on first use. */
#pragma once

#include "pmu/generic.h"

#define AMBIGUOUS_ON_HYBRID                                                                        \
	"a vendor name does not say which kind of core it is for; write pmu/event/ for each"

struct vendor_event {
	struct event_code code;
	bool socket_wide;
	bool exclude_user; /* from libpfm4's own modifiers, such as ":u=1" */
	bool exclude_kernel;
};

/* Returns 0, -ENOENT for an unknown event, or -EINVAL and a static `*problem` for a bad detail. */
int vendor_find(const char *name, struct vendor_event *event, const char **problem);

/* Visits this CPU's names, spelled as perf does. A non-zero return ends the walk. */
int vendor_walk(int (*visit)(void *context, const char *name, const char *description,
			     bool socket_wide),
		void *context);
