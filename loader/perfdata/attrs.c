// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/attrs.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "pmu/generic.h"

static void guess_name(struct recorded_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const char *mode = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";
	struct generic_event generic;

	for (size_t cursor = 0; generic_next(&cursor, &generic);) {
		if (generic.code.type == attr->type && generic.code.config[0] == attr->config) {
			snprintf(event->name, sizeof(event->name), "%s%s", generic.name, mode);
			return;
		}
	}
	if (attr->type == PERF_TYPE_RAW)
		snprintf(event->name, sizeof(event->name), "r%llx%s", attr->config, mode);
	else
		snprintf(event->name, sizeof(event->name), "type%u/config=0x%llx/%s", attr->type,
			 attr->config, mode + !!*mode);
}

static int add_ids(struct attrs *attrs, struct recorded_event *event, struct cursor ids,
		   struct ktally_error *error)
{
	attrs->id_count += ids.left / sizeof(uint64_t);
	if (attrs->id_count > MAX_RECORDED_IDS)
		return fail(error, E2BIG,
			    "the recording has over %zu event ids; record fewer events or threads",
			    MAX_RECORDED_IDS);
	attrs->by_id.value_size = sizeof(struct recorded_event *);
	while (ids.left >= sizeof(uint64_t)) {
		uint64_t id = cursor_u64(&ids);
		struct recorded_event **slot = dict_obtain(&attrs->by_id, &id, sizeof(id), NULL);

		if (!slot)
			return fail_memory(error);
		*slot = event;
	}
	attrs->last_id = 0;
	return 0;
}

int attrs_add(struct attrs *attrs, struct cursor attr, struct cursor ids,
	      struct ktally_error *error)
{
	struct recorded_event *event, **slot;

	if (attrs->count == MAX_RECORDED_EVENTS)
		return fail(error, E2BIG, "the recording has over %d events; record fewer",
			    MAX_RECORDED_EVENTS);
	event = calloc(1, sizeof(*event));
	slot = event ? array_push(attrs->events, attrs->count) : NULL;
	if (!slot) {
		free(event);
		return fail_memory(error);
	}
	*slot = event;
	cursor_copy(&attr, &event->attr,
		    attr.left < sizeof(event->attr) ? attr.left : sizeof(event->attr));
	event->attr.size = sizeof(event->attr);
	guess_name(event);
	return add_ids(attrs, event, ids, error);
}

void attrs_free(struct attrs *attrs)
{
	for (size_t i = 0; i < attrs->count; i++)
		free(attrs->events[i]);
	free((void *)attrs->events);
	dict_clear(&attrs->by_id);
}

struct recorded_event *attrs_find(struct attrs *attrs, uint64_t id)
{
	struct recorded_event **slot;

	if (attrs->count <= 1 || !id)
		return attrs->count ? attrs->events[0] : NULL;
	if (id != attrs->last_id) {
		slot = dict_find(&attrs->by_id, &id, sizeof(id));
		attrs->last_id = id;
		attrs->last_found = slot ? *slot : NULL;
	}
	return attrs->last_found;
}

void attrs_name(struct recorded_event *event, const char *name)
{
	if (event && name && name[0] && !event->in_folder)
		snprintf(event->name, sizeof(event->name), "%s", name);
}
