/* SPDX-License-Identifier: BSD-2-Clause */
/* What each generation of Kunpeng counts, and with which events. */
#pragma once

#include "devices/perf_source.h"

#define MAX_DIE_CONTROLLERS 6

/* What has a row, and so which PMUs count. */
enum kunpeng_unit {
	UNIT_CHANNEL,
	UNIT_CORE,
	UNIT_CLUSTER,
	UNIT_NODE,
	UNIT_ENDPOINT,
	UNIT_ROOT_PORT,
	UNIT_SMMU_CLIENT,
};

struct kunpeng_chip {
	const char *name;
	uint32_t midr;
	unsigned int generation; /* a bit; 0 if its events are not known */
	int cluster_cores;
	int controller_count;
	int controllers[MAX_DIE_CONTROLLERS]; /* of a die, in the order of their channels */
	int dies[2][2]; /* those with a socket's first channels, and those with the rest */
};

struct kunpeng_metric {
	enum quantity_id id;
	unsigned int generations;
	enum kunpeng_unit unit;
	int event_count;
	unsigned int codes[MAX_TERM_EVENTS];
	double numerator[MAX_TERM_EVENTS];
	double denominator[MAX_TERM_EVENTS];
};

extern const struct kunpeng_metric kunpeng_metrics[];
extern const size_t kunpeng_metric_count;

/* NULL if this is no Kunpeng. */
const struct kunpeng_chip *kunpeng_chip_find(const char *sysfs);
/* Within its socket, from the name of a memory controller's PMU; -1 if it is not known. */
int kunpeng_channel(const struct kunpeng_chip *chip, const char *pmu_name);
