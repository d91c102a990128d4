/* SPDX-License-Identifier: BSD-2-Clause */
/* An event's own sampling rate: "cycles/period=100000/", "cpu/event=0x3c,freq=99/". */
#pragma once

#include "pmu/sysfs_pmu.h"

struct rate_terms {
	uint64_t value; /* 0 if the name has no rate; the rest is then unset */
	bool is_frequency;
	char event[MAX_EVENT_LENGTH]; /* the name without the rate and label */
	char label[MAX_EVENT_LENGTH]; /* from name= */
};

/* `name` has no modifiers, and is shorter than MAX_EVENT_LENGTH. */
int rate_terms_take(struct rate_terms *rate, const char *name, struct ktally_error *error);
