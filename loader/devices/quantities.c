// SPDX-License-Identifier: BSD-2-Clause
#include "devices/quantities.h"

#define AMOUNT(name, unit, rate_name, rate_unit, family, summary)                                  \
	{                                                                                          \
		name, KIND_AMOUNT, FOLD_NONE, unit, rate_name, rate_unit, family, summary          \
	}
#define BYTES(name, family, summary) AMOUNT(name, "bytes", name "_bw", "bytes/s", family, summary)
#define EVENTS(name, family, summary) AMOUNT(name, "count", name "_rate", "1/s", family, summary)
#define ENERGY(part, summary) AMOUNT("energy_" part, "J", "power_" part, "W", "energy", summary)
#define RATIO(name_, unit_, family_, summary_)                                                     \
	{                                                                                          \
		.name = (name_), .kind = KIND_RATIO, .unit = (unit_), .family = (family_),         \
		.summary = (summary_)                                                              \
	}
#define LEVEL(name_, unit_, fold_, summary_)                                                       \
	{                                                                                          \
		.name = (name_), .kind = KIND_LEVEL, .fold = (fold_), .unit = (unit_),             \
		.family = (name_), .summary = (summary_)                                           \
	}

const struct quantity quantities[QUANTITY_COUNT] = {
	[DRAM_READ] = BYTES("dram_read", "dram", "read from memory"),
	[DRAM_WRITE] = BYTES("dram_write", "dram", "written to memory"),
	[DRAM_TOTAL] = BYTES("dram_total", "dram", "read from and written to memory"),
	[CACHE_READ] = BYTES("cache_read", "cache", "read from the last-level cache"),
	[CACHE_WRITE] = BYTES("cache_write", "cache", "written to the last-level cache"),
	[CACHE_READ_MISS] = BYTES("cache_read_miss", "cache", "reads that miss that cache"),
	[CACHE_WRITE_MISS] = BYTES("cache_write_miss", "cache", "writes that miss that cache"),
	[L3_TRAFFIC] = BYTES("l3_traffic", "l3", "between a core and the L3 cache"),
	[L3_MISSES] = EVENTS("l3_misses", "l3", "accesses that miss the L3 cache"),
	[L3_REFERENCES] = EVENTS("l3_references", "l3", "accesses to the L3 cache"),
	[L3_LATENCY] =
		RATIO("l3_latency", "cycles", "l3", "mean time of an access to the L3 cache"),
	[LINK_TX] = BYTES("link_tx", "link", "data sent to other sockets"),
	[LINK_RX] = BYTES("link_rx", "link", "data received from other sockets"),
	[CROSS_NUMA] = RATIO("cross_numa", "ratio", "numa", "share of requests from another node"),
	[CROSS_SOCKET] =
		RATIO("cross_socket", "ratio", "numa", "share of requests from another socket"),
	[PCIE_RX_READ] = BYTES("pcie_rx_read", "pcie", "read by a PCIe device"),
	[PCIE_RX_WRITE] = BYTES("pcie_rx_write", "pcie", "written by a PCIe device"),
	[PCIE_TX_READ] = BYTES("pcie_tx_read", "pcie", "read from a PCIe device"),
	[PCIE_TX_WRITE] = BYTES("pcie_tx_write", "pcie", "written to a PCIe device"),
	[PCIE_RX_READ_LATENCY] =
		RATIO("pcie_rx_read_latency", "cycles", "pcie", "mean time of a device's read"),
	[PCIE_RX_WRITE_LATENCY] =
		RATIO("pcie_rx_write_latency", "cycles", "pcie", "mean time of a device's write"),
	[PCIE_TX_READ_LATENCY] = RATIO("pcie_tx_read_latency", "cycles", "pcie",
				       "mean time of a read from a device"),
	[SMMU_TRANSACTIONS] =
		EVENTS("smmu_transactions", "smmu", "a device's accesses through the SMMU"),
	[ENERGY_PACKAGE] = ENERGY("package", "used by a socket, its cores included"),
	[ENERGY_CORES] = ENERGY("cores", "used by a socket's cores"),
	[ENERGY_DRAM] = ENERGY("dram", "used by a socket's memory"),
	[ENERGY_GPU] = ENERGY("gpu", "used by the graphics in the package"),
	[ENERGY_PLATFORM] = ENERGY("platform", "used by the whole board"),
	[SENSOR_POWER] = LEVEL("sensor_power", "W", FOLD_NONE, "at each power sensor"),
	[TEMPERATURE] = LEVEL("temperature", "C", FOLD_HIGHEST, "at each temperature sensor"),
	[FREQUENCY] = LEVEL("frequency", "Hz", FOLD_MEAN, "of each CPU"),
};
