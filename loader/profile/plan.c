// SPDX-License-Identifier: BSD-2-Clause
#include "profile/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "pmu/perf.h"
#include "profile/plan_parts.h"

#define DEFAULT_FREQUENCY 999	 /* out of step with timers that fire every millisecond */
#define LEAST_CLOCK_PERIOD 10000 /* the kernel would lengthen a shorter one, and not say so */
#define MOST_CLOCK_FREQUENCY (1000000000 / LEAST_CLOCK_PERIOD)
#define TIME_FLAGS (KTALLY_PROFILE_OFF_CPU | KTALLY_PROFILE_WALL)
#define KNOWN_FLAGS (KTALLY_PROFILE_USER_ONLY | KTALLY_PROFILE_KERNEL_ONLY | TIME_FLAGS)

/* Options that exclude each other. */
static int check_pairs(const struct ktally_profile_options *options, struct ktally_error *error)
{
	bool off_cpu = options->flags & KTALLY_PROFILE_OFF_CPU;
	bool wall = options->flags & KTALLY_PROFILE_WALL;
	const char *time = off_cpu ? "--off-cpu" : "--wall";
	const struct {
		bool both;
		const char *one, *other;
	} pairs[] = {
		{options->frequency && options->period, "-F", "--period"},
		{options->flags & KTALLY_PROFILE_USER_ONLY &&
			 options->flags & KTALLY_PROFILE_KERNEL_ONLY,
		 "user only", "kernel only"},
		{off_cpu && wall, "--off-cpu", "--wall"},
		{(off_cpu || wall) && options->branches, time, "--branches"},
		{(off_cpu || wall) && options->spe, time, "--spe"},
		{(off_cpu || wall) && options->when, time, "--when"},
		{off_cpu && options->events, time, "-e"},
		{off_cpu && options->frequency, time, "-F"},
		{off_cpu && options->period, time, "--period"},
		{options->spe && options->events, "--spe", "-e"},
		{options->spe && options->branches, "--spe", "--branches"},
		{options->spe && options->when, "--spe", "--when"},
		{options->spe && options->frequency, "--spe, which takes a --period,", "-F"},
		{options->when && options->events, "--when, which chooses its events,", "-e"},
		{options->when && options->frequency, "--when, which takes a --period,", "-F"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (pairs[i].both)
			return fail(error, EINVAL, "%s and %s exclude each other; leave one out",
				    pairs[i].one, pairs[i].other);
	return 0;
}

static int check_options(const struct ktally_profile_options *options, struct ktally_error *error)
{
	if (options->flags & ~(uint64_t)KNOWN_FLAGS)
		return fail(error, EINVAL,
			    "unknown profile flags %#" PRIx64 "; use a newer libktally",
			    options->flags & ~(uint64_t)KNOWN_FLAGS);
	if (options->period > INT64_MAX)
		return fail(error, EINVAL, "the period is too long; the most is %" PRId64,
			    INT64_MAX);
	return check_pairs(options, error);
}

/* A note is kept once, however many events it is about. */
static void add_note(struct plan *plan, const char *note)
{
	for (size_t i = 0; note && i < plan->note_count; i++)
		if (strcmp(plan->notes[i], note) == 0)
			return;
	if (note && plan->note_count < ARRAY_SIZE(plan->notes))
		plan->notes[plan->note_count++] = note;
}

static uint64_t default_frequency(const struct planner *planner)
{
	uint64_t most = planner->machine->max_frequency;

	if (!most || most >= DEFAULT_FREQUENCY)
		return DEFAULT_FREQUENCY;
	add_note(planner->plan,
		 arena_format(&planner->plan->events.arena,
			      "kernel.perf_event_max_sample_rate allows only %" PRIu64 " Hz",
			      most));
	return most;
}

static int check_frequency(const struct planner *planner, uint64_t frequency)
{
	uint64_t most = planner->machine->max_frequency;

	if (most && frequency > most)
		return fail(planner->error, EINVAL,
			    "%" PRIu64 " Hz is above this kernel's limit of %" PRIu64
			    "; sample less often, or raise the sysctl "
			    "kernel.perf_event_max_sample_rate",
			    frequency, most);
	return 0;
}

static int choose_rate(const struct planner *planner, const struct event *event,
		       struct sampled_event *sampled)
{
	const struct perf_event_attr *own = event->encodings ? &event->encodings->attr : NULL;

	*sampled = (struct sampled_event){.event = event,
					  .tracepoint = own && own->type == PERF_TYPE_TRACEPOINT};
	if (own && own->sample_period)
		*(own->freq ? &sampled->frequency : &sampled->period) = own->sample_period;
	else if (planner->options->period || sampled->tracepoint)
		sampled->period = planner->options->period ?: 1;
	else
		sampled->frequency = planner->options->frequency ?: default_frequency(planner);
	if (sampled->tracepoint && sampled->frequency)
		return fail(planner->error, EINVAL,
			    "the tracepoint %s cannot keep a frequency; use period=", event->name);
	if (sampled->tracepoint && planner->options->frequency && sampled->period == 1)
		add_note(planner->plan, "-F does not apply to tracepoints: every hit is a sample");
	if (check_frequency(planner, sampled->frequency))
		return -EINVAL;
	if (event_is_clock(event) && (sampled->frequency ? sampled->frequency > MOST_CLOCK_FREQUENCY
							 : sampled->period < LEAST_CLOCK_PERIOD))
		return fail(planner->error, EINVAL,
			    "the period of %s is in nanoseconds, and must be at least %d",
			    event->name, LEAST_CLOCK_PERIOD);
	return 0;
}

/* Time on a CPU must be whole to stand beside time off it. */
static bool is_whole_clock(const struct event_list *events)
{
	const struct event *event = events->items;

	return events->count == 1 && event_is_clock(event) &&
	       !event->encodings->attr.exclude_user && !event->encodings->attr.exclude_kernel;
}

/* Adds the events in `text` that can be sampled. */
static int add_events(const struct planner *planner, const char *text)
{
	struct plan *plan = planner->plan;
	struct event_list *events = &plan->events;
	bool wall = planner->options->flags & KTALLY_PROFILE_WALL;
	struct sampled_event wanted[MAX_EVENTS];
	size_t first = events->count;
	int err = event_list_parse(events, text, planner->machine->sysfs, planner->error);

	if (err)
		return err;
	if (events->count > MAX_SAMPLED_EVENTS)
		return fail(planner->error, E2BIG,
			    "more than %d events; sample the rest in another run",
			    MAX_SAMPLED_EVENTS);
	if (wall && !is_whole_clock(events))
		return fail(planner->error, EINVAL,
			    "--wall measures time, so it samples cpu-clock alone; leave -e out");
	for (size_t i = first; !err && i < events->count; i++)
		err = choose_rate(planner, &events->items[i], &wanted[i]);
	for (size_t i = first; !err && i < events->count; i++) {
		struct event *event = &events->items[i];

		for (size_t j = 0; !wall && j < event->encoding_count; j++)
			plan_limit_privilege(plan, &event->encodings[j].attr);
		err = plan_try(planner, event, &wanted[i]);
		if (!err && !event->unmeasured)
			plan->sampled[plan->count++] = wanted[i];
	}
	return err;
}

static int fail_nothing_left(const struct planner *planner)
{
	const struct event_list *events = &planner->plan->events;
	const struct event *event = &events->items[events->count - 1];
	bool branches = planner->plan->branch_filter;

	return fail(planner->error, EOPNOTSUPP, "cannot %s %s%s: %s; %s",
		    branches ? "record branches with" : "sample", event->name,
		    events->count > 1 ? " or the other events" : "", event->unmeasured,
		    branches ? "ktally report --branches reads a recording from another machine"
			     : "ktally list events shows what this machine has");
}

static int plan_named(const struct planner *planner, const char *text)
{
	struct plan *plan = planner->plan;
	int err = add_events(planner, text);

	if (err)
		return err;
	for (size_t i = 0; i < plan->events.count; i++) {
		const struct event *event = &plan->events.items[i];

		if (event->unmeasured)
			add_note(plan, arena_format(&plan->events.arena, "%s is left out: %s",
						    event->name, event->unmeasured));
	}
	return plan->count ? 0 : fail_nothing_left(planner);
}

static int plan_default(const struct planner *planner)
{
	struct plan *plan = planner->plan;
	int err = add_events(planner, "cycles");

	if (err || plan->count)
		return err;
	add_note(plan, arena_format(&plan->events.arena, "cpu-clock stands in for cycles: %s",
				    plan->events.items[0].unmeasured));
	err = add_events(planner, "cpu-clock");
	return err || plan->count ? err : fail_nothing_left(planner);
}

static int plan_events(const struct planner *planner)
{
	const struct ktally_profile_options *options = planner->options;

	if (options->when)
		return plan_when(planner);
	if (options->events)
		return plan_named(planner, options->events);
	if (options->flags & KTALLY_PROFILE_WALL)
		return plan_named(planner, "cpu-clock");
	return options->branches ? plan_named(planner, "cycles") : plan_default(planner);
}

static void describe(struct plan *plan)
{
	size_t used = 0, size = sizeof(plan->description);

	for (size_t i = 0; i < plan->count && used < size; i++) {
		const struct sampled_event *sampled = &plan->sampled[i];
		const char *unit = event_is_clock(sampled->event) ? " ns" : "";

		used += (size_t)snprintf(
			plan->description + used, size - used, "%s%s %s %" PRIu64 "%s",
			i ? ", " : "", sampled->event->name, sampled->frequency ? "at" : "every",
			sampled->frequency ?: sampled->period, sampled->frequency ? " Hz" : unit);
	}
	if (used >= size)
		snprintf(plan->description, size, "%zu event%s", plan->count,
			 plan->count > 1 ? "s" : "");
}

int plan_make_on(struct plan *plan, const struct ktally_profile_options *options,
		 const struct plan_machine *machine, struct ktally_error *error)
{
	struct planner planner = {plan, options, machine, error};
	int err = check_options(options, error);

	plan->events.sampling = true;
	plan->user_only = options->flags & KTALLY_PROFILE_USER_ONLY;
	plan->kernel_only = options->flags & KTALLY_PROFILE_KERNEL_ONLY;
	if (!err && options->branches)
		err = plan_parse_branches(&planner);
	if (err)
		return err;
	if (options->flags & KTALLY_PROFILE_OFF_CPU) {
		snprintf(plan->description, sizeof(plan->description), "time off the CPU");
		return 0;
	}
	err = options->spe ? plan_spe(&planner) : plan_events(&planner);
	if (!err && !plan->description[0])
		describe(plan);
	return !err && plan->events.arena.failed ? fail_memory(error) : err;
}

static int try_in_kernel(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
			 int cpu)
{
	int group = leader ? perf_open_raising_limit(leader, -1, cpu, -1) : -1, fd;

	if (leader && group < 0)
		return group;
	fd = perf_open_raising_limit(attr, -1, cpu, group);
	if (fd >= 0)
		close(fd);
	if (group >= 0)
		close(group);
	return fd < 0 ? fd : 0;
}

int plan_make(struct plan *plan, const struct ktally_profile_options *options,
	      const struct cpu_list *cpus, const char *sysfs, struct ktally_error *error)
{
	struct plan_machine machine = {.cpus = cpus, .sysfs = sysfs, .try_open = try_in_kernel};
	int64_t most;

	if (!file_read_integer(&most, "/proc/sys/kernel/perf_event_max_sample_rate"))
		machine.max_frequency = (uint64_t)most;
	return plan_make_on(plan, options, &machine, error);
}

void plan_free(struct plan *plan)
{
	event_list_free(&plan->events);
	event_list_free(&plan->when.counted);
}
