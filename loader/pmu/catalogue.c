// SPDX-License-Identifier: BSD-2-Clause
/* Every event name that this machine knows. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "pmu/directory.h"
#include "pmu/events.h"
#include "pmu/perf.h"
#include "pmu/sysfs_pmu.h"
#include "pmu/tracefs.h"
#include "pmu/vendor.h"

struct walk {
	const char *sysfs;
	struct pmu_set pmus;
	int (*visit)(void *context, const struct event_description *event);
	void *context;
	int stopped; /* what `visit` last returned */
};

static int emit(struct walk *walk, struct event_description event)
{
	walk->stopped = walk->visit(walk->context, &event);
	return walk->stopped;
}

/* On this thread and in user mode, which needs the least privilege. */
static int try_opening(struct event_code code)
{
	struct perf_event_attr attr = {.type = code.type,
				       .config = code.config[0],
				       .disabled = 1,
				       .exclude_kernel = 1,
				       .exclude_hv = 1};
	int fd = perf_open(&attr, 0, -1, -1);

	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

static const char *why_unavailable(const struct walk *walk, struct event_code code)
{
	const struct event event = {.hardware = code.type != PERF_TYPE_SOFTWARE};
	int err = -ENOENT;

	if (event.hardware && !walk->pmus.core_count)
		return NO_HARDWARE_COUNTERS;
	if (!event.hardware || walk->pmus.core_count == 1)
		err = try_opening(code);
	else
		for (size_t i = 0; i < walk->pmus.count && err; i++)
			if (walk->pmus.items[i].core)
				err = try_opening(pmu_specialise(&walk->pmus.items[i], code));
	return perf_unsupported_reason(&event, err, walk->sysfs);
}

static void walk_generic(struct walk *walk)
{
	static const char *const kinds[] = {[PERF_TYPE_HARDWARE] = "hardware",
					    [PERF_TYPE_SOFTWARE] = "software",
					    [PERF_TYPE_HW_CACHE] = "cache"};
	struct generic_event event;

	for (size_t cursor = 0; !walk->stopped && generic_next(&cursor, &event);)
		emit(walk, (struct event_description){event.name, kinds[event.code.type],
						      event.description,
						      why_unavailable(walk, event.code)});
}

static void walk_aliases(struct walk *walk, const struct pmu *pmu)
{
	char name[MAX_EVENT_LENGTH], definition[MAX_EVENT_LENGTH];
	struct directory files;

	directory_list(&files, AT_FDCWD, "%s/events", pmu->path);
	for (int i = 0; i < files.count && !walk->stopped; i++) {
		const char *alias = files.entries[i]->d_name;

		if (!pmu_is_alias_file(alias) || file_read_line(definition, sizeof(definition),
								"%s/events/%s", pmu->path, alias))
			continue;
		snprintf(name, sizeof(name), "%s/%s/", pmu->name, alias);
		emit(walk, (struct event_description){name, "pmu", definition,
						      pmu->socket_wide ? SOCKET_WIDE : NULL});
	}
	directory_free(&files);
}

static int visit_vendor(void *context, const char *name, const char *description, bool socket_wide)
{
	struct walk *walk = context;
	struct event_description event = {name, "vendor", description, NULL};

	if (socket_wide)
		event.unavailable = SOCKET_WIDE;
	else if (!walk->pmus.core_count)
		event.unavailable = NO_HARDWARE_COUNTERS;
	else if (walk->pmus.core_count > 1)
		event.unavailable = AMBIGUOUS_ON_HYBRID;
	return emit(walk, event);
}

static int visit_tracepoint(void *walk, const char *subsystem, const char *tracepoint, uint64_t id)
{
	char name[MAX_EVENT_LENGTH];

	(void)id;
	snprintf(name, sizeof(name), "%s:%s", subsystem, tracepoint);
	return emit(walk, (struct event_description){name, "tracepoint", "", NULL});
}

/* Without access, one entry stands for them all and says why. */
static void walk_tracepoints(struct walk *walk)
{
	int tracefs = tracefs_open(walk->sysfs), err = tracefs;

	if (tracefs >= 0) {
		err = tracefs_walk(tracefs, "*", "*", visit_tracepoint, walk);
		close(tracefs);
	}
	if (err && !walk->stopped)
		emit(walk, (struct event_description){"*:*", "tracepoint", "kernel tracepoints",
						      tracefs_failure_reason(err)});
}

int event_catalogue_walk(const char *sysfs,
			 int (*visit)(void *context, const struct event_description *event),
			 void *context)
{
	struct walk walk = {.sysfs = sysfs, .visit = visit, .context = context};

	walk.stopped = pmu_set_load(&walk.pmus, sysfs);
	walk_generic(&walk);
	for (size_t i = 0; i < walk.pmus.count; i++)
		walk_aliases(&walk, &walk.pmus.items[i]);
	if (!walk.stopped)
		vendor_walk(visit_vendor, &walk);
	if (!walk.stopped)
		walk_tracepoints(&walk);
	pmu_set_free(&walk.pmus);
	return walk.stopped;
}
