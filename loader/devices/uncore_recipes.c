// SPDX-License-Identifier: BSD-2-Clause
/* What Intel's and AMD's uncore PMUs count. The codes are those of Linux's own event tables. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "devices/uncore.h"

#define LINE_BYTES 64
#define UPI_FLIT_BYTES (64.0 / 9) /* nine flits carry a line */

#define DRAM(pmu_, rows_, read, write)                                                             \
	{                                                                                          \
		.pmu = (pmu_), .rows = (rows_),                                                    \
		.events = {{DRAM_READ, read}, {DRAM_WRITE, write}}, .weight = LINE_BYTES           \
	}
#define ENERGY(pmu_, rows_, id, alias)                                                             \
	{                                                                                          \
		.pmu = (pmu_), .rows = (rows_), .events = {{id, alias}}, .weight = 0x1p-32         \
	}

const struct recipe uncore_recipes[] = {
	DRAM("uncore_imc", PER_CHANNEL, "cas_count_read", "cas_count_write"),
	/* From Granite Rapids on, each half of a channel has its own events. */
	DRAM("uncore_imc", PER_CHANNEL, "cas_count_read_sch0", "cas_count_write_sch0"),
	DRAM("uncore_imc", PER_CHANNEL, "cas_count_read_sch1", "cas_count_write_sch1"),
	DRAM("uncore_imc", PER_SOCKET, "data_reads", "data_writes"),
	DRAM("uncore_imc_free_running", PER_CHANNEL, "data_read", "data_write"),
	DRAM("amd_umc", PER_RUNNING_CHANNEL, "event=0x0a,rdwrmask=1", "event=0x0a,rdwrmask=2"),
	{
		.pmu = "amd_df",
		.chips = ZEN_2_3_SERVER,
		.rows = PER_CHANNEL,
		.events = {{DRAM_TOTAL, "umask=0x38"}},
		.weight = LINE_BYTES,
		.steps = 8,
		.first_code = 0x07,
		.note = "the data fabric has 4 counters for 8 memory channels and 4 links, so its "
			"figures are estimates",
	},
	{
		.pmu = "amd_df",
		.chips = ZEN_2_3_SERVER,
		.rows = PER_LINK,
		.events = {{LINK_TX, "umask=0x02"}},
		.weight = 32,
		.steps = 4,
		.first_code = 0x7c7,
	},
	{
		.pmu = "uncore_upi",
		.chips = SKYLAKE_SERVER | ICE_LAKE_SERVER | GRANITE_RAPIDS,
		.rows = PER_LINK,
		.events = {{LINK_TX, "event=0x02,umask=0x0f"}, {LINK_RX, "event=0x03,umask=0x0f"}},
		.weight = UPI_FLIT_BYTES,
	},
	/* All requests from cores that enter a slice's queue, and those of them that miss. */
	{
		.pmu = "uncore_cha",
		.chips = ICE_LAKE_SERVER,
		.rows = PER_SOCKET,
		.events = {{L3_REFERENCES, "event=0x35,umask=0xc001ff01"},
			   {L3_MISSES, "event=0x35,umask=0xc001fe01"}},
		.weight = 1,
	},
	{
		.pmu = "amd_l3",
		.chips = ZEN_2_ONWARD,
		.rows = PER_CACHE,
		.events = {{L3_REFERENCES, "event=0x04,umask=0xff"},
			   {L3_MISSES, "event=0x04,umask=0x01"}},
		.weight = 1,
	},
	ENERGY("power", PER_SOCKET, ENERGY_PACKAGE, "energy-pkg"),
	ENERGY("power", PER_SOCKET, ENERGY_CORES, "energy-cores"),
	ENERGY("power", PER_SOCKET, ENERGY_DRAM, "energy-ram"),
	ENERGY("power", PER_SOCKET, ENERGY_GPU, "energy-gpu"),
	ENERGY("power", PER_MACHINE, ENERGY_PLATFORM, "energy-psys"),
	ENERGY("power_core", PER_SOCKET, ENERGY_CORES, "energy-core"),
};

const size_t uncore_recipe_count = ARRAY_SIZE(uncore_recipes);

/* The kernel's numbers. */
#define INTEL 0
#define AMD 2

static const struct {
	long vendor, family, first_model, last_model;
	unsigned int chips;
} models[] = {
	{INTEL, 6, 0x55, 0x55, SKYLAKE_SERVER},	 {INTEL, 6, 0x6a, 0x6a, ICE_LAKE_SERVER},
	{INTEL, 6, 0x6c, 0x6c, ICE_LAKE_SERVER}, {INTEL, 6, 0x8f, 0x8f, ICE_LAKE_SERVER},
	{INTEL, 6, 0xcf, 0xcf, ICE_LAKE_SERVER}, {INTEL, 6, 0xad, 0xaf, GRANITE_RAPIDS},
	{AMD, 0x17, 0x30, 0x3f, ZEN_2_3_SERVER}, {AMD, 0x19, 0x00, 0x0f, ZEN_2_3_SERVER},
	{AMD, 0x17, 0x30, 0xff, ZEN_2_ONWARD},	 {AMD, 0x19, 0x00, 0xff, ZEN_2_ONWARD},
	{AMD, 0x1a, 0x00, 0xff, ZEN_2_ONWARD},
};

/* From "cpu:type:x86,ven0002fam0019mod0001:feature:...", or -1. */
static long modalias_field(const char *modalias, const char *name)
{
	const char *at = strstr(modalias, name);
	char digits[5] = "", *end;
	long value;

	if (!at)
		return -1;
	at += strlen(name);
	memcpy(digits, at, strnlen(at, 4));
	value = strtol(digits, &end, 16);
	return end == digits + 4 ? value : -1;
}

unsigned int uncore_chips(const char *sysfs)
{
	unsigned int chips = 0;
	char text[64];

	if (file_read_line(text, sizeof(text), "%s/devices/system/cpu/modalias", sysfs))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		if (modalias_field(text, "x86,ven") == models[i].vendor &&
		    modalias_field(text, "fam") == models[i].family &&
		    modalias_field(text, "mod") >= models[i].first_model &&
		    modalias_field(text, "mod") <= models[i].last_model)
			chips |= models[i].chips;
	return chips;
}
