/* SPDX-License-Identifier: BSD-2-Clause */
/* The events of a recording, and the ids by which its records name them. */
#pragma once

#include <linux/perf_event.h>

#include "base/dict.h"
#include "ktally.h"
#include "perfdata/cursor.h"

#define MAX_RECORDED_EVENTS 4096
#define MAX_RECORDED_IDS ((size_t)1 << 22)
#define MAX_EVENT_NAME 256

struct recorded_event {
	struct perf_event_attr attr;
	char name[MAX_EVENT_NAME];
	bool in_folder;
	size_t folder_index;
};

/* Starts zeroed. */
struct attrs {
	struct recorded_event **events;
	size_t count;
	struct dict by_id;
	size_t id_count;
	uint64_t last_id; /* a cache of one */
	struct recorded_event *last_found;
};

/* `attr` is of any size, and `ids` holds 64-bit words. The name is a guess until it is set. */
int attrs_add(struct attrs *attrs, struct cursor attr, struct cursor ids,
	      struct ktally_error *error);
void attrs_free(struct attrs *attrs);

/* NULL if there is none. perf gives the id 0 to records that it makes up. */
struct recorded_event *attrs_find(struct attrs *attrs, uint64_t id);
/* Does nothing if either is NULL, or once the name is in use. */
void attrs_name(struct recorded_event *event, const char *name);
