// SPDX-License-Identifier: BSD-2-Clause
/* Counting without BPF: perf events on the target's threads, which their children inherit. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "count/columns.h"
#include "count/count.h"
#include "meter/meter.h"
#include "pmu/counters.h"
#include "pmu/directory.h"
#include "pmu/perf.h"

#define END_POLL_MS 100

/* One event of one thread. On a hybrid CPU, those for each kind of core follow one another. */
struct plain_counter {
	int fd;
	size_t selector;
	size_t event;
	bool last_of_event;
	bool leads;
	struct perf_reading last;
};

struct plain_meter {
	struct ktally_meter meter;
	struct count_columns columns;
	struct plain_counter *counters;
	size_t counter_count;
	bool user_only; /* perf_event_paranoid keeps the kernel's share from us */
	bool enabled_once;
};

static struct perf_event_attr attr_for(const struct plain_meter *meter,
				       const struct event_encoding *encoding)
{
	struct perf_event_attr attr = encoding->attr;

	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.exclude_kernel |= meter->user_only;
	attr.exclude_hv |= meter->user_only;
	return attr;
}

static int find_privilege(struct plain_meter *meter, struct ktally_error *error)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE};

	meter->user_only = perf_try_on_self(attr) != 0;
	attr.exclude_kernel = attr.exclude_hv = 1;
	if (!meter->user_only || !perf_try_on_self(attr))
		return 0;
	return fail(
		error, EPERM,
		"cannot measure: %s. Plain perf events would do for your own processes, but need "
		"\"sysctl kernel.perf_event_paranoid=2\"",
		meter->meter.features.no_bpf.message);
}

static int try_event(struct plain_meter *meter, struct event *event, struct ktally_error *error)
{
	for (size_t i = 0; !event->unmeasured && i < event->encoding_count; i++) {
		int err;

		if (meter->user_only && perf_happens_in_kernel(&event->encodings[i].attr)) {
			event->unmeasured = "it happens in the kernel, which takes CAP_PERFMON or "
					    "kernel.perf_event_paranoid=1 to count";
			return 0;
		}
		err = perf_try_on_self(attr_for(meter, &event->encodings[i]));
		if (err)
			return event_give_up(event, err, error);
	}
	return 0;
}

/* The leader that this thread has for the event's group on that kind of core, or -1. */
static int leader_fd(const struct plain_meter *meter, size_t thread_start, size_t event,
		     size_t kind)
{
	const struct event *events = meter->columns.events.items;

	for (size_t i = thread_start; i < meter->counter_count; i++) {
		const struct plain_counter *counter = &meter->counters[i];

		if (counter->leads && counter->event != event &&
		    events[counter->event].leader == events[event].leader &&
		    events[counter->event].encoding_count == events[event].encoding_count &&
		    !kind--)
			return counter->fd;
	}
	return -1;
}

static int open_failed(const struct plain_meter *meter, int tid, int err,
		       struct ktally_error *error)
{
	if (err == -EACCES || err == -EPERM)
		return fail(error, EPERM, "cannot measure task %d, which is not yours: %s", tid,
			    meter->meter.features.no_bpf.message);
	return fail(error, -err, "cannot open events for task %d: %s%s", tid, strerror(-err),
		    err == -EMFILE ? "; raise \"ulimit -n\"" : "");
}

static int open_event(struct plain_meter *meter, struct plain_counter wanted, int tid,
		      size_t thread_start, struct ktally_error *error)
{
	const struct event *event = &meter->columns.events.items[wanted.event];
	enum ktally_selector_kind kind = meter->meter.target.selectors.items[wanted.selector].kind;

	for (size_t i = 0; !event->unmeasured && i < event->encoding_count; i++) {
		struct perf_event_attr attr = attr_for(meter, &event->encodings[i]);
		int group = leader_fd(meter, thread_start, wanted.event, i);
		struct plain_counter *counter = array_push(meter->counters, meter->counter_count);

		if (!counter)
			return fail_memory(error);
		wanted.leads = group < 0;
		/* Some PMUs check a group's size without its leader, if that is just disabled. */
		attr.disabled = attr.enable_on_exec = wanted.leads && kind == KTALLY_SELECT_COMMAND;
		attr.inherit = kind != KTALLY_SELECT_THREAD;
		wanted.fd = perf_open_raising_limit(&attr, tid, -1, group);
		wanted.last_of_event = i + 1 == event->encoding_count;
		*counter = wanted;
		if (group >= 0 && (wanted.fd == -EINVAL || wanted.fd == -ENOSPC))
			return event_group_refused(&meter->columns.events, wanted.event, error);
		if (wanted.fd < 0 && wanted.fd != -ESRCH)
			return open_failed(meter, tid, wanted.fd, error);
	}
	return 0;
}

static int open_thread(struct plain_meter *meter, size_t selector, int tid,
		       struct ktally_error *error)
{
	const struct selectors *selectors = &meter->meter.target.selectors;
	size_t thread_start = meter->counter_count;
	int err = 0;

	for (size_t i = 0; i < selectors->count; i++)
		if (i != selector && selectors->items[i].id == tid &&
		    selectors->items[i].kind == KTALLY_SELECT_THREAD)
			return fail(error, EINVAL,
				    "without BPF, thread %d cannot be counted beside its process; "
				    "drop one of them",
				    tid);
	for (size_t i = 0; !err && i < meter->columns.events.count; i++)
		err = open_event(meter, (struct plain_counter){.selector = selector, .event = i},
				 tid, thread_start, error);
	return err;
}

/* A process whose first thread has ended looks like a zombie while its others run. */
static bool has_ended(const struct selector *selector)
{
	char path[64], *status;
	bool ended;

	snprintf(path, sizeof(path), "/proc/%d/status", selector->id);
	if (file_read(path, 1 << 20, &status, NULL))
		return true;
	ended = strstr(status, "\nState:\tZ") &&
		(selector->kind == KTALLY_SELECT_THREAD || strstr(status, "\nThreads:\t1\n"));
	free(status);
	return ended;
}

static int open_selector(struct plain_meter *meter, size_t index, struct ktally_error *error)
{
	const struct selector *selector = &meter->meter.target.selectors.items[index];
	struct directory threads;
	int err = 0;

	if (has_ended(selector))
		return selector_missing(selector, error);
	if (selector->kind == KTALLY_SELECT_THREAD)
		return open_thread(meter, index, selector->id, error);
	if (directory_list(&threads, AT_FDCWD, "/proc/%d/task", selector->id))
		return selector_missing(selector, error);
	for (int i = 0; !err && i < threads.count; i++)
		err = open_thread(meter, index, (int)strtol(threads.entries[i]->d_name, NULL, 10),
				  error);
	directory_free(&threads);
	return err;
}

static void switch_counters(struct plain_meter *meter, unsigned long request)
{
	for (size_t i = 0; i < meter->counter_count; i++) {
		const struct plain_counter *counter = &meter->counters[i];
		const struct selector *selector =
			&meter->meter.target.selectors.items[counter->selector];

		/* The first time, a command's exec does it. */
		if (counter->leads &&
		    (meter->enabled_once || selector->kind != KTALLY_SELECT_COMMAND))
			ioctl(counter->fd, request, 0);
	}
}

static int enable(struct ktally_meter *base, struct ktally_error *error)
{
	struct plain_meter *meter = (struct plain_meter *)base;

	(void)error;
	switch_counters(meter, PERF_EVENT_IOC_ENABLE);
	meter->enabled_once = true;
	return 0;
}

static int disable(struct ktally_meter *base, struct ktally_error *error)
{
	(void)error;
	switch_counters((struct plain_meter *)base, PERF_EVENT_IOC_DISABLE);
	return 0;
}

static int poll_for_end(struct ktally_meter *base, struct ktally_error *error)
{
	(void)error;
	base->target_ended = target_is_tasks(&base->target);
	for (size_t i = 0; base->target_ended && i < base->target.selectors.count; i++)
		base->target_ended = has_ended(&base->target.selectors.items[i]);
	return END_POLL_MS;
}

/* Each kind of core runs for its own part of the time for which all are enabled. */
static void advance(struct plain_meter *meter, struct plain_counter *counter,
		    struct perf_reading *sum)
{
	struct perf_reading now;

	if (counter->fd < 0)
		return;
	/* A pinned event that found no counter reads as an empty file: it was on, but never ran. */
	if (read(counter->fd, &now, sizeof(now)) != sizeof(now)) {
		meter->meter.lost.counts[LOST_COUNTER_READS]++;
		sum->enabled = sum->enabled ?: 1;
		return;
	}
	sum->count += now.count - counter->last.count;
	sum->running += now.running - counter->last.running;
	sum->enabled = now.enabled - counter->last.enabled;
	counter->last = now;
}

static int add_reading(struct plain_meter *meter, const struct plain_counter *counter,
		       struct perf_reading sum)
{
	const struct event_list *events = &meter->columns.events;
	const struct event *event = &events->items[counter->event];
	struct owner owner = {.kind = OWNER_TASK,
			      .cpu = ANY_CPU,
			      .process_selector = (__u16)(counter->selector + 1)};
	struct tally tallies[MAX_TALLIES];
	struct tally_times times = {0};

	/* An event of one kind of core is not multiplexed just because a task ran on the other. */
	if (event_can_multiplex(events, counter->event) &&
	    (event->encoding_count > 1 || !event->encodings[0].cpus))
		times = (struct tally_times){.enabled = sum.enabled, .running = sum.running};
	memset(tallies, 0, meter->meter.ledger.type.size);
	tally_add(&tallies[counter->event], sum.count, times);
	return ledger_add(&meter->meter.ledger, &owner, 0, 0, tallies);
}

static int gather(struct ktally_meter *base, struct ktally_error *error)
{
	struct plain_meter *meter = (struct plain_meter *)base;
	struct perf_reading sum = {0};

	for (size_t i = 0; i < meter->counter_count; i++) {
		advance(meter, &meter->counters[i], &sum);
		if (!meter->counters[i].last_of_event)
			continue;
		if (add_reading(meter, &meter->counters[i], sum))
			return fail_memory(error);
		sum = (struct perf_reading){0};
	}
	base->lost.counts[LOST_ROWS] = base->ledger.folded;
	ledger_each(&base->ledger, columns_settle);
	return 0;
}

static void describe(struct ktally_meter *base, struct ktally_report *report)
{
	struct plain_meter *meter = (struct plain_meter *)base;

	columns_describe(&meter->columns, report);
	report_add_note(report, arena_format(&report->arena, "counted with plain perf events: %s",
					     base->features.no_bpf.message));
	if (meter->user_only)
		report_add_note(report, "but for the clocks, events count user mode only; "
					"kernel.perf_event_paranoid=1 would add the kernel");
}

static void release(struct ktally_meter *base)
{
	struct plain_meter *meter = (struct plain_meter *)base;

	for (size_t i = 0; i < meter->counter_count; i++)
		if (meter->counters[i].fd >= 0)
			close(meter->counters[i].fd);
	free(meter->counters);
	event_list_free(&meter->columns.events);
}

static const struct meter_type plain_type = {
	.kind = "count",
	.enable = enable,
	.disable = disable,
	.poll = poll_for_end,
	.gather = gather,
	.describe = describe,
	.release = release,
};

static void describe_nothing(struct ktally_meter *base, struct ktally_report *report)
{
	(void)base;
	(void)report;
}

static void show_total(struct ktally_meter *base, struct ktally_report *report,
		       enum ktally_span span)
{
	(void)base;
	(void)span;
	report_add_row(report, KTALLY_ROW_TOTAL);
}

/* With no counters, the rows are those that the metric set's devices add. */
static const struct meter_type devices_only_type = {
	.kind = "count",
	.enable = enable,
	.disable = disable,
	.poll = poll_for_end,
	.gather = gather,
	.describe = describe_nothing,
	.show = show_total,
	.release = release,
};

static int start_devices_only(struct ktally_meter *base)
{
	base->type = &devices_only_type;
	base->devices_only = true;
	snprintf(base->description, sizeof(base->description), "%s",
		 ktally_describe(base->metrics.devices));
	return 0;
}

static int check_request(const struct ktally_meter *meter, struct ktally_error *error)
{
	const struct target *target = &meter->target;
	const struct ktally_error *why = &meter->features.no_bpf;

	if (!target_is_tasks(target))
		return fail(error, why->code, "cannot measure %s without BPF: %s",
			    target->selectors.whole_machine ? "the whole machine" : "cgroups",
			    why->message);
	if (!target->all_cpus || target->keys.column_count > target->keys.by[KEY_TARGET])
		return fail(error, why->code, "%s takes BPF: %s",
			    target->all_cpus ? "any --by but target" : "-C", why->message);
	return 0;
}

/* Counters open enabled, and what they count before the meter is must not show. */
static void stop_and_zero(struct plain_meter *meter)
{
	switch_counters(meter, PERF_EVENT_IOC_DISABLE);
	for (size_t i = 0; i < meter->counter_count; i++) {
		struct plain_counter *counter = &meter->counters[i];
		struct perf_reading now;

		if (read(counter->fd, &now, sizeof(now)) == sizeof(now))
			counter->last = now;
	}
}

static int start(struct plain_meter *meter, struct ktally_error *error)
{
	struct ktally_meter *base = &meter->meter;
	struct count_columns *columns = &meter->columns;
	int err;

	if (columns_are_of_devices(columns, &base->metrics))
		return start_devices_only(base);
	err = check_request(base, error) ?: find_privilege(meter, error);
	columns->wait_unmeasured = columns->throttled_unmeasured =
		"waits cannot be timed without BPF";
	for (size_t i = 0; !err && i < columns->events.count; i++)
		err = try_event(meter, &columns->events.items[i], error);
	err = err ?: columns_check(columns, &base->metrics, error);
	for (size_t i = 0; !err && i < base->target.selectors.count; i++)
		err = open_selector(meter, i, error);
	stop_and_zero(meter);
	if (!err && ledger_init(&base->ledger, &base->target, columns_sums_type(columns)))
		err = fail_memory(error);
	snprintf(base->description, sizeof(base->description),
		 "%zu event%s with plain perf events, without BPF",
		 columns_measured_events(columns),
		 columns_measured_events(columns) == 1 ? "" : "s");
	return err;
}

int count_open_plain(const struct count_request *request, struct ktally_meter **out,
		     struct ktally_error *error)
{
	int err = meter_create(out, sizeof(struct plain_meter), &plain_type, error);
	struct plain_meter *meter = (struct plain_meter *)*out;

	if (err)
		return err;
	meter->meter.features = request->features;
	return columns_init(&meter->columns, *out, request, error)
		       ?: target_init(&meter->meter.target, &request->options, request->usual_by, error)
		       ?: start(meter, error);
}
