// SPDX-License-Identifier: BSD-2-Clause
/* --spe: the filters of Arm's Statistical Profiling Extension, put where its PMU says they go. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "pmu/sysfs_pmu.h"
#include "profile/plan_parts.h"

#define DEFAULT_PERIOD 65536
#define PERIOD_STEP 256 /* the interval register has no lower bits */
#define MOST_PERIOD 0xffffff00U
#define MOST_LATENCY 65535

/* A word sets a field of the PMU, or asks for an event. */
static const struct {
	const char *word;
	const char *field;
	uint64_t event;
} WORDS[] = {
	{"timestamps", "ts_enable", 0}, {"load", "load_filter", 0},
	{"store", "store_filter", 0},	{"branch", "branch_filter", 0},
	{"physical", "pa_enable", 0},	{"physical-timer", "pct_enable", 0},
	{"jitter", "jitter", 0},	{"retired", NULL, 1 << 1},
	{"l1-miss", NULL, 1 << 3},	{"tlb-miss", NULL, 1 << 5},
	{"mispredicted", NULL, 1 << 7},
};

struct filters {
	bool words[ARRAY_SIZE(WORDS)];
	uint64_t events;
	uint64_t min_latency;
};

static int parse_number(struct filters *filters, const char *key, const char *value,
			struct ktally_error *error)
{
	bool event = plan_same_word(key, "event");
	uint64_t number;

	if (!value || !pmu_term_number(value, &number))
		return fail(error, EINVAL, "the SPE filter %s needs a whole number, as in %s", key,
			    event ? "event=0x8" : "min-latency=50");
	if (!event && number > MOST_LATENCY)
		return fail(error, EINVAL,
			    "min-latency=%s is too much; most CPUs count up to 4095 cycles", value);
	if (event)
		filters->events |= number;
	else
		filters->min_latency = number;
	return 0;
}

static int parse_filter(struct filters *filters, char *item, struct ktally_error *error)
{
	const char *value = pmu_term_split(item);
	struct nearest nearest = {.typed = item};

	if (plan_same_word(item, "event") || plan_same_word(item, "min-latency"))
		return parse_number(filters, item, value, error);
	nearest_offer(&nearest, "min-latency");
	for (size_t i = 0; i < ARRAY_SIZE(WORDS); i++) {
		if (!plan_same_word(item, WORDS[i].word)) {
			nearest_offer(&nearest, WORDS[i].word);
			continue;
		}
		filters->words[i] = true;
		filters->events |= WORDS[i].event;
		return value ? fail(error, EINVAL, "the SPE filter %s takes no value", item) : 0;
	}
	return fail(error, EINVAL,
		    "unknown SPE filter \"%s\"%s; use load, store, branch, retired, l1-miss, "
		    "tlb-miss, mispredicted, event=N, min-latency=N, physical or jitter",
		    item, nearest_hint(&nearest));
}

/* Gives the terms of the PMU. */
static int parse_filters(const struct planner *planner, char terms[MAX_EVENT_LENGTH])
{
	/* Without context packets, only its time tells whose a record is. */
	struct filters filters = {.words = {true}};
	const char *rest = planner->options->spe;
	char item[NEAREST_MAX_LENGTH];
	int used;

	while (text_next_item(&rest, item, sizeof(item)))
		if (item[0] && parse_filter(&filters, item, planner->error))
			return -EINVAL;
	used = snprintf(terms, MAX_EVENT_LENGTH, "event_filter=%#" PRIx64 ",min_latency=%" PRIu64,
			filters.events, filters.min_latency);
	for (size_t i = 0; i < ARRAY_SIZE(WORDS); i++)
		if (filters.words[i] && WORDS[i].field)
			used += snprintf(terms + used, MAX_EVENT_LENGTH - (size_t)used, ",%s=1",
					 WORDS[i].field);
	return 0;
}

static int choose_period(const struct planner *planner, const struct pmu *pmu, uint64_t *period)
{
	int64_t least;

	if (file_read_integer(&least, "%s/caps/min_interval", pmu->path) || least < PERIOD_STEP)
		least = PERIOD_STEP;
	*period = planner->options->period
			  ?: (uint64_t)(least > DEFAULT_PERIOD ? least : DEFAULT_PERIOD);
	if (*period < (uint64_t)least)
		return fail(planner->error, EINVAL,
			    "this CPU's SPE needs a --period of at least %" PRId64 " operations",
			    least);
	*period -= *period % PERIOD_STEP;
	return 0;
}

static int try_unit(const struct planner *planner, const struct event_encoding *unit, int cpu)
{
	int err = planner->machine->try_open(&unit->attr, NULL, cpu);

	if (err == -EACCES || err == -EPERM)
		return fail(planner->error, EPERM,
			    "cannot use Arm SPE: not permitted; run as root");
	if (err == -EBUSY)
		return fail(planner->error, EBUSY,
			    "another program is using Arm SPE; try again when it has ended");
	if (err)
		return fail(planner->error, EOPNOTSUPP,
			    "this CPU's SPE does not take these filters: %s; use fewer",
			    strerror(-err));
	return 0;
}

/* Each kind of core has a PMU of its own. One that serves no measured CPU is passed over. */
static int add_unit(const struct planner *planner, const struct pmu *pmu, const char *text,
		    struct event *event)
{
	struct event_encoding *unit = &event->encodings[event->encoding_count];
	struct cpu_list *cpus = arena_alloc(&planner->plan->events.arena, sizeof(*cpus));
	struct ktally_error cause;
	struct pmu_terms terms;
	char path[PATH_MAX];
	uint64_t period;

	if (!cpus)
		return fail_memory(planner->error);
	if (pmu_parse_terms(pmu, text, &terms, &cause))
		return fail(planner->error, EINVAL, "bad SPE filter: %s", cause.message);
	if (choose_period(planner, pmu, &period))
		return -EINVAL;
	snprintf(path, sizeof(path), "%s/cpumask", pmu->path);
	unit->cpus = cpu_list_read(cpus, path) ? NULL : cpus;
	unit->attr = (struct perf_event_attr){.size = sizeof(unit->attr),
					      .type = pmu->type,
					      .config = terms.code.config[0],
					      .config1 = terms.code.config[1],
					      .config2 = terms.code.config[2],
					      .sample_period = period,
					      .disabled = 1,
					      .exclude_user = planner->plan->kernel_only,
					      .exclude_kernel = planner->plan->user_only};
	cpu_list_for_each(cpu, planner->machine->cpus)
		if (!unit->cpus || cpu_list_has(unit->cpus, cpu)) {
			event->encoding_count++;
			return try_unit(planner, unit, cpu);
		}
	return 0;
}

static int add_units(const struct planner *planner, const struct pmu_set *pmus, const char *terms)
{
	struct event_list *events = &planner->plan->events;
	struct event *event = &events->items[events->count++];
	bool found = false;
	int err = 0;

	*event = (struct event){.name = "arm_spe", .unit = "count"};
	event->encodings =
		arena_alloc(&events->arena, (pmus->count + 1) * sizeof(*event->encodings));
	if (!event->encodings)
		return fail_memory(planner->error);
	for (size_t i = 0; !err && i < pmus->count; i++)
		if (text_after(pmus->items[i].name, "arm_spe")) {
			found = true;
			err = add_unit(planner, &pmus->items[i], terms, event);
		}
	if (err || event->encoding_count)
		return err;
	if (found)
		return fail(planner->error, EOPNOTSUPP,
			    "none of the measured CPUs has Arm SPE; choose others with -C");
	return fail(
		planner->error, EOPNOTSUPP,
		"this machine exposes no Arm SPE (no arm_spe PMU); it takes an Arm CPU that has "
		"it, no hypervisor, the arm_spe_pmu module and kpti=off; ktally report --spe "
		"reads a recording from such a machine");
}

int plan_spe(const struct planner *planner)
{
	struct plan *plan = planner->plan;
	char terms[MAX_EVENT_LENGTH];
	struct pmu_set pmus;
	int err = parse_filters(planner, terms);

	if (err)
		return err;
	if (planner->options->period > MOST_PERIOD)
		return fail(planner->error, EINVAL, "SPE takes a --period of at most %u operations",
			    MOST_PERIOD);
	err = pmu_set_load(&pmus, planner->machine->sysfs) ? fail_memory(planner->error)
							   : add_units(planner, &pmus, terms);
	pmu_set_free(&pmus);
	if (err)
		return err;
	plan->spe = true;
	plan->spe_attr = plan->events.items->encodings->attr;
	snprintf(plan->description, sizeof(plan->description), "Arm SPE every %llu operations",
		 plan->spe_attr.sample_period);
	return 0;
}

bool plan_spe_attr(const struct plan *plan, int cpu, struct perf_event_attr *attr)
{
	const struct event_encoding *unit =
		plan->spe ? event_encoding_on(plan->events.items, cpu) : NULL;

	if (unit)
		*attr = unit->attr;
	return unit;
}
