/* SPDX-License-Identifier: BSD-2-Clause */
/* What devices measure. One name means one thing, in one unit, on every machine. */
#pragma once

#include <stdbool.h>

enum quantity_kind {
	KIND_AMOUNT, /* adds up; has a second column, per second */
	KIND_RATIO,  /* summed numerators over summed denominators */
	KIND_LEVEL,  /* sampled; has three more columns: NAME_min, NAME_mean and NAME_max */
};

/* How the levels of several places become one. */
enum level_fold {
	FOLD_MEAN,
	FOLD_HIGHEST,
	FOLD_NONE, /* the sensors may overlap, so there is no total */
};

struct quantity {
	const char *name;
	enum quantity_kind kind;
	enum level_fold fold;
	const char *unit;
	const char *rate_name; /* of an amount */
	const char *rate_unit;
	const char *family; /* a word that asks for several, such as "dram" */
	const char *summary;
};

enum quantity_id {
	DRAM_READ,
	DRAM_WRITE,
	DRAM_TOTAL,
	CACHE_READ,
	CACHE_WRITE,
	CACHE_READ_MISS,
	CACHE_WRITE_MISS,
	L3_TRAFFIC,
	L3_MISSES,
	L3_REFERENCES,
	L3_LATENCY,
	LINK_TX,
	LINK_RX,
	CROSS_NUMA,
	CROSS_SOCKET,
	PCIE_RX_READ,
	PCIE_RX_WRITE,
	PCIE_TX_READ,
	PCIE_TX_WRITE,
	PCIE_RX_READ_LATENCY,
	PCIE_RX_WRITE_LATENCY,
	PCIE_TX_READ_LATENCY,
	SMMU_TRANSACTIONS,
	ENERGY_PACKAGE,
	ENERGY_CORES,
	ENERGY_DRAM,
	ENERGY_GPU,
	ENERGY_PLATFORM,
	SENSOR_POWER,
	TEMPERATURE,
	FREQUENCY,
	QUANTITY_COUNT,
};

extern const struct quantity quantities[QUANTITY_COUNT];
