/* SPDX-License-Identifier: BSD-2-Clause */
/* Made-up PMUs and CPUs in a scratch tree, and a stand-in for perf_event_open. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define FAKE_MAX_EVENTS 512
#define FAKE_READINGS 16

/* CPUs are numbered socket by socket, and each socket is split evenly into its nodes. */
void fake_topology(const char *sysfs, int sockets, int nodes_per_socket, int cpus_per_socket);
/* `cpumask` may be NULL. Pairs of a file and its text follow, then NULL. */
void fake_pmu(const char *sysfs, const char *name, int type, const char *cpumask, ...)
	__attribute__((sentinel));

struct fake_event {
	struct perf_event_attr attr;
	int cpu;
	int fd;
	size_t leader; /* its index in `events`; its own for a leader */
};

/*
 * Starts zeroed, but for the script. Each read of a group finds it one second on. How often a meter
 * reads depends on the clock, so tests should look at rates and ratios.
 */
struct fake_perf {
	uint64_t (*rate)(const struct perf_event_attr *attr, int cpu); /* per second of running */
	int refusal;						       /* an errno for every open */
	double waiting;	     /* the share of the time without a counter */
	size_t frozen_after; /* if not 0, only this many readings differ */

	struct fake_event events[FAKE_MAX_EVENTS];
	size_t count;
};

/* An event_opener whose context is a fake_perf. Like an uncore PMU, it refuses exclude_* bits. */
int fake_perf_open(void *context, const struct perf_event_attr *attr, int cpu, int group_fd);
/* The first such event that was opened, or NULL. */
const struct fake_event *fake_perf_find(const struct fake_perf *perf, uint32_t type,
					uint64_t config, int cpu);
