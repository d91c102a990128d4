// SPDX-License-Identifier: BSD-2-Clause
#include "trace/tracepoints.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "pmu/tracefs.h"

#define NAME_SIZE (2 * NAME_MAX + 2)
#define MOST_LIST_BYTES 65536

struct search {
	struct tracepoints *set;
	bool found;
};

/* These are the function tracer's own records, to which nothing can be attached. */
static bool is_internal(const char *subsystem)
{
	return strcmp(subsystem, "ftrace") == 0;
}

static int add_match(void *context, const char *subsystem, const char *name, uint64_t id)
{
	struct search *search = context;
	struct tracepoints *set = search->set;
	struct tracepoint *added;

	if (is_internal(subsystem))
		return 0;
	search->found = true;
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i].id == id)
			return 0;
	if (set->count == MAX_TRACEPOINTS)
		return -E2BIG;
	added = array_push(set->items, set->count);
	if (!added)
		return -ENOMEM;
	added->id = id;
	added->name = arena_format(&set->arena, "%s:%s", subsystem, name);
	return added->name ? 0 : -ENOMEM;
}

struct guess {
	struct nearest nearest;
	char whole[NAME_SIZE];
};

/* What was typed without a subsystem is compared without one. */
static int offer(void *context, const char *subsystem, const char *name, uint64_t id)
{
	struct guess *guess = context;
	char whole[NAME_SIZE];

	(void)id;
	snprintf(whole, sizeof(whole), "%s:%s", subsystem, name);
	if (!is_internal(subsystem) &&
	    nearest_offer(&guess->nearest, strchr(guess->nearest.typed, ':') ? whole : name))
		memcpy(guess->whole, whole, sizeof(whole));
	return 0;
}

static int refuse_unknown(int tracefs, const char *item, struct ktally_error *error)
{
	struct guess guess = {.nearest.typed = item};

	tracefs_walk(tracefs, "*", "*", offer, &guess);
	snprintf(guess.nearest.best, sizeof(guess.nearest.best), "%s", guess.whole);
	return fail(
		error, EINVAL,
		"%s \"%s\"%s; names are SUBSYSTEM:NAME, as in \"ktally list events tracepoint\"",
		text_is_glob(item) ? "no tracepoint matches" : "unknown tracepoint", item,
		nearest_hint(&guess.nearest));
}

static int add_item(struct tracepoints *set, int tracefs, const char *item,
		    struct ktally_error *error)
{
	const char *colon = strchr(item, ':');
	struct search search = {.set = set};
	char subsystem[NAME_SIZE];
	int err;

	if (!colon)
		return refuse_unknown(tracefs, item, error);
	snprintf(subsystem, sizeof(subsystem), "%.*s", (int)(colon - item), item);
	err = tracefs_walk(tracefs, subsystem, colon + 1, add_match, &search);
	if (err == -E2BIG)
		return fail(error, E2BIG,
			    "\"%s\" makes too many tracepoints; the limit is %d, so use a narrower "
			    "pattern, or raw_syscalls:* for all system calls",
			    item, MAX_TRACEPOINTS);
	if (err == -ENOMEM)
		return fail_memory(error);
	if (err)
		return fail(error, err == -EACCES ? EPERM : EIO, "cannot look for \"%s\": %s", item,
			    err == -EACCES ? tracefs_failure_reason(err) : strerror(-err));
	return search.found ? 0 : refuse_unknown(tracefs, item, error);
}

static int add_items(struct tracepoints *set, int tracefs, const char *text,
		     struct ktally_error *error)
{
	char item[NAME_SIZE];
	int err = 0;

	while (!err && text_next_item(&text, item, sizeof(item)))
		err = item[0] ? add_item(set, tracefs, item, error) : 0;
	if (!err && !set->count)
		return fail(error, EINVAL, "no tracepoint is named; try sched:sched_switch");
	return err;
}

static int place_field(struct tracepoints *set, const struct ktally_column *column, size_t *place)
{
	struct ktally_field *added;

	for (*place = 0; *place < set->value_count; ++*place)
		if (strcmp(set->values[*place].column->name, column->name) == 0)
			return 0;
	added = array_push(set->values, set->value_count);
	if (!added)
		return -ENOMEM;
	added->column = column;
	return 0;
}

static int add_fields(struct tracepoints *set, int tracefs, struct tracepoint *tracepoint,
		      struct ktally_error *error)
{
	const struct trace_format *format = &tracepoint->format;
	int err = trace_format_read(&tracepoint->format, tracefs, tracepoint->name);

	if (err)
		return fail(error, err == -EACCES ? EPERM : EIO, "cannot read the format of %s: %s",
			    tracepoint->name,
			    err == -EINVAL ? "it has a field of an unknown kind" : strerror(-err));
	if (!format->count)
		return 0;
	tracepoint->columns =
		arena_alloc(&set->arena, format->count * sizeof(struct ktally_column));
	tracepoint->places = arena_alloc(&set->arena, format->count * sizeof(size_t));
	if (set->arena.failed)
		return fail_memory(error);
	for (size_t i = 0; i < format->count; i++) {
		tracepoint->columns[i] = (struct ktally_column){
			.name = format->fields[i].name,
			.unit = format->fields[i].is_pointer ? "hex" : "",
			.annotation = true,
		};
		if (place_field(set, &tracepoint->columns[i], &tracepoint->places[i]))
			return fail_memory(error);
	}
	return 0;
}

int tracepoints_parse(struct tracepoints *set, const char *text, const char *sysfs,
		      struct ktally_error *error)
{
	int tracefs, err;

	if (text && strnlen(text, MOST_LIST_BYTES + 1) > MOST_LIST_BYTES)
		return fail(error, E2BIG, "the list of tracepoints is longer than %d bytes",
			    MOST_LIST_BYTES);
	tracefs = tracefs_open(sysfs);
	if (tracefs < 0)
		return fail(error, tracefs == -EACCES || tracefs == -EPERM ? EPERM : EOPNOTSUPP,
			    "cannot trace: %s", tracefs_failure_reason(tracefs));
	set->decoded = calloc(1, sizeof(*set->decoded));
	err = set->decoded ? add_items(set, tracefs, text, error) : fail_memory(error);
	for (size_t i = 0; !err && i < set->count; i++)
		err = add_fields(set, tracefs, &set->items[i], error);
	close(tracefs);
	return err;
}

void tracepoints_free(struct tracepoints *set)
{
	for (size_t i = 0; i < set->count; i++)
		trace_format_free(&set->items[i].format);
	free(set->items);
	free(set->values);
	free(set->decoded);
	arena_free(&set->arena);
}

void tracepoints_decode(struct tracepoints *set, const struct tracepoint *tracepoint,
			const char *record, size_t size)
{
	for (size_t i = 0; set->shown && i < set->shown->format.count; i++)
		set->values[set->shown->places[i]].value.type = KTALLY_NULL;
	set->shown = tracepoint;
	decoded_clear(set->decoded);
	for (size_t i = 0; i < tracepoint->format.count; i++)
		set->values[tracepoint->places[i]] = (struct ktally_field){
			&tracepoint->columns[i],
			decode_field(set->decoded, &tracepoint->format.fields[i], record, size),
		};
}
