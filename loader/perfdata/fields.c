// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/fields.h"

/* Newer than some of the headers that this builds with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_COUNTERS (1U << 19)

#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define TRAILER (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID)

static size_t bits(uint64_t mask)
{
	size_t count = 0;

	for (; mask; mask &= mask - 1)
		count++;
	return count;
}

static void skip_words(struct cursor *body, uint64_t count)
{
	cursor_take(body, count, sizeof(uint64_t));
}

/* All events of a recording keep their id in the same place. */
static struct recorded_event *event_of(struct attrs *attrs, struct cursor body, bool is_sample)
{
	uint64_t type, id;

	if (attrs->count <= 1)
		return attrs_find(attrs, 0);
	type = attrs->events[0]->attr.sample_type;
	if (!(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return attrs->events[0];
	if (is_sample)
		skip_words(&body, type & PERF_SAMPLE_IDENTIFIER ? 0 : bits(type & BEFORE_ID));
	else
		skip_words(&body,
			   body.left / sizeof(id) - 1 -
				   (type & PERF_SAMPLE_IDENTIFIER ? 0 : bits(type & AFTER_ID)));
	id = cursor_u64(&body);
	return body.overrun ? NULL : attrs_find(attrs, id);
}

static bool take_origin(struct cursor *body, uint64_t type, struct origin *origin)
{
	if (type & PERF_SAMPLE_TID) {
		origin->pid = cursor_u32(body);
		origin->tid = cursor_u32(body);
	}
	if (type & PERF_SAMPLE_TIME)
		origin->time = cursor_u64(body);
	if (origin->time == UINT64_MAX) /* how perf writes "no time" */
		origin->time = 0;
	skip_words(body, bits(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	if (type & PERF_SAMPLE_CPU) {
		origin->cpu = cursor_u32(body);
		cursor_u32(body);
	}
	return !body->overrun && origin->time < LATEST_TIME;
}

bool fields_of_other(struct attrs *attrs, const void *record, struct origin *origin)
{
	struct cursor body = record_body(record);
	uint64_t type;

	*origin = (struct origin){.pid = NO_ID, .tid = NO_ID, .cpu = NO_ID};
	if (!attrs->count || !attrs->events[0]->attr.sample_id_all)
		return true;
	/* What perf makes up may lack these fields, and is whole all the same. */
	origin->event = event_of(attrs, body, false);
	if (!origin->event)
		return true;
	type = origin->event->attr.sample_type & TRAILER;
	skip_words(&body, body.left / sizeof(uint64_t) - bits(type));
	if (!take_origin(&body, type, origin))
		origin->time = 0;
	return !body.overrun;
}

static bool take_start(struct attrs *attrs, struct cursor *body, struct sample_fields *fields)
{
	struct recorded_event *event = event_of(attrs, *body, true);
	uint64_t type;

	fields->origin = (struct origin){.event = event, .pid = NO_ID, .tid = NO_ID, .cpu = NO_ID};
	if (!event)
		return false;
	type = event->attr.sample_type;
	skip_words(body, !!(type & PERF_SAMPLE_IDENTIFIER));
	fields->ip = type & PERF_SAMPLE_IP ? cursor_u64(body) : 0;
	if (!take_origin(body, type, &fields->origin))
		return false;
	if (type & PERF_SAMPLE_PERIOD)
		fields->period = cursor_u64(body);
	else
		fields->period = event->attr.freq ? 1 : event->attr.sample_period;
	return !body->overrun;
}

bool fields_before_counts(struct attrs *attrs, const void *record, struct sample_fields *fields)
{
	struct cursor body = record_body(record);

	return take_start(attrs, &body, fields);
}

static void take_counts(struct cursor *body, uint64_t format, struct read_counts *counts)
{
	size_t times =
		bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t own_times = format & PERF_FORMAT_GROUP ? 0 : times;

	counts->count = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
	skip_words(body, times - own_times);
	counts->stride = 1 + own_times + bits(format & (PERF_FORMAT_ID | FORMAT_LOST));
	counts->id_at = format & PERF_FORMAT_ID ? 1 + own_times : 0;
	counts->words = cursor_take(body, counts->count, counts->stride * sizeof(uint64_t));
}

static void take_branches(struct cursor *body, uint64_t filter, struct sample_fields *fields)
{
	fields->branch_count = cursor_u64(body);
	skip_words(body, !!(filter & PERF_SAMPLE_BRANCH_HW_INDEX));
	fields->branches = cursor_take(body, fields->branch_count, sizeof(*fields->branches));
	if (filter & BRANCH_COUNTERS)
		skip_words(body, fields->branch_count);
}

static void take_registers(struct cursor *body, uint64_t mask, struct sample_fields *fields)
{
	uint64_t abi = cursor_u64(body);
	const uint64_t *words = cursor_take(body, abi ? bits(mask) : 0, sizeof(uint64_t));

	fields->registers = abi == PERF_SAMPLE_REGS_ABI_64 ? words : NULL;
}

static void take_stack(struct cursor *body, struct sample_fields *fields)
{
	uint64_t room = cursor_u64(body);

	fields->stack = cursor_take(body, room, 1);
	fields->stack_size = room ? cursor_u64(body) : 0;
	body->overrun |= fields->stack_size > room;
}

/* The fields after the stack are of no use to any view, so they may be of any kind. */
bool fields_of_sample(struct attrs *attrs, const void *record, struct sample_fields *fields)
{
	struct cursor body = record_body(record);
	const struct perf_event_attr *attr;

	*fields = (struct sample_fields){0};
	if (!take_start(attrs, &body, fields))
		return false;
	attr = &fields->origin.event->attr;
	if (attr->sample_type & PERF_SAMPLE_READ)
		take_counts(&body, attr->read_format, &fields->counts);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		fields->chain_size = cursor_u64(&body);
		fields->chain = cursor_take(&body, fields->chain_size, sizeof(uint64_t));
	}
	if (attr->sample_type & PERF_SAMPLE_RAW) {
		uint64_t size = cursor_u32(&body);

		/* With its size, it fills whole words. */
		cursor_take(&body, (size + 11) / 8 * 8 - 4, 1);
	}
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(&body, attr->branch_sample_type, fields);
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		take_registers(&body, attr->sample_regs_user, fields);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		take_stack(&body, fields);
	return !body.overrun;
}
