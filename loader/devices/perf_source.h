/* SPDX-License-Identifier: BSD-2-Clause */
/* System-wide perf events that feed cells: what the drivers of PMUs share. */
#pragma once

#include "devices/driver.h"
#include "pmu/sysfs_pmu.h"

#define MAX_TERM_EVENTS 3

/* Events of one PMU on one CPU, opened as a group, and what a cell gets from their counts. */
struct perf_term {
	struct cell *cell;
	const struct pmu *pmu;
	int cpu;
	const char *events[MAX_TERM_EVENTS]; /* as for pmu_parse_terms(); the rest NULL */
	double numerator[MAX_TERM_EVENTS];   /* weights; for an amount, the only ones */
	double denominator[MAX_TERM_EVENTS];
};

struct perf_source;

/*
 * `*source` starts as NULL. A group that is there already is opened once. One that cannot be
 * encoded or opened makes its cell fail with the reason. Returns 0 or -ENOMEM.
 */
int perf_source_add(struct perf_source **source, struct board *board, const struct perf_term *term);

/* For a struct driver whose state is a perf_source. */
void perf_source_start(void *source);
int perf_source_sample(void *source);
void perf_source_stop(void *source);
void perf_source_close(void *source);

/* The CPUs on which to open a PMU's events: its cpumask, or else all that are online. */
void pmu_counting_cpus(const struct board *board, const struct pmu *pmu, struct cpu_list *cpus);
