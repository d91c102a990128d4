/* SPDX-License-Identifier: BSD-2-Clause */
/* Files of sysfs that hold one number each, read into cells: the state of the simple drivers. */
#pragma once

#include "base/memory.h"
#include "devices/driver.h"

struct gauge {
	const char *path;
	const char *fault_path; /* holds 1 while the sensor is broken; may be NULL */
	int64_t range;		/* where an energy counter wraps; 0 if it does not */
	bool slow;		/* read about once a second at most */

	/* Not for drivers to set. */
	enum quantity_id id;
	struct cell *cell;
	int slow_reads;	  /* in a row */
	int64_t previous; /* of a counter; negative if unknown */
	int64_t read_ns;
};

struct gauges {
	struct arena arena; /* for paths; `failed` tells of any lack of memory */
	struct board *board;
	struct gauge *items;
	size_t count;
	int period_ms;
};

/* Also stores them in `*state`. NULL when out of memory. */
struct gauges *gauges_create(struct board *board, void **state);
/* Does nothing if the quantity is not wanted. The file is in the kernel's unit for it. */
void gauges_add(struct gauges *gauges, enum quantity_id id, struct place place, struct gauge gauge);
/* The names in a directory that match a glob, in natural order, up to a NULL. */
const char *const *gauges_list(struct gauges *gauges, const char *directory, const char *pattern);
/* The result of a driver's open. */
int gauges_finish(struct gauges *gauges, struct ktally_error *error);

void gauges_start(void *state);
int gauges_sample(void *state);
void gauges_close(void *state);

/* The number in a text such as "Core 3" that follows `prefix`, or -1. */
int number_after(const char *text, const char *prefix);
