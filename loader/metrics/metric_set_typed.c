// SPDX-License-Identifier: BSD-2-Clause
/* --metric 'name=formula', whose names are looked up among columns, counters and events. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "metrics/metric_set_builder.h"
#include "pmu/generic.h"

#define LONGEST_NAME 200
#define MOST_HYPHENS 4 /* in an event's name */

struct lookup {
	struct set_builder *builder;
	struct ktally_error failure; /* other than that a name is unknown */
};

struct match {
	size_t length;
	size_t source;
};

static bool continues_name(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == ':' || c == '.';
}

/* The longest name wins, and among equals the first that has the same case. */
static void match_names(const struct dict *names, const char *text, bool quoted, bool any_case,
			struct match *best)
{
	for (const size_t *source = dict_first(names); source; source = dict_next(source)) {
		size_t length;
		const char *name = dict_key(names, source, &length);

		if (length > best->length &&
		    !(any_case ? strncasecmp : strncmp)(text, name, length) &&
		    (quoted ? !text[length] : !continues_name(text[length])))
			*best = (struct match){length, *source};
	}
}

static bool add_event(struct lookup *lookup, const char *text, size_t length, struct match *match)
{
	struct set_builder *builder = lookup->builder;
	const char *name = arena_format(&builder->set->arena, "%.*s", (int)length, text);
	struct ktally_error why;
	int err = builder_add_event(builder, name, (struct ktally_column){.name = name},
				    &match->source, &why);

	if (err && err != -EINVAL)
		lookup->failure = why;
	if (!err)
		match->length = length;
	return !err;
}

static bool is_generic(const char *text, size_t length)
{
	char name[LONGEST_NAME];
	struct event_code code;

	snprintf(name, sizeof(name), "%.*s", (int)length, text);
	*strchrnul(name, ':') = '\0';
	return generic_find(name, &code);
}

/* A hyphen is part of a name or a minus, so each is tried as the end, from the last. */
static void match_event(struct lookup *lookup, const char *text, struct match *best)
{
	size_t ends[MOST_HYPHENS + 1], count = 0, at = 0;

	while (count < ARRAY_SIZE(ends) && isalpha((unsigned char)text[at])) {
		while (continues_name(text[at]))
			at++;
		ends[count++] = at;
		if (text[at++] != '-')
			break;
	}
	for (size_t i = count; i-- && ends[i] > best->length;)
		if (is_generic(text, ends[i]) && add_event(lookup, text, ends[i], best))
			return;
	/* Any other kind of event takes a search. A name before a bracket is a function. */
	for (size_t i = count; i-- && !best->length;)
		if (text[ends[i] + strspn(text + ends[i], " \t")] != '(')
			add_event(lookup, text, ends[i], best);
}

static void match_device(struct lookup *lookup, const char *text, bool quoted, struct match *best)
{
	struct set_builder *builder = lookup->builder;
	size_t start = strlen(DEVICE_PREFIX), end = start;
	const char *name;
	struct ktally_column column = {0};

	while (continues_name(text[end]))
		end++;
	name = device_column(text + start, end - start);
	if (!name || end <= best->length || (quoted && text[end]))
		return;
	column.name = arena_format(&builder->set->arena, DEVICE_PREFIX "%s", name);
	if (builder_add_device(builder, name, column, &best->source))
		fail_memory(&lookup->failure);
	else
		best->length = end;
}

static size_t find_input(void *context, const char *text, bool quoted, size_t *input)
{
	struct lookup *lookup = context;
	const struct metric_set *set = lookup->builder->set;
	struct match best = {0};

	for (int any_case = 0; any_case < 2; any_case++) {
		match_names(&set->columns, text, quoted, any_case, &best);
		match_names(&set->aliases, text, quoted, any_case, &best);
	}
	if (!strncasecmp(text, DEVICE_PREFIX, strlen(DEVICE_PREFIX)))
		match_device(lookup, text, quoted, &best);
	else if (!quoted)
		match_event(lookup, text, &best);
	else if (!best.length)
		add_event(lookup, text, strlen(text), &best);
	*input = best.source;
	return best.length;
}

static const char **list_names(const char **next, const struct dict *names)
{
	for (const size_t *source = dict_first(names); source; source = dict_next(source))
		*next++ = dict_key(names, source, NULL);
	return next;
}

/* For suggestions. Free the array; NULL when out of memory. */
static const char **known_names(struct metric_set *set)
{
	static const char *const usual_events[] = {"task-clock",
						   "context-switches",
						   "cpu-migrations",
						   "page-faults",
						   "minor-faults",
						   "major-faults",
						   "cycles",
						   "instructions",
						   "branches",
						   "branch-misses",
						   "cache-references",
						   "cache-misses",
						   NULL};
	const char **names = calloc(
		set->columns.count + set->aliases.count + ARRAY_SIZE(usual_events), sizeof(*names));

	if (names)
		memcpy(list_names(list_names(names, &set->columns), &set->aliases), usual_events,
		       sizeof(usual_events));
	return names;
}

static int parse_formula(struct set_builder *builder, struct formula *formula, const char *typed,
			 const char *text)
{
	struct metric_set *set = builder->set;
	struct lookup lookup = {.builder = builder};
	const char **known = known_names(set);
	size_t first_event = builder->events->count;
	struct text_place place = {"--metric", 1, (size_t)(text - typed) + 1};
	int err;

	if (!known)
		return fail_memory(builder->error);
	err = formula_parse(formula, &set->arena, text,
			    (struct formula_names){find_input, &lookup, known}, place,
			    builder->error);
	free(known);
	if (lookup.failure.code)
		return fail(builder->error, lookup.failure.code, "%s", lookup.failure.message);
	if (!err)
		events_schedule_together(builder->events, first_event);
	return err;
}

/* Without the spaces around it. */
static size_t find_name(const char *typed, const char **name)
{
	const char *end = strchrnul(typed, '=');

	*name = typed + strspn(typed, " \t");
	while (end > *name && isspace((unsigned char)end[-1]))
		end--;
	return (size_t)(end - *name);
}

static const char *unit_of(struct arena *arena, const char *name)
{
	const char *open = name ? strrchr(name, '[') : NULL,
		   *close = open ? strchr(open, ']') : NULL;

	return close ? arena_format(arena, "%.*s", (int)(close - open - 1), open + 1) : "";
}

int builder_add_typed(struct set_builder *builder, const char *typed)
{
	struct arena *arena = &builder->set->arena;
	struct formula *formula = arena_alloc(arena, sizeof(*formula));
	struct ktally_column column = {.axis = KTALLY_AXIS_LEFT};
	const char *name, *equals = typed ? strchr(typed, '=') : NULL;
	size_t length = equals ? find_name(typed, &name) : 0;
	int err;

	if (!length || length > LONGEST_NAME)
		return fail(
			builder->error, EINVAL,
			"cannot read --metric \"%.200s\"; write a name of up to %d bytes, = and a "
			"formula, as in 'faults [1/s]=page-faults/time'",
			typed ?: "", LONGEST_NAME);
	column.name = arena_format(arena, "%.*s", (int)length, name);
	column.unit = unit_of(arena, column.name);
	err = formula ? parse_formula(builder, formula, typed,
				      equals + 1 + strspn(equals + 1, " \t"))
		      : fail_memory(builder->error);
	if (!err && builder_has_column(builder, column.name))
		return fail(builder->error, EINVAL,
			    "there is a column \"%s\" already; give the metric another name",
			    column.name);
	return err ?: builder_add_metric(builder, column, formula, NULL);
}

bool metrics_mention(const struct ktally_options *options, const char *wanted)
{
	size_t length = strlen(wanted);

	for (size_t i = 0; options->metrics && i < options->metric_count; i++) {
		const char *typed = options->metrics[i] ?: "", *name;

		for (const char *at = strchrnul(typed, '='); (at = strcasestr(at, wanted)); at++)
			if (!continues_name(at[-1]) && !continues_name(at[length]))
				return true;
		if (find_name(typed, &name) == length && !strncasecmp(name, wanted, length))
			return false;
	}
	return false;
}
