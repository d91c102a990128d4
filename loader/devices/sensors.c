// SPDX-License-Identifier: BSD-2-Clause
/* Temperature, power and energy from hwmon chips and thermal zones. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/dict.h"
#include "base/file.h"
#include "base/text.h"
#include "devices/gauges.h"

#define NAME_SIZE 64
/* AMD's nodes are the PCI devices from 00:18 on. */
#define FIRST_NODE_SLOT 0x18

/* Each reading of these is a command to a disk, or crosses a slow bus. */
static const char *const slow_chips[] = {"drivetemp", "nvme", "jc42", "spd5118", "power_meter"};

struct chip {
	const char *directory;
	const char *name;
	const char *parent; /* its device, such as "nvme0", or else "hwmonN" */
	const char *const *inputs;
	bool ambiguous; /* its name and socket do not tell it from another */
	int socket;
};

struct survey {
	struct gauges *gauges;
	struct board *board;
	struct arena *arena;
	struct dict chips_named; /* how many */
	struct dict blocks;	 /* those that are taken */
	struct dict cores;	 /* from a socket and the kernel's core id to a struct core */
	int sockets;
};

struct core {
	int cpu;
	bool wanted;
};

static void survey_cpus(struct survey *survey)
{
	const struct board *board = survey->board;

	cpu_list_for_each(cpu, &board->topology.online) {
		int64_t key[2] = {board->topology.places[cpu].socket};
		struct core *core;

		if (key[0] >= survey->sockets && key[0] < INT_MAX)
			survey->sockets = (int)key[0] + 1;
		if (file_read_integer(&key[1], "%s/devices/system/cpu/cpu%d/topology/core_id",
				      board->sysfs, cpu))
			continue;
		core = dict_obtain(&survey->cores, key, sizeof(key), NULL);
		if (core)
			*core = (struct core){cpu, core->wanted || cpu_list_has(&board->cpus, cpu)};
		survey->arena->failed |= !core;
	}
}

static const char *read_text(struct survey *survey, const char *directory, const char *file,
			     const char *otherwise)
{
	char text[NAME_SIZE];

	file_read_line(text, sizeof(text), "%s/%s", directory, file);
	return text[0] ? arena_copy(survey->arena, text) ?: otherwise : otherwise;
}

static const char *join(struct survey *survey, const char *left, const char *middle,
			const char *right)
{
	return arena_format(survey->arena, "%s%s%s", left, middle, right) ?: "";
}

/* The file "temp1_label" for the input "temp1_input". */
static const char *sibling(struct survey *survey, const char *input, const char *ending)
{
	return arena_format(survey->arena, "%.*s%s", (int)strcspn(input, "_"), input, ending) ?: "";
}

static const char *label_of(struct survey *survey, const struct chip *chip, const char *input)
{
	return read_text(survey, chip->directory, sibling(survey, input, "_label"),
			 sibling(survey, input, ""));
}

static const char *parent_of(struct survey *survey, const char *directory, const char *entry)
{
	char target[PATH_MAX] = "";

	if (readlink(join(survey, directory, "/", "device"), target, sizeof(target) - 1) <= 0)
		return entry;
	return arena_copy(survey->arena, basename(target)) ?: entry;
}

static int chips_named(struct survey *survey, const char *name)
{
	const int *count = dict_find(&survey->chips_named, name, strlen(name));

	return count ? *count : 0;
}

/* The number of a CPU's chip among its like, or -1. */
static int die_of(struct survey *survey, const struct chip *chip)
{
	const char *slot = text_after(chip->parent, "0000:00:");
	long node = slot ? strtol(slot, NULL, 16) : 0;
	int die = -1;

	if (!strcmp(chip->name, "k10temp") && node >= FIRST_NODE_SLOT && node <= UINT8_MAX)
		return (int)node - FIRST_NODE_SLOT;
	if (!strcmp(chip->name, "k10temp"))
		return survey->sockets == 1 ? 0 : -1;
	if (strcmp(chip->name, "coretemp") != 0)
		return -1;
	for (const char *const *input = chip->inputs; die < 0 && *input; input++)
		die = number_after(label_of(survey, chip, *input), "Package id ");
	return die < 0 ? number_after(chip->parent, "coretemp.") : die;
}

static void place_chip(struct survey *survey, struct chip *chip)
{
	int count = chips_named(survey, chip->name), die = die_of(survey, chip);
	int per_socket = (survey->sockets ? count / survey->sockets : 0) ?: 1;

	chip->socket = die < 0 ? -1 : die / per_socket;
	chip->ambiguous = count > 1 && (die < 0 || per_socket > 1);
}

/* Two sensors in one place would be shown as one. */
static const char *unique_block(struct survey *survey, const struct chip *chip, const char *input,
				const char *label)
{
	const char *block = chip->ambiguous ? join(survey, chip->parent, " ", label) : label;
	const char *key = arena_format(survey->arena, "%c %d %s/%s", input[0], chip->socket,
				       chip->name, block);
	bool added = true;

	survey->arena->failed |= !key || !dict_obtain(&survey->blocks, key, strlen(key), &added);
	return added ? block
		     : arena_format(survey->arena, "%s (%s %s)", block, basename(chip->directory),
				    sibling(survey, input, ""));
}

/* False if it is a core that -C leaves out. */
static bool place_core(struct survey *survey, const char *label, struct place *place)
{
	int64_t key[2] = {place->socket, number_after(label, "Core ")};
	const struct core *core = key[1] < 0 ? NULL : dict_find(&survey->cores, key, sizeof(key));

	if (core) {
		const struct cpu_place *cpu = &survey->board->topology.places[core->cpu];

		place->numa = cpu->numa;
		place->cluster = cpu->cluster;
		place->core = cpu->core;
	}
	return !core || core->wanted;
}

static void add_input(struct survey *survey, const struct chip *chip, const char *input,
		      enum quantity_id id)
{
	const char *label = label_of(survey, chip, input);
	const char *fault = join(survey, chip->directory, "/", sibling(survey, input, "_fault"));
	struct gauge gauge = {
		.path = join(survey, chip->directory, "/", input),
		.fault_path = access(fault, F_OK) ? NULL : fault,
	};
	struct place place = NOWHERE;

	for (size_t i = 0; i < ARRAY_SIZE(slow_chips); i++)
		gauge.slow |= !strcmp(chip->name, slow_chips[i]);
	place.device = chip->name;
	if (id == ENERGY_PACKAGE) {
		place.socket = number_after(label, "Esocket");
		if (place.socket < 0)
			return;
	} else {
		place.socket = chip->socket;
		place.block = unique_block(survey, chip, input, label);
	}
	if (place_core(survey, label, &place))
		gauges_add(survey->gauges, id, place, gauge);
}

static bool has_file(struct survey *survey, const struct chip *chip, const char *file)
{
	return !access(join(survey, chip->directory, "/", file), F_OK);
}

static void add_chip(struct survey *survey, struct chip *chip)
{
	const char *const *file;

	chip->inputs = gauges_list(survey->gauges, chip->directory, "*[0-9]_input");
	place_chip(survey, chip);
	for (file = chip->inputs; *file; file++)
		if (number_after(*file, "temp") >= 0)
			add_input(survey, chip, *file, TEMPERATURE);
		else if (number_after(*file, "power") >= 0)
			add_input(survey, chip, *file, SENSOR_POWER);
		else if (number_after(*file, "energy") >= 0 && !strcmp(chip->name, "amd_energy"))
			add_input(survey, chip, *file, ENERGY_PACKAGE);
	for (file = gauges_list(survey->gauges, chip->directory, "power*[0-9]_average"); *file;
	     file++)
		if (!has_file(survey, chip, sibling(survey, *file, "_input")))
			add_input(survey, chip, *file, SENSOR_POWER);
}

static struct chip find_chip(struct survey *survey, const char *class, const char *entry)
{
	struct chip chip = {.directory = join(survey, class, "/", entry)};

	chip.parent = parent_of(survey, chip.directory, entry);
	/* Older drivers, such as ACPI's power meter, keep their files in the device. */
	if (!has_file(survey, &chip, "name") && has_file(survey, &chip, "device/name"))
		chip.directory = join(survey, chip.directory, "/", "device");
	chip.name = read_text(survey, chip.directory, "name", NULL);
	return chip;
}

static void add_chips(struct survey *survey)
{
	const char *class = join(survey, survey->board->sysfs, "/", "class/hwmon");
	const char *const *entries = gauges_list(survey->gauges, class, "hwmon*");

	for (const char *const *entry = entries; *entry; entry++) {
		const char *name = find_chip(survey, class, *entry).name ?: *entry;
		int *count = dict_obtain(&survey->chips_named, name, strlen(name), NULL);

		if (count)
			++*count;
		survey->arena->failed |= !count;
	}
	for (const char *const *entry = entries; *entry; entry++) {
		struct chip chip = find_chip(survey, class, *entry);

		chip.name = chip.name ?: *entry;
		if (strcmp(chip.name, "bfperf") != 0)
			add_chip(survey, &chip);
	}
}

/* The kernel names a zone's chip after its type, with '_' for '-'. */
static bool hwmon_shows(struct survey *survey, const char *directory, const char *type)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s", type);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return chips_named(survey, name) ||
	       (!strcmp(type, "x86_pkg_temp") && chips_named(survey, "coretemp")) ||
	       *gauges_list(survey->gauges, directory, "hwmon[0-9]*");
}

static void add_thermal_zones(struct survey *survey)
{
	const char *class = join(survey, survey->board->sysfs, "/", "class/thermal");

	for (const char *const *zone = gauges_list(survey->gauges, class, "thermal_zone*"); *zone;
	     zone++) {
		const char *directory = join(survey, class, "/", *zone);
		struct place place = NOWHERE;

		place.device = read_text(survey, directory, "type", "thermal");
		place.block = *zone;
		if (!hwmon_shows(survey, directory, place.device))
			gauges_add(survey->gauges, TEMPERATURE, place,
				   (struct gauge){.path = join(survey, directory, "/", "temp")});
	}
}

static int open_sensors(struct board *board, void **state, struct ktally_error *error)
{
	struct survey survey = {
		.gauges = gauges_create(board, state),
		.board = board,
		.chips_named = {.value_size = sizeof(int)},
		.blocks = {.value_size = 1},
		.cores = {.value_size = sizeof(struct core)},
	};

	if (survey.gauges && (board_wants(board, TEMPERATURE) || board_wants(board, SENSOR_POWER) ||
			      board_wants(board, ENERGY_PACKAGE))) {
		survey.arena = &survey.gauges->arena;
		survey_cpus(&survey);
		add_chips(&survey);
		add_thermal_zones(&survey);
	}
	dict_clear(&survey.chips_named);
	dict_clear(&survey.blocks);
	dict_clear(&survey.cores);
	return gauges_finish(survey.gauges, error);
}

const struct driver sensors_driver = {
	.name = "sensors",
	.open = open_sensors,
	.start = gauges_start,
	.sample = gauges_sample,
	.close = gauges_close,
};
