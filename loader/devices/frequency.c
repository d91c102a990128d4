// SPDX-License-Identifier: BSD-2-Clause
/* The clock of each CPU, as cpufreq knows it. */
#include <unistd.h>

#include "devices/gauges.h"

#define PERIOD_MS 50
/* With very many CPUs the period grows, so that the cost does not. */
#define READS_PER_MS 2

static const char *path_of(struct gauges *gauges, int cpu, const char *file)
{
	return arena_format(&gauges->arena, "%s/devices/system/cpu/cpu%d/cpufreq/%s",
			    gauges->board->sysfs, cpu, file);
}

static bool has_cpufreq(struct gauges *gauges)
{
	cpu_list_for_each(cpu, &gauges->board->topology.online)
		if (!access(path_of(gauges, cpu, "") ?: "", F_OK))
			return true;
	return false;
}

static int open_frequency(struct board *board, void **state, struct ktally_error *error)
{
	struct gauges *gauges = gauges_create(board, state);

	if (!gauges || !board_wants(board, FREQUENCY) || !has_cpufreq(gauges))
		return gauges_finish(gauges, error);
	cpu_list_for_each(cpu, &board->cpus) {
		struct place place = board_place_of(board, "cpufreq", cpu);

		place.cluster = board->topology.places[cpu].cluster;
		place.core = board->topology.places[cpu].core;
		place.cpu = cpu;
		gauges_add(gauges, FREQUENCY, place,
			   (struct gauge){.path = path_of(gauges, cpu, "scaling_cur_freq")});
	}
	gauges->period_ms = (int)gauges->count / READS_PER_MS;
	if (gauges->period_ms < PERIOD_MS)
		gauges->period_ms = PERIOD_MS;
	return gauges_finish(gauges, error);
}

const struct driver frequency_driver = {
	.name = "frequency",
	.open = open_frequency,
	.start = gauges_start,
	.sample = gauges_sample,
	.close = gauges_close,
};
