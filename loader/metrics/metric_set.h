/* SPDX-License-Identifier: BSD-2-Clause */
/* The groups and metrics of one meter: the events that they add, and their columns in a report. */
#pragma once

#include "base/dict.h"
#include "metrics/device_feed.h"
#include "metrics/group.h"
#include "pmu/events.h"
#include "pmu/topology.h"
#include "report/report.h"

#define MAX_SET_GROUPS 64
#define MAX_SET_METRICS 256 /* outside groups */

/* Something that a formula reads. The first are those of enum group_input, the rest columns. */
struct metric_source {
	struct ktally_column column; /* of the meter's own, only the name and the group */
	const char *device; /* the quantity or "pmu/event/" that a device gives it, or NULL */
	bool reads_device;  /* is that, or a metric that depends on one */
	bool added;	    /* the set adds this column, and not the meter */
	const struct formula *formula;
	const size_t *reads; /* the source of each of the formula's inputs */
	size_t index;	     /* among a report's columns */
	double constant;
};

/* Starts zeroed. */
struct metric_set {
	/* The column of nanoseconds that `time` stands for; NULL for the measured time. */
	const char *time_column;

	struct arena arena;
	struct group *groups[MAX_SET_GROUPS];
	size_t group_count;
	struct metric_source *sources; /* each after those that it reads */
	size_t source_count;
	struct dict columns;	      /* from a column's name to its source */
	struct dict aliases;	      /* likewise for the other names that a --metric may use */
	double *inputs;		      /* room for those of any formula */
	struct ktally_meter *devices; /* follows the meter of the set; may be NULL */
	bool placed;		      /* the sources know their columns */
};

static inline bool metrics_are_wanted(const struct ktally_options *options)
{
	return options->group_count || options->metric_count;
}

/* Whether a --metric reads `name` before one defines it. */
bool metrics_mention(const struct ktally_options *options, const char *name);

/*
 * Reads the options' groups and metrics, and appends their events. `described` has the columns that
 * the meter would have without them. The set is freed whatever the result.
 */
int metric_set_open(struct metric_set *set, const struct ktally_options *options,
		    const struct ktally_report *described, struct event_list *events,
		    struct ktally_error *error);
void metric_set_free(struct metric_set *set);

/* The first group or event that could not even be added, or NULL. */
const struct ktally_column *metric_set_first_absent(const struct metric_set *set);

/* Adds the set's columns after the meter's. `devices` is the report of `set->devices`. */
void metric_set_describe(struct metric_set *set, const struct topology *topology,
			 const struct ktally_report *devices, struct ktally_report *report);
/* Fills them in, for each row and the total, which were measured for `measured_ns`. */
void metric_set_compute(const struct metric_set *set, struct ktally_report *report,
			int64_t measured_ns);
