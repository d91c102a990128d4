// SPDX-License-Identifier: BSD-2-Clause
/* Any PMU's event, asked for as pmu/terms/. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "devices/bank.h"
#include "devices/uncore.h"

struct request {
	struct board *board;
	struct perf_source *source;
	const char *event;
	const char *terms;
	const struct quantity *quantity; /* made at the first instance */
	struct ktally_error *error;
};

static bool is_taken(const struct board *board, const char *name)
{
	const struct bank *bank = (const struct bank *)board;

	for (size_t i = 0; i < bank->shelf_count; i++) {
		const struct quantity *quantity = bank->shelves[i]->quantity;

		/* Its own rate would have that name. */
		if (!strcmp(text_after(quantity->name, name) ?: "", "_rate"))
			return true;
		if (!strcmp(name, quantity->name) || !strcmp(name, quantity->rate_name ?: ""))
			return true;
	}
	return false;
}

static int add_quantity(struct request *request, const char *name, struct pmu_scale scale)
{
	/* A count is shown as a whole number, which a scaled one need not be. */
	const char *unit = scale.unit[0] ? scale.unit : scale.factor == 1 ? "count" : "units";

	if (is_taken(request->board, name))
		return fail(request->error, EINVAL,
			    "\"%.200s\" or its rate names a metric already; choose another name=",
			    name);
	request->quantity =
		board_add_quantity(request->board, name, strcmp(unit, "Joules") ? unit : "J");
	return request->quantity ? 0 : fail_memory(request->error);
}

static int add_cell(struct request *request, const struct pmu *pmu, int cpu, double factor)
{
	struct perf_term term = {
		.pmu = pmu, .cpu = cpu, .events = {request->terms}, .numerator = {factor}};
	struct board *board = request->board;
	char family[NAME_MAX + 1];
	struct place place;

	pmu_family(pmu, family, sizeof(family));
	place = (pmu->socket_wide ? uncore_socket_of : board_place_of)(board, family, cpu);
	if (!pmu->socket_wide && cpu < board->topology.cpu_count) {
		place.cpu = cpu;
		place.core = board->topology.places[cpu].core;
		place.cluster = board->topology.places[cpu].cluster;
	}
	term.cell = board_add_cell(board, request->quantity, place, request->event);
	if (!term.cell)
		return -ENOMEM;
	if (!isnan(factor))
		return perf_source_add(&request->source, board, &term);
	cell_fail(term.cell, "%s has a garbled scale in %s/events", request->event, pmu->path);
	return 0;
}

static int add_instance(struct request *request, const struct pmu *pmu,
			const struct pmu_terms *terms)
{
	struct pmu_scale scale = pmu_alias_scale(pmu, terms->alias);
	struct cpu_list cpus;
	int err;

	if (scale.snapshot)
		return fail(request->error, EINVAL,
			    "%.200s is a level, and -e takes only events that add up",
			    request->event);
	err = request->quantity
		      ? 0
		      : add_quantity(request, terms->label[0] ? terms->label : request->event,
				     scale);
	if (err)
		return err;
	pmu_counting_cpus(request->board, pmu, &cpus);
	cpu_list_for_each(cpu, &cpus)
		if ((pmu->socket_wide || cpu_list_has(&request->board->cpus, cpu)) &&
		    add_cell(request, pmu, cpu, scale.factor))
			return fail_memory(request->error);
	board_refuse(request->board, request->quantity, "%s counts on none of the chosen CPUs",
		     pmu->name);
	return 0;
}

static int refuse_pmu(const struct request *request, const struct pmu_set *pmus, const char *name)
{
	struct nearest nearest = {.typed = name};

	for (size_t i = 0; i < pmus->count; i++) {
		char family[NAME_MAX + 1];

		pmu_family(&pmus->items[i], family, sizeof(family));
		nearest_offer(&nearest, family);
		nearest_offer(&nearest, text_after(family, "uncore_") ?: family);
		nearest_offer(&nearest, pmus->items[i].name);
	}
	return fail(request->error, EINVAL,
		    "no PMU is called \"%.200s\"%s; see %s/bus/event_source/devices", name,
		    nearest_hint(&nearest), request->board->sysfs);
}

/* A glob may also match PMUs of another kind, which do not know the event and are left out. */
static int add_instances(struct request *request, const struct pmu_set *pmus, const char *name)
{
	struct ktally_error first = {0}, later;

	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];
		struct pmu_terms terms;
		int err;

		if (!pmu_matches(pmu, name))
			continue;
		if (pmu_parse_terms(pmu, request->terms, &terms,
				    first.message[0] ? &later : &first)) {
			board_note(request->board,
				   "%s is left out of %.200s, which it does not have", pmu->name,
				   request->event);
			continue;
		}
		err = add_instance(request, pmu, &terms);
		if (err)
			return err;
	}
	if (request->quantity)
		return 0;
	if (first.message[0])
		return fail(request->error, EINVAL, "%.200s: %s", request->event, first.message);
	return refuse_pmu(request, pmus, name);
}

int uncore_add_event(struct board *board, void **state, const char *event,
		     struct ktally_error *error)
{
	struct request request = {.board = board, .source = *state, .event = event, .error = error};
	char name[MAX_EVENT_LENGTH], *terms, *end;
	struct pmu_set pmus;
	int err;

	snprintf(name, sizeof(name), "%s", event);
	terms = strchr(name, '/');
	if (!terms)
		return 0;
	*terms++ = '\0';
	end = strchr(terms, '/');
	if (!end || end == terms || end[1])
		return fail(
			error, EINVAL,
			"cannot read \"%.200s\"; write PMU/EVENT/ or PMU/FIELD=VALUE,.../, with no "
			"modifier after it",
			event);
	*end = '\0';
	request.terms = terms;
	err = pmu_set_load(&pmus, board->sysfs) ? fail_memory(error)
						: add_instances(&request, &pmus, name);
	*state = request.source;
	pmu_set_free(&pmus);
	return err ?: 1;
}
