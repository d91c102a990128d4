// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/resolve.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "pmu/perf.h"
#include "pmu/tracefs.h"
#include "pmu/vendor.h"

/* Besides 0 and a negative errno: the name is not of this kind, so try the next. */
#define NO_MATCH 1

static bool is_hybrid(const struct resolver *resolver)
{
	return resolver->pmus.core_count > 1;
}

/* Fills in the slot after the list's last event, which resolve_event() has checked is there. */
static struct event *add_event(struct resolver *resolver, const char *name, const char *suffix)
{
	struct event_list *list = resolver->list;
	struct event *event = &list->items[list->count];

	*event = (struct event){
		.name = arena_format(&list->arena, "%s%s", name, suffix),
		.unit = "count",
		.leader = list->count++,
	};
	return event;
}

static int fail_full(const struct resolver *resolver)
{
	return fail(resolver->error, E2BIG, "more than %d events; count the rest in another run",
		    MAX_EVENTS);
}

/* `pmu` may be NULL. */
static int add_encoding(struct resolver *resolver, struct event *event, struct event_code code,
			const struct pmu *pmu)
{
	struct arena *arena = &resolver->list->arena;
	size_t most = is_hybrid(resolver) ? resolver->pmus.core_count : 1;
	struct event_encoding *encoding;

	if (!event->encodings)
		event->encodings = arena_alloc(arena, most * sizeof(*encoding));
	if (!event->encodings)
		return fail_memory(resolver->error);
	encoding = &event->encodings[event->encoding_count++];
	if (pmu && pmu->core && is_hybrid(resolver)) {
		struct cpu_list *cpus = arena_alloc(arena, sizeof(*cpus));
		char path[PATH_MAX];

		if (!cpus)
			return fail_memory(resolver->error);
		snprintf(path, sizeof(path), "%s/cpus", pmu->path);
		if (cpu_list_read(cpus, path))
			return fail(resolver->error, EIO, "cannot read a list of CPUs from %s",
				    path);
		encoding->cpus = cpus;
		code = pmu_specialise(pmu, code);
	}
	encoding->attr.type = code.type;
	encoding->attr.config = code.config[0];
	encoding->attr.config1 = code.config[1];
	encoding->attr.config2 = code.config[2];
	if (code.type == PERF_TYPE_SOFTWARE && (code.config[0] == PERF_COUNT_SW_CPU_CLOCK ||
						code.config[0] == PERF_COUNT_SW_TASK_CLOCK))
		event->unit = "ns";
	return 0;
}

static int add_on_every_core(struct resolver *resolver, struct event *event, struct event_code code)
{
	int err = 0;

	event->hardware = true;
	if (!is_hybrid(resolver))
		return add_encoding(resolver, event, code, NULL);
	for (size_t i = 0; i < resolver->pmus.count && !err; i++)
		if (resolver->pmus.items[i].core)
			err = add_encoding(resolver, event, code, &resolver->pmus.items[i]);
	return err;
}

static int add_from_terms(struct resolver *resolver, struct event *event, const struct pmu *pmu,
			  const char *text)
{
	struct ktally_error cause;
	struct pmu_terms terms;

	if (pmu_parse_terms(pmu, text, &terms, &cause))
		return fail(resolver->error, cause.code, "bad event \"%.200s\": %s", event->name,
			    cause.message);
	if (terms.label[0])
		event->name = arena_copy(&resolver->list->arena, terms.label);
	event->hardware = pmu->core;
	if (!pmu->socket_wide)
		return add_encoding(resolver, event, terms.code, pmu);
	event->unmeasured = SOCKET_WIDE;
	return 0;
}

/* The terms cannot be checked, but the column keeps its name from machine to machine. */
static void mark_pmu_absent(struct resolver *resolver, struct event *event, const char *pmu_name,
			    const char *terms)
{
	struct arena *arena = &resolver->list->arena;
	struct nearest nearest = {.typed = pmu_name};
	char term[MAX_EVENT_LENGTH], label[MAX_EVENT_LENGTH];

	while (text_next_item(&terms, term, sizeof(term)))
		if (pmu_term_label(term, label))
			event->name = arena_copy(arena, label);
	for (size_t i = 0; i < resolver->pmus.count; i++)
		nearest_offer(&nearest, resolver->pmus.items[i].name);
	if (!resolver->pmus.core_count &&
	    (text_after(pmu_name, "cpu") || text_after(pmu_name, "armv")))
		event->unmeasured = NO_HARDWARE_COUNTERS;
	else
		event->unmeasured = arena_format(arena, "this machine has no PMU named %s%s",
						 pmu_name, nearest_hint(&nearest));
}

/* "pmu/terms/" */
static int resolve_pmu_event(struct resolver *resolver, const char *name, const char *suffix)
{
	struct event *event = add_event(resolver, name, suffix);
	char pmu_name[MAX_EVENT_LENGTH], *terms, *end;
	struct event_code generic;
	const struct pmu *pmu;

	snprintf(pmu_name, sizeof(pmu_name), "%s", name);
	terms = strchrnul(pmu_name, '/');
	end = strrchr(pmu_name, '/');
	if (terms == pmu_name || !end || end <= terms + 1)
		return fail(resolver->error, EINVAL,
			    "bad event \"%.200s\"; write pmu/event/ or pmu/field=value,.../", name);
	*terms++ = *end = '\0';
	pmu = pmu_set_find(&resolver->pmus, pmu_name);
	if (pmu)
		return add_from_terms(resolver, event, pmu, terms);
	if (generic_find(pmu_name, &generic) || strchr(pmu_name, ':'))
		return fail(
			resolver->error, EINVAL,
			"bad event \"%.200s\": %.100s is no PMU; between slashes it takes only a "
			"sampling rate, period=N or freq=N, and with that a name=",
			name, pmu_name);
	mark_pmu_absent(resolver, event, pmu_name, terms);
	return 0;
}

/* On every core PMU that has it, or else on the first other PMU that does. */
static int resolve_alias(struct resolver *resolver, const char *name, const char *suffix)
{
	const struct pmu_set *pmus = &resolver->pmus;
	struct event *event = NULL;
	int err = NO_MATCH;

	for (size_t i = 0; i < pmus->count && err >= 0; i++) {
		if (!pmus->items[i].core || !pmu_has_alias(&pmus->items[i], name))
			continue;
		if (!event)
			event = add_event(resolver, name, suffix);
		err = add_from_terms(resolver, event, &pmus->items[i], name);
	}
	for (size_t i = 0; i < pmus->count && err == NO_MATCH; i++)
		if (pmu_has_alias(&pmus->items[i], name))
			err = add_from_terms(resolver, add_event(resolver, name, suffix),
					     &pmus->items[i], name);
	return err;
}

struct tracepoint_search {
	struct resolver *resolver;
	const char *suffix;
	bool failed; /* as opposed to tracefs having failed */
};

static int add_tracepoint(void *context, const char *subsystem, const char *name, uint64_t id)
{
	struct tracepoint_search *search = context;
	struct resolver *resolver = search->resolver;
	char full_name[MAX_EVENT_LENGTH];
	int err;

	snprintf(full_name, sizeof(full_name), "%s:%s", subsystem, name);
	if (resolver->list->count == MAX_EVENTS)
		err = fail_full(resolver);
	else
		err = add_encoding(resolver, add_event(resolver, full_name, search->suffix),
				   (struct event_code){PERF_TYPE_TRACEPOINT, {id}}, NULL);
	search->failed = err != 0;
	return err;
}

/* Sets `*obstacle` if the name may be a tracepoint's, but there is no way to look. */
static int resolve_tracepoint(struct resolver *resolver, const char *name, const char *suffix,
			      const char **obstacle)
{
	struct tracepoint_search search = {.resolver = resolver, .suffix = suffix};
	const char *colon = strchr(name, ':');
	size_t before = resolver->list->count;
	char subsystem[MAX_EVENT_LENGTH];
	int tracefs, err;

	if (!colon || colon == name || !colon[1] || strchr(colon + 1, ':'))
		return NO_MATCH;
	snprintf(subsystem, sizeof(subsystem), "%.*s", (int)(colon - name), name);
	err = tracefs = tracefs_open(resolver->sysfs);
	if (tracefs >= 0) {
		err = tracefs_walk(tracefs, subsystem, colon + 1, add_tracepoint, &search);
		close(tracefs);
	}
	if (search.failed)
		return err;
	if (err) {
		resolver->list->count = before;
		*obstacle = tracefs_failure_reason(err);
	}
	return resolver->list->count > before ? 0 : NO_MATCH;
}

static int add_vendor_event(struct resolver *resolver, struct event *event, const char *name,
			    const struct vendor_event *vendor)
{
	const struct pmu *pmu = NULL;
	int err;

	for (size_t i = 0; i < resolver->pmus.count; i++)
		if (resolver->pmus.items[i].type == vendor->code.type)
			pmu = &resolver->pmus.items[i];
	if (vendor->socket_wide || (pmu && pmu->socket_wide)) {
		event->unmeasured = SOCKET_WIDE;
		return 0;
	}
	event->hardware = true;
	/* A code from one kind of core's table would count something else on the other kind. */
	if (is_hybrid(resolver) && (!pmu || !strstr(name, "::"))) {
		event->unmeasured = AMBIGUOUS_ON_HYBRID;
		return 0;
	}
	err = add_encoding(resolver, event, vendor->code, pmu);
	if (err)
		return err;
	event->encodings->attr.exclude_user = vendor->exclude_user;
	event->encodings->attr.exclude_kernel = vendor->exclude_kernel;
	event->encodings->attr.exclude_hv = vendor->exclude_user || vendor->exclude_kernel;
	return 0;
}

static int offer_name(void *nearest, const struct event_description *event)
{
	const char *slash = strchr(event->name, '/');
	char alias[MAX_EVENT_LENGTH];

	nearest_offer(nearest, event->name);
	if (slash) {
		snprintf(alias, sizeof(alias), "%.*s", (int)strlen(slash) - 2, slash + 1);
		nearest_offer(nearest, alias);
	}
	return 0;
}

static int fail_unknown(const struct resolver *resolver, const char *name, const char *problem)
{
	struct nearest nearest = {.typed = name};
	struct generic_event generic;

	event_catalogue_walk(resolver->sysfs, offer_name, &nearest);
	for (size_t cursor = 0; generic_next(&cursor, &generic);)
		if (generic.alias)
			nearest_offer(&nearest, generic.alias);
	return fail(resolver->error, EINVAL,
		    "unknown event \"%.200s\"%s%s%s; see ktally list events", name,
		    problem ? ": " : "", problem ? problem : "", nearest_hint(&nearest));
}

/* The kinds of name that take a search, cheapest first. */
static int resolve_listed(struct resolver *resolver, const char *name, const char *suffix)
{
	const char *obstacle = NULL, *problem = NULL;
	struct vendor_event vendor;
	int err = resolve_alias(resolver, name, suffix);

	if (err == NO_MATCH)
		err = resolve_tracepoint(resolver, name, suffix, &obstacle);
	if (err != NO_MATCH)
		return err;
	if (vendor_find(name, &vendor, &problem) == 0)
		return add_vendor_event(resolver, add_event(resolver, name, suffix), name, &vendor);
	if (!obstacle || problem)
		return fail_unknown(resolver, name, problem);
	add_event(resolver, name, suffix)->unmeasured = obstacle;
	return 0;
}

int resolve_event(struct resolver *resolver, const char *name, const char *suffix)
{
	struct event_code code, raw = {.type = PERF_TYPE_RAW};
	bool generic = generic_find(name, &code);

	if (resolver->list->count == MAX_EVENTS)
		return fail_full(resolver);
	if (generic && code.type == PERF_TYPE_SOFTWARE)
		return add_encoding(resolver, add_event(resolver, name, suffix), code, NULL);
	if (!resolver->pmus_loaded && pmu_set_load(&resolver->pmus, resolver->sysfs))
		return fail_memory(resolver->error);
	resolver->pmus_loaded = true;
	if (generic || generic_parse_raw(name, &raw.config[0]))
		return add_on_every_core(resolver, add_event(resolver, name, suffix),
					 generic ? code : raw);
	if (strchr(name, '/'))
		return resolve_pmu_event(resolver, name, suffix);
	return resolve_listed(resolver, name, suffix);
}

void resolver_free(struct resolver *resolver)
{
	pmu_set_free(&resolver->pmus);
}
