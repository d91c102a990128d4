// SPDX-License-Identifier: BSD-2-Clause
/* Applies the recipes to the PMUs that the machine has. */
#include "devices/uncore.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

#define TERMS_SIZE 64
#define MEBIBYTE (1 << 20)

/* One recipe on one instance of its PMU. */
struct job {
	struct board *board;
	struct perf_source *source;
	const struct pmu_set *pmus;
	const struct recipe *recipe;
	const struct pmu *pmu;
	int instance;
};

struct place uncore_socket_of(const struct board *board, const char *device, int cpu)
{
	struct place place = board_place_of(board, device, cpu);

	cpu_list_for_each(other, &board->topology.online) {
		struct place peer = board_place_of(board, device, other);

		if (peer.socket == place.socket && peer.numa != place.numa)
			place.numa = -1;
	}
	return place;
}

static bool is_instance(const struct pmu *pmu, const struct recipe *recipe, int *number)
{
	char family[NAME_MAX + 1];

	*number = pmu_family(pmu, family, sizeof(family));
	return pmu->socket_wide && strcmp(family, recipe->pmu) == 0;
}

static int earlier_instances_on(const struct job *job, int socket)
{
	int count = 0, number;

	for (size_t i = 0; i < job->pmus->count; i++) {
		struct cpu_list cpus;

		if (!is_instance(&job->pmus->items[i], job->recipe, &number) ||
		    number >= job->instance)
			continue;
		pmu_counting_cpus(job->board, &job->pmus->items[i], &cpus);
		count += board_place_of(job->board, NULL, cpu_list_next(&cpus, 0)).socket == socket;
	}
	return count;
}

/* `rank` is the CPU's place in the cpumask. */
static struct place place_of(const struct job *job, int cpu, int rank, int step,
			     char block[TERMS_SIZE])
{
	const struct recipe *recipe = job->recipe;
	struct place place = uncore_socket_of(job->board, recipe->pmu, cpu);
	int number = recipe->steps ? step : job->instance;

	switch (recipe->rows) {
	case PER_SOCKET:
		break;
	case PER_MACHINE:
		place.socket = place.numa = -1;
		break;
	case PER_CHANNEL:
		place.channel = number;
		break;
	case PER_RUNNING_CHANNEL:
		place.channel = earlier_instances_on(job, place.socket);
		break;
	case PER_LINK:
		snprintf(block, TERMS_SIZE, "link%d", number < 0 ? 0 : number);
		place.block = block;
		break;
	case PER_CACHE:
		place = board_place_of(job->board, recipe->pmu, cpu);
		snprintf(block, TERMS_SIZE, "cache%d", rank);
		place.block = block;
		break;
	}
	return place;
}

static bool is_alias(const char *terms)
{
	return !strchr(terms, '=');
}

/* In the quantity's unit, or NaN if sysfs makes no sense. */
static double weight_of(const struct job *job, const char *terms)
{
	struct pmu_scale scale;

	if (!is_alias(terms))
		return job->recipe->weight;
	scale = pmu_alias_scale(job->pmu, terms);
	if (scale.factor == 1)
		return job->recipe->weight;
	if (strcmp(scale.unit, "MiB") == 0)
		return scale.factor * MEBIBYTE;
	return strcmp(scale.unit, "Joules") == 0 ? scale.factor : NAN;
}

static bool feeds(const struct recipe *recipe, size_t event, enum quantity_id id)
{
	enum quantity_id own = recipe->events[event].id;

	return recipe->events[event].terms &&
	       (own == id || (id == DRAM_TOTAL && (own == DRAM_READ || own == DRAM_WRITE)));
}

static bool gives(const struct job *job, enum quantity_id id)
{
	return (feeds(job->recipe, 0, id) || feeds(job->recipe, 1, id)) &&
	       board_wants(job->board, id);
}

/* Each quantity asks for the recipe's whole group, so that they all share its counters. */
static int add_cell(struct job *job, enum quantity_id id, struct place place, int cpu, int step)
{
	const struct recipe *recipe = job->recipe;
	struct perf_term term = {.pmu = job->pmu, .cpu = cpu};
	char stepped[TERMS_SIZE], source[4 * TERMS_SIZE] = "";

	for (size_t i = 0; i < RECIPE_EVENTS && recipe->events[i].terms; i++) {
		size_t used = strlen(source);

		term.events[i] = recipe->events[i].terms;
		if (recipe->steps) {
			snprintf(stepped, sizeof(stepped), "event=%#x,%s",
				 recipe->first_code + step * SERIES_STEP, term.events[i]);
			term.events[i] = stepped;
		}
		if (!feeds(recipe, i, id))
			continue;
		term.numerator[i] = weight_of(job, term.events[i]);
		snprintf(source + used, sizeof(source) - used, "%s%s/%s/", used ? " + " : "",
			 recipe->pmu, term.events[i]);
	}
	term.cell = board_add_cell(job->board, &quantities[id], place, source);
	if (!term.cell)
		return -ENOMEM;
	if (isnan(term.numerator[0] + term.numerator[1])) {
		cell_fail(term.cell, "%s has a garbled scale or unit in %s/events", source,
			  job->pmu->path);
		return 0;
	}
	if (recipe->note)
		board_note(job->board, "%s", recipe->note);
	return perf_source_add(&job->source, job->board, &term);
}

static int add_cells(struct job *job, enum quantity_id id)
{
	struct cpu_list cpus;
	int rank = 0, err = 0;

	pmu_counting_cpus(job->board, job->pmu, &cpus);
	cpu_list_for_each(cpu, &cpus) {
		for (int step = 0; !err && step < (job->recipe->steps ?: 1); step++) {
			char block[TERMS_SIZE];

			err = add_cell(job, id, place_of(job, cpu, rank, step, block), cpu, step);
		}
		rank++;
		if (job->recipe->rows == PER_MACHINE)
			break;
	}
	if (!rank) {
		struct place place = NOWHERE;
		struct cell *cell;

		/* Without this instance, the total would be too low. */
		place.device = job->recipe->pmu;
		cell = board_add_cell(job->board, &quantities[id], place, job->pmu->name);
		if (!cell)
			return -ENOMEM;
		cell_fail(cell, "%s/cpumask names no CPU", job->pmu->path);
	}
	return err;
}

static int apply(struct job *job, unsigned int chips)
{
	const struct recipe *recipe = job->recipe;
	const char *first = recipe->events[0].terms;
	int err = 0;

	if ((recipe->chips && !(recipe->chips & chips)) ||
	    (is_alias(first) && !pmu_has_alias(job->pmu, first)))
		return 0;
	for (enum quantity_id id = 0; !err && id < QUANTITY_COUNT; id++)
		if (gives(job, id))
			err = add_cells(job, id);
	for (enum quantity_id id = DRAM_READ; id <= DRAM_WRITE; id++)
		if (recipe->events[0].id == DRAM_TOTAL && board_wants(job->board, id))
			board_refuse(job->board, &quantities[id],
				     "%s counts reads and writes together; use dram_total",
				     recipe->pmu);
	return err;
}

static int open_uncore(struct board *board, void **state, struct ktally_error *error)
{
	unsigned int chips = uncore_chips(board->sysfs);
	struct pmu_set pmus;
	struct job job = {.board = board, .pmus = &pmus};
	int err = pmu_set_load(&pmus, board->sysfs);

	for (size_t i = 0; i < uncore_recipe_count; i++)
		for (size_t j = 0; !err && j < pmus.count; j++) {
			job.recipe = &uncore_recipes[i];
			job.pmu = &pmus.items[j];
			if (is_instance(job.pmu, job.recipe, &job.instance))
				err = apply(&job, chips);
		}
	*state = job.source;
	pmu_set_free(&pmus);
	return err ? fail_memory(error) : 0;
}

const struct driver uncore_driver = {
	.name = "uncore",
	.open = open_uncore,
	.add_event = uncore_add_event,
	.start = perf_source_start,
	.sample = perf_source_sample,
	.stop = perf_source_stop,
	.close = perf_source_close,
};
