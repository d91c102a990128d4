/* SPDX-License-Identifier: BSD-2-Clause */
/* What a profile samples and how often: its options, checked and turned into perf attributes. */
#pragma once

#include "pmu/events.h"

#define MAX_SAMPLED_EVENTS 16

struct sampled_event {
	const struct event *event;
	uint64_t period; /* one of these two is 0; a tracepoint always has a period */
	uint64_t frequency;
	bool tracepoint;
};

/* --when: keep a sample if `part` / `whole`, since the sample before, passes the threshold. */
struct threshold {
	bool on;
	bool below;
	bool in_hardware;
	double ratio;
	/* Otherwise BPF reads these: one group of the whole, then the part. */
	struct event_list counted;
	/* In hardware, this leads the sampled event's group, and its period is the stretch. */
	struct sampled_event base;
};

struct plan {
	struct event_list events;
	struct sampled_event sampled[MAX_SAMPLED_EVENTS]; /* none with --off-cpu or --spe */
	size_t count;
	bool user_only;
	bool kernel_only;
	uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_*, or 0 */
	bool spe;
	struct perf_event_attr spe_attr; /* of the first SPE unit; see plan_spe_attr() */
	struct threshold when;
	/* For the report: the CPU clock stands in for cycles, an event was left out. */
	const char *notes[MAX_SAMPLED_EVENTS + 3];
	size_t note_count;
	char description[100]; /* "cycles at 999 Hz" */
};

/* `plan` starts zeroed, and is freed whatever the result. Events are tried on one of `cpus`. */
int plan_make(struct plan *plan, const struct ktally_profile_options *options,
	      const struct cpu_list *cpus, const char *sysfs, struct ktally_error *error);

/* What a plan asks of the machine, which tests make up. */
struct plan_machine {
	const struct cpu_list *cpus;
	const char *sysfs;
	uint64_t max_frequency; /* 0 if unknown */
	/* Whether the event opens, in the group of `leader` unless NULL: 0 or a negative errno. */
	int (*try_open)(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
			int cpu);
};

int plan_make_on(struct plan *plan, const struct ktally_profile_options *options,
		 const struct plan_machine *machine, struct ktally_error *error);
void plan_free(struct plan *plan);

/* Whether the event exists on that CPU (-1: on any), and if so how to open it. */
bool plan_attr(const struct plan *plan, size_t index, int cpu, struct perf_event_attr *attr);
/* The same for `when.base`, and for SPE. */
bool plan_base_attr(const struct plan *plan, int cpu, struct perf_event_attr *attr);
bool plan_spe_attr(const struct plan *plan, int cpu, struct perf_event_attr *attr);
