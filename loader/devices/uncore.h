/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of the driver of uncore PMUs. */
#pragma once

#include "devices/perf_source.h"

/* A set of these says where raw codes hold. */
enum chip {
	SKYLAKE_SERVER = 1 << 0,
	ICE_LAKE_SERVER = 1 << 1, /* to Emerald Rapids */
	GRANITE_RAPIDS = 1 << 2,
	ZEN_2_3_SERVER = 1 << 3,
	ZEN_2_ONWARD = 1 << 4,
};

enum recipe_rows {
	PER_SOCKET,
	PER_MACHINE,	     /* every socket would give the same count */
	PER_CHANNEL,	     /* an instance, or a step of the series */
	PER_RUNNING_CHANNEL, /* instances are numbered on from one socket to the next */
	PER_LINK,
	PER_CACHE, /* a CPU of the cpumask */
};

#define RECIPE_EVENTS 2
#define SERIES_STEP 0x40

/* Events that are opened together on each instance of a PMU. */
struct recipe {
	const char *pmu;
	unsigned int chips; /* 0 if the PMU or its named events say enough */
	enum recipe_rows rows;
	struct {
		enum quantity_id id;
		const char *terms;
	} events[RECIPE_EVENTS];
	double weight; /* of a count, unless sysfs has a scale */
	/* One PMU serves `steps` places, whose event= goes up from `first_code`. */
	int steps;
	int first_code;
	const char *note;
};

extern const struct recipe uncore_recipes[];
extern const size_t uncore_recipe_count;

/* The set for the CPU of that sysfs tree. */
unsigned int uncore_chips(const char *sysfs);

/* The socket of a CPU, and its NUMA node if the socket has no other. */
struct place uncore_socket_of(const struct board *board, const char *device, int cpu);
int uncore_add_event(struct board *board, void **state, const char *event,
		     struct ktally_error *error);
