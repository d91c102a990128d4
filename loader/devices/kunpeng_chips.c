// SPDX-License-Identifier: BSD-2-Clause
#include "devices/kunpeng_chips.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

enum {
	A = 1,
	B = 2,
	G = 4,
};

#define DDR_BYTES 32
#define LINE_BYTES 64
#define DWORD_BYTES 4
#define PCIE_PACKETS 0x10000 /* selects the counter that goes with a latency */

static const struct kunpeng_chip chips[] = {
	{"Kunpeng A", 0x481fd010, A, 4, 4, {0, 1, 2, 3}, {{1, 5}, {3, 7}}},
	{"Kunpeng B", 0x480fd020, B, 4, 4, {0, 2, 3, 5}, {{3, 11}, {1, 9}}},
	{"Kunpeng G", 0x480fd060, G, 8, 6, {0, 1, 2, 3, 4, 5}, {{0, 8}, {1, 9}}},
	{.name = "Kunpeng C", .midr = 0x480fd030},
	{.name = "Kunpeng F", .midr = 0x480fd220},
	{.name = "Kunpeng E", .midr = 0x480fd450},
};

/*
 * The metrics of a unit list the same codes where they can, so that they share one group. A's
 * memory controllers have one fixed counter per event, so a second group would take turns.
 */
const struct kunpeng_metric kunpeng_metrics[] = {
	{DRAM_READ, A, UNIT_CHANNEL, 2, {0x01, 0x00}, {DDR_BYTES, 0}, {0}},
	{DRAM_WRITE, A, UNIT_CHANNEL, 2, {0x01, 0x00}, {0, DDR_BYTES}, {0}},
	{DRAM_TOTAL, A, UNIT_CHANNEL, 2, {0x01, 0x00}, {DDR_BYTES, DDR_BYTES}, {0}},
	{DRAM_READ, B | G, UNIT_CHANNEL, 2, {0x84, 0x83}, {DDR_BYTES, 0}, {0}},
	{DRAM_WRITE, B | G, UNIT_CHANNEL, 2, {0x84, 0x83}, {0, DDR_BYTES}, {0}},
	{DRAM_TOTAL, B | G, UNIT_CHANNEL, 2, {0x84, 0x83}, {DDR_BYTES, DDR_BYTES}, {0}},
	{L3_TRAFFIC, A | B | G, UNIT_CORE, 2, {0x32, 0x33}, {LINE_BYTES, 0}, {0}},
	{L3_MISSES, A | B | G, UNIT_CORE, 2, {0x32, 0x33}, {0, 1}, {0}},
	{L3_REFERENCES, A | B | G, UNIT_CORE, 2, {0x32, 0x33}, {1, 0}, {0}},
	/* Cycles over accesses less retries. */
	{L3_LATENCY, B, UNIT_CLUSTER, 3, {0x80, 0xb8, 0xce}, {1, 0, 0}, {0, 1, -1}},
	/* All requests, those from another socket, and those from the socket's other die. */
	{CROSS_NUMA, A | B | G, UNIT_NODE, 3, {0x00, 0x01, 0x02}, {0, 0, 1}, {1, 0, 0}},
	{CROSS_SOCKET, A | B | G, UNIT_NODE, 3, {0x00, 0x01, 0x02}, {0, 1, 0}, {1, 0, 0}},
	/* The counter of time that goes with these has no stated unit, so perf's time is used. */
	{PCIE_RX_READ, B | G, UNIT_ENDPOINT, 1, {0x0804}, {DWORD_BYTES}, {0}},
	{PCIE_RX_WRITE, B | G, UNIT_ENDPOINT, 1, {0x0104}, {DWORD_BYTES}, {0}},
	{PCIE_TX_READ, B | G, UNIT_ENDPOINT, 1, {0x0405}, {DWORD_BYTES}, {0}},
	{PCIE_TX_WRITE, B | G, UNIT_ENDPOINT, 1, {0x0105}, {DWORD_BYTES}, {0}},
	{PCIE_RX_READ_LATENCY,
	 B | G,
	 UNIT_ROOT_PORT,
	 2,
	 {0x210, PCIE_PACKETS | 0x210},
	 {1},
	 {0, 1}},
	{PCIE_RX_WRITE_LATENCY, B | G, UNIT_ROOT_PORT, 2, {0x10, PCIE_PACKETS | 0x10}, {1}, {0, 1}},
	{PCIE_TX_READ_LATENCY, B | G, UNIT_ROOT_PORT, 2, {0x11, PCIE_PACKETS | 0x11}, {1}, {0, 1}},
	{SMMU_TRANSACTIONS, A | B | G, UNIT_SMMU_CLIENT, 1, {0x1}, {1}, {0}},
};

const size_t kunpeng_metric_count = ARRAY_SIZE(kunpeng_metrics);

const struct kunpeng_chip *kunpeng_chip_find(const char *sysfs)
{
	int64_t midr;

	if (file_read_integer(&midr, "%s/devices/system/cpu/cpu0/regs/identification/midr_el1",
			      sysfs))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(chips); i++)
		if (chips[i].midr == midr)
			return &chips[i];
	return NULL;
}

int kunpeng_channel(const struct kunpeng_chip *chip, const char *pmu_name)
{
	const char *rest = text_after(pmu_name, "hisi_sccl");
	long die, controller;
	char *end;

	if (!rest)
		return -1;
	die = strtol(rest, &end, 10);
	rest = text_after(end, "_ddrc");
	if (!rest)
		return -1;
	controller = strtol(rest, NULL, 10);
	for (int half = 0; half < 2; half++)
		for (int i = 0; i < chip->controller_count; i++)
			if ((chip->dies[half][0] == die || chip->dies[half][1] == die) &&
			    chip->controllers[i] == controller)
				return half * chip->controller_count + i;
	return -1;
}
