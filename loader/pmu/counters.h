/* SPDX-License-Identifier: BSD-2-Clause */
/* One perf event per CPU and event, put where BPF programs can read them. */
#pragma once

#include "counter_types.h"
#include "pmu/events.h"
#include "pmu/tally.h"

struct counter {
	size_t event; /* its index in the list */
	size_t word;  /* of a reading */
	bool timed;   /* it can be multiplexed */
};

/* Times that user space reads, where BPF cannot. */
struct counter_clock {
	int fd;
	uint64_t enabled;
	uint64_t running;
	double coverage; /* between the last two readings */
};

struct counters {
	struct event_list *events;
	struct counter items[MAX_COUNTERS];
	struct counter_settings settings;
	size_t words;
	int cpu_count;
	/* They keep tracepoints registered until the real events are open, which saves time. */
	int trial_fds[MAX_EVENTS];
	size_t trial_count;
	struct counter_clock *clocks; /* per CPU and timed counter, without `have_times` */
};

/*
 * Tries each `wanted` event on one of `cpus`, and sets `unmeasured` in those that cannot be
 * counted. `counters` starts zeroed.
 */
int counters_choose(struct counters *counters, struct event_list *events, const bool *wanted,
		    const struct cpu_list *cpus, bool have_times, struct ktally_error *error);
/* Opens a CPU's events, in place of any earlier ones. Gives -ENODEV if it is not online. */
int counters_open_cpu(struct counters *counters, int map_fd, int cpu, struct ktally_error *error);
void counters_end_trials(struct counters *counters);
void counters_free(struct counters *counters);

/* Without `have_times`, before the kernel's sums are taken. */
void counters_read_clocks(struct counters *counters);
/*
 * The times that go with a counter's words in a `reading`, which was summed for `on_cpu_ns` on
 * `cpu`, or on several if that is ANY_CPU. Zero for a counter that is never multiplexed.
 */
struct tally_times counters_times(const struct counters *counters, size_t counter, int cpu,
				  const __u64 *reading, uint64_t on_cpu_ns);

/*
 * Deals with the failure to open an event by itself: sets its `unmeasured`, or fails if the cause
 * is not the event.
 */
int event_give_up(struct event *event, int err, struct ktally_error *error);
/* The error for an event that opens alone, but not in its group. */
int event_group_refused(const struct event_list *events, size_t index, struct ktally_error *error);
/* Whether it shares the fate of a hardware counter, by being one or in a group with one. */
bool event_can_multiplex(const struct event_list *events, size_t index);
