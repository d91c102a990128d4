// SPDX-License-Identifier: BSD-2-Clause
#include "devices/perf_source.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dict.h"
#include "base/error.h"
#include "devices/bank.h"

/* How far perf's clock may lag behind ours before an event is taken to have stopped. */
#define CLOCK_SLACK 0.95
#define CLOCK_SLACK_NS (10 * MILLISECOND_NS)

/* What read() gives for a group. */
struct group_reading {
	uint64_t size;
	uint64_t enabled;
	uint64_t running;
	uint64_t counts[MAX_TERM_EVENTS];
};

/* It has no padding, since it is compared as bytes. */
struct group_key {
	uint64_t configs[MAX_TERM_EVENTS][3];
	uint32_t types[MAX_TERM_EVENTS];
	uint32_t size;
	int64_t cpu;
};

struct group {
	struct group_key key;
	int fds[MAX_TERM_EVENTS];
	size_t open_count;
	int refusal; /* a negative errno from the first attempt, which is final */
	struct group_reading last;
	int64_t last_ns;
	struct group_reading change; /* at the latest sample */
	bool stopped;		     /* for some or all of that sample */
};

struct feed {
	struct cell *cell;
	size_t group;
	double numerator[MAX_TERM_EVENTS];
	double denominator[MAX_TERM_EVENTS];
};

struct perf_source {
	struct board *board;
	struct dict indexes; /* from a group's key to its place in `groups` */
	struct group *groups;
	size_t group_count;
	struct feed *feeds;
	size_t feed_count;
};

static void close_group(struct group *group)
{
	while (group->open_count)
		close(group->fds[--group->open_count]);
}

/* No exclude_* bit is set, since uncore PMUs refuse them all. */
static int open_group(const struct board *board, struct group *group)
{
	const struct group_key *key = &group->key;

	for (size_t i = 0; i < key->size; i++) {
		struct perf_event_attr attr = {
			.size = sizeof(attr),
			.type = key->types[i],
			.config = key->configs[i][0],
			.config1 = key->configs[i][1],
			.config2 = key->configs[i][2],
			.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				       PERF_FORMAT_TOTAL_TIME_RUNNING,
		};
		int fd = board->open_event(board->open_context, &attr, (int)key->cpu,
					   i ? group->fds[0] : -1);

		if (fd < 0) {
			close_group(group);
			return fd;
		}
		group->fds[group->open_count++] = fd;
	}
	return 0;
}

static const char *refusal_reason(int err)
{
	switch (-err) {
	case EACCES:
	case EPERM:
		return "permission denied; run as root or with CAP_PERFMON, or set "
		       "kernel.perf_event_paranoid to 0";
	case EMFILE:
	case ENFILE:
		return "too many open files; raise \"ulimit -n\", or measure less at once";
	case ENODEV:
		return "the CPU is offline, or the device is gone";
	case EBUSY:
	case ENOSPC:
		return "no counter is free; end other programs that use this PMU";
	case ENOENT:
	case EINVAL:
	case EOPNOTSUPP:
		return "the kernel does not accept the event or its filters";
	default:
		return strerror(-err);
	}
}

static bool encode(const struct perf_term *term, struct group_key *key)
{
	*key = (struct group_key){.cpu = term->cpu};
	for (; key->size < MAX_TERM_EVENTS && term->events[key->size]; key->size++) {
		struct ktally_error error;
		struct pmu_terms terms;

		if (pmu_parse_terms(term->pmu, term->events[key->size], &terms, &error)) {
			cell_fail(term->cell, "%s: %s", term->cell->source, error.message);
			return false;
		}
		key->types[key->size] = terms.code.type;
		memcpy(key->configs[key->size], terms.code.config, sizeof(terms.code.config));
	}
	return true;
}

static struct group *obtain_group(struct perf_source *source, const struct group_key *key)
{
	bool added;
	size_t *index = dict_obtain(&source->indexes, key, sizeof(*key), &added);
	struct group *group;

	if (!index || !added)
		return index ? &source->groups[*index] : NULL;
	*index = source->group_count;
	group = array_push(source->groups, source->group_count);
	if (!group)
		return NULL;
	group->key = *key;
	group->refusal = source->board->listing ? 0 : open_group(source->board, group);
	return group;
}

int perf_source_add(struct perf_source **source, struct board *board, const struct perf_term *term)
{
	struct group_key key;
	struct group *group;
	struct feed *feed;

	if (!*source) {
		*source = calloc(1, sizeof(struct perf_source));
		if (!*source)
			return -ENOMEM;
		(*source)->board = board;
		(*source)->indexes.value_size = sizeof(size_t);
	}
	if (!encode(term, &key))
		return 0;
	group = obtain_group(*source, &key);
	if (group && group->refusal) {
		cell_fail(term->cell, "cannot open %s on CPU %d: %s", term->cell->source, term->cpu,
			  refusal_reason(group->refusal));
		return 0;
	}
	feed = group ? array_push((*source)->feeds, (*source)->feed_count) : NULL;
	if (!feed)
		return -ENOMEM;
	*feed = (struct feed){.cell = term->cell, .group = (size_t)(group - (*source)->groups)};
	memcpy(feed->numerator, term->numerator, sizeof(feed->numerator));
	memcpy(feed->denominator, term->denominator, sizeof(feed->denominator));
	return 0;
}

/* A group whose CPU went offline falls apart, and its leader then answers alone. */
static bool read_group(const struct group *group, struct group_reading *reading)
{
	size_t size = offsetof(struct group_reading, counts) + group->key.size * sizeof(uint64_t);

	*reading = (struct group_reading){0};
	return group->open_count && read(group->fds[0], reading, size) == (ssize_t)size &&
	       reading->size == group->key.size;
}

static void take_baseline(const struct board *board, struct group *group)
{
	if (!group->open_count && open_group(board, group))
		return;
	if (!read_group(group, &group->last))
		close_group(group);
	group->last_ns = clock_ns(CLOCK_MONOTONIC);
}

static void sample_group(const struct board *board, struct group *group)
{
	double due_ns = (double)(clock_ns(CLOCK_MONOTONIC) - group->last_ns - CLOCK_SLACK_NS);
	struct group_reading now, *change = &group->change;

	*change = (struct group_reading){0};
	if (read_group(group, &now)) {
		change->enabled = now.enabled - group->last.enabled;
		change->running = now.running - group->last.running;
		for (size_t i = 0; i < MAX_TERM_EVENTS; i++)
			change->counts[i] = now.counts[i] - group->last.counts[i];
	}
	group->stopped = !change->enabled || (double)change->enabled < due_ns * CLOCK_SLACK;
	if (group->stopped) {
		/* The kernel does not revive an event when its CPU comes back. */
		close_group(group);
		take_baseline(board, group);
	} else if (change->running) {
		/* Time without a turn is left for the next sample to stand for. */
		group->last = now;
		group->last_ns = clock_ns(CLOCK_MONOTONIC);
	}
}

static double weigh(const double *weights, const struct group_reading *change)
{
	double sum = 0;

	for (size_t i = 0; i < MAX_TERM_EVENTS; i++)
		sum += weights[i] * (double)change->counts[i];
	return sum;
}

static void deliver(const struct feed *feed, const struct group *group)
{
	const struct group_reading *change = &group->change;
	struct cell *cell = feed->cell;

	if (change->running) {
		double coverage = change->running < change->enabled
					  ? (double)change->running / (double)change->enabled
					  : 1;

		if (cell->shelf->quantity->kind == KIND_RATIO)
			cell_add_ratio(cell, weigh(feed->numerator, change),
				       weigh(feed->denominator, change), coverage);
		else
			cell_add_amount(cell, weigh(feed->numerator, change),
					(double)change->running / SECOND_NS, coverage);
	}
	if (group->stopped)
		cell_fail(cell, "%s stopped counting on CPU %d, as happens when a CPU goes offline",
			  cell->source, (int)group->key.cpu);
	else if (!change->running)
		cell_fail(cell, "%s had no turn on a counter; measure less at once, or for longer",
			  cell->source);
}

void perf_source_start(void *state)
{
	struct perf_source *source = state;

	for (size_t i = 0; i < source->group_count; i++)
		if (!source->groups[i].refusal)
			take_baseline(source->board, &source->groups[i]);
}

int perf_source_sample(void *state)
{
	struct perf_source *source = state;

	for (size_t i = 0; i < source->group_count; i++)
		if (!source->groups[i].refusal)
			sample_group(source->board, &source->groups[i]);
	for (size_t i = 0; i < source->feed_count; i++)
		deliver(&source->feeds[i], &source->groups[source->feeds[i].group]);
	return -1;
}

/* The events count on, and the next start leaves that out. */
void perf_source_stop(void *state)
{
	(void)state;
}

void perf_source_close(void *state)
{
	struct perf_source *source = state;

	if (!source)
		return;
	for (size_t i = 0; i < source->group_count; i++)
		close_group(&source->groups[i]);
	dict_clear(&source->indexes);
	free(source->groups);
	free(source->feeds);
	free(source);
}

void pmu_counting_cpus(const struct board *board, const struct pmu *pmu, struct cpu_list *cpus)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", pmu->path, pmu->socket_wide ? "cpumask" : "cpus");
	if (cpu_list_read(cpus, path) == 0)
		return;
	/* On every CPU, a socket's count would be added many times over. */
	*cpus = pmu->socket_wide ? (struct cpu_list){0} : board->topology.online;
}
