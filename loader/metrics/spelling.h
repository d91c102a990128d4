/* SPDX-License-Identifier: BSD-2-Clause */
/* From a group's event, with its counter and options, to the way that perf spells it. */
#pragma once

#include "metrics/builtin.h"

struct spelling {
	char event[256];	/* one item for event_list_parse(), with modifiers and no name= */
	const char *unmeasured; /* or else why it cannot be counted here; in the arena */
	bool socket_wide;	/* a device gives `event`: a quantity, or a "pmu/event/" */
};

/* Fails only when out of memory: an unknown name may be another CPU's, and is unmeasured. */
int group_event_spell(struct spelling *spelling, const struct group *group, size_t index,
		      const struct processor *processor, const char *sysfs, struct arena *arena,
		      struct ktally_error *error);
