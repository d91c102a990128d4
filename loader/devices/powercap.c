// SPDX-License-Identifier: BSD-2-Clause
/* Energy from the RAPL zones of powercap, which are called intel-rapl on AMD too. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "devices/gauges.h"

#define NAME_SIZE 64

struct zones {
	struct gauges *gauges;
	const char *directory;
	bool has_platform;
};

static void add_counter(struct zones *zones, const char *zone, enum quantity_id id,
			struct place place)
{
	struct gauge gauge = {
		.path = arena_format(&zones->gauges->arena, "%s/%s/energy_uj", zones->directory,
				     zone),
	};

	if (!board_wants(zones->gauges->board, id))
		return;
	if (file_read_integer(&gauge.range, "%s/%s/max_energy_range_uj", zones->directory, zone) ||
	    gauge.range <= 0) {
		gauge.range = 0;
		board_note(zones->gauges->board,
			   "%s/%s/max_energy_range_uj gives no range, so a wrap loses a reading",
			   zones->directory, zone);
	}
	gauges_add(zones->gauges, id, place, gauge);
}

/* On AMD and Hygon, the zone "core" reads the counter of a single core. */
static bool counts_all_cores(const struct board *board)
{
	char alias[NAME_SIZE];

	file_read_line(alias, sizeof(alias), "%s/devices/system/cpu/modalias", board->sysfs);
	return !strstr(alias, ",ven0002") && !strstr(alias, ",ven0009");
}

static void add_subzone(struct zones *zones, const char *zone, struct place place)
{
	struct board *board = zones->gauges->board;
	char name[NAME_SIZE];

	file_read_line(name, sizeof(name), "%s/%s/name", zones->directory, zone);
	if (!strcmp(name, "dram")) {
		add_counter(zones, zone, ENERGY_DRAM, place);
	} else if (!strcmp(name, "uncore")) {
		add_counter(zones, zone, ENERGY_GPU, place);
	} else if (strcmp(name, "core") != 0) {
		if (board_wants(board, ENERGY_DRAM) || board_wants(board, ENERGY_GPU) ||
		    board_wants(board, ENERGY_CORES))
			board_note(board, "%s/%s/name names no known zone, so that is left out",
				   zones->directory, zone);
	} else if (counts_all_cores(board)) {
		add_counter(zones, zone, ENERGY_CORES, place);
	}
}

/* It may be a socket, without which the total would be too low. */
static void add_unknown_zone(struct zones *zones, const char *zone, struct place place)
{
	struct board *board = zones->gauges->board;
	struct cell *cell;

	if (!board_wants(board, ENERGY_PACKAGE))
		return;
	cell = board_add_cell(board, &quantities[ENERGY_PACKAGE], place, zones->directory);
	if (cell)
		cell_fail(cell, "%s/%s/name names no known zone", zones->directory, zone);
	zones->gauges->arena.failed |= !cell;
}

/* Returns the place of its subzones. The dies of "package-N-die-M" share one, and so add up. */
static struct place add_zone(struct zones *zones, const char *zone)
{
	struct place place = NOWHERE;
	char name[NAME_SIZE];

	file_read_line(name, sizeof(name), "%s/%s/name", zones->directory, zone);
	place.device = "powercap";
	place.socket = number_after(name, "package-");
	if (place.socket >= 0) {
		add_counter(zones, zone, ENERGY_PACKAGE, place);
	} else if (text_after(name, "psys")) {
		/* Each socket may show the one board. */
		if (!zones->has_platform)
			add_counter(zones, zone, ENERGY_PLATFORM, place);
		zones->has_platform = true;
	} else {
		place.block = zone;
		add_unknown_zone(zones, zone, place);
	}
	return place;
}

static int open_powercap(struct board *board, void **state, struct ktally_error *error)
{
	struct zones zones = {.gauges = gauges_create(board, state)};
	const char *const *names;

	if (!zones.gauges)
		return gauges_finish(NULL, error);
	zones.directory = arena_format(&zones.gauges->arena, "%s/class/powercap", board->sysfs);
	/* Not intel-rapl-mmio, which shows the same energy again. */
	names = gauges_list(zones.gauges, zones.directory, "intel-rapl:*");
	for (const char *const *zone = names; *zone; zone++) {
		struct place place;

		if (strchr(*zone, ':') != strrchr(*zone, ':'))
			continue;
		place = add_zone(&zones, *zone);
		for (const char *const *inner = names; *inner; inner++)
			if (*(text_after(*inner, *zone) ?: "") == ':')
				add_subzone(&zones, *inner, place);
	}
	return gauges_finish(zones.gauges, error);
}

const struct driver powercap_driver = {
	.name = "powercap",
	.open = open_powercap,
	.start = gauges_start,
	.sample = gauges_sample,
	.close = gauges_close,
};
