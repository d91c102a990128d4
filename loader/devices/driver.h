/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One kind of device. A driver finds what the machine has, makes a cell for each quantity and place
 * that is wanted, and adds to its cells whenever it is sampled. Spans, rows and totals are not its
 * business.
 */
#pragma once

#include <linux/perf_event.h>

#include "devices/quantities.h"
#include "pmu/topology.h"

/* Where something is measured. Start from NOWHERE. The texts are copied. */
struct place {
	const char *device; /* the kind of source, such as "uncore_imc", "bfperf" or "coretemp" */
	int socket;
	int numa;
	int cluster;
	int core;
	int cpu;
	int channel;
	const char *block; /* "llt3", or a sensor's label */
	const char *bdf;
	const char *port;
};

#define NOWHERE                                                                                    \
	((struct place){                                                                           \
		.socket = -1, .numa = -1, .cluster = -1, .core = -1, .cpu = -1, .channel = -1})

/* perf_open_raising_limit(), or in tests a stand-in whose descriptors are read alike. */
typedef int event_opener(void *context, const struct perf_event_attr *attr, int cpu, int group_fd);

/* The meter, as a driver sees it. */
struct board {
	const char *sysfs;
	struct topology topology; /* of that sysfs; it may have no CPUs */
	struct cpu_list cpus;	  /* for what is measured per CPU or core: online, and within -C */
	const char *bdfs;	  /* lists as typed, or NULL for all that are found */
	const char *ports;
	bool listing; /* make the cells, but open and change nothing that is not needed for that */
	bool script_columns; /* BlueField: also what --format bfperf needs */
	event_opener *open_event;
	void *open_context;
};

struct cell;

/* False also if an earlier driver has cells for it: one source serves a quantity. */
bool board_wants(const struct board *board, enum quantity_id id);
/* Why this machine's device cannot give it. The first reason stays, unless a cell is made. */
void board_refuse(struct board *board, const struct quantity *quantity, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void board_note(struct board *board, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* An amount of the driver's own, such as an event asked for by name. NULL when out of memory. */
const struct quantity *board_add_quantity(struct board *board, const char *name, const char *unit);
/*
 * NULL when out of memory. `source` says what is read, for the listing. Cells of one quantity and
 * place are summed, as the instances of a PMU are.
 */
struct cell *board_add_cell(struct board *board, const struct quantity *quantity,
			    struct place place, const char *source);
/* The socket and NUMA node of a CPU. */
struct place board_place_of(const struct board *board, const char *device, int cpu);

/*
 * What happened since the last sample. `seconds` is by the device's own clock where it has one, or
 * else how long it really counted, so that amount / seconds is the rate. An amount that covers only
 * a `coverage` of the time is scaled up here.
 */
void cell_add_amount(struct cell *cell, double amount, double seconds, double coverage);
void cell_add_ratio(struct cell *cell, double numerator, double denominator, double coverage);
void cell_add_level(struct cell *cell, double level);
/* This sample is missing, and the reason is shown. Later samples may succeed. */
void cell_fail(struct cell *cell, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct driver {
	const char *name;
	/*
	 * Fails only for bad usage or lack of memory; a missing or refusing device is no failure.
	 * `*state` may stay NULL if there is nothing to do, and is closed whatever the result.
	 */
	int (*open)(struct board *board, void **state, struct ktally_error *error);
	/*
	 * For one item of -e, after open: 1 if it is this driver's, else 0 or a negative errno. May
	 * be NULL.
	 */
	int (*add_event)(struct board *board, void **state, const char *event,
			 struct ktally_error *error);
	/* Counting starts or resumes from here. */
	void (*start)(void *state);
	/* Returns within how many milliseconds it must be called again, or -1 for any time. */
	int (*sample)(void *state);
	/* After the last sample. May be NULL. */
	void (*stop)(void *state);
	/* Puts back what it changed. */
	void (*close)(void *state);
};

/* In this order. */
extern const struct driver bluefield_driver;
extern const struct driver kunpeng_driver;
extern const struct driver uncore_driver;
extern const struct driver powercap_driver;
extern const struct driver sensors_driver;
extern const struct driver frequency_driver;
