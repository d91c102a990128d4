// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/self_events.h"

#include <sched.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "pmu/counters.h"
#include "pmu/self_registers.h"

static bool is_refusal(int err)
{
	return err == -EACCES || err == -EPERM;
}

/* The clocks run on in the kernel whatever is excluded. */
static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static void keep_to_user_mode(struct event *event, struct arena *arena)
{
	const struct perf_event_attr *first = &event->encodings[0].attr;

	if (perf_happens_in_kernel(first)) {
		event->unmeasured = "it happens in the kernel, which takes CAP_PERFMON or "
				    "kernel.perf_event_paranoid=1 to count";
		return;
	}
	if (!first->exclude_kernel && !is_clock(first))
		event->name = arena_format(arena, "%s%s", event->name,
					   text_ends_with(event->name, "/") ? "u" : ":u");
	for (size_t i = 0; i < event->encoding_count; i++)
		event->encodings[i].attr.exclude_kernel = event->encodings[i].attr.exclude_hv = 1;
}

static int try_event(struct event *event, struct ktally_error *error)
{
	for (size_t i = 0; !event->unmeasured && i < event->encoding_count; i++) {
		int err = perf_try_on_self(event->encodings[i].attr);

		if (err)
			return event_give_up(event, err, error);
	}
	return 0;
}

int self_events_choose(struct event_list *events, struct ktally_error *error)
{
	struct perf_event_attr probe = {.type = PERF_TYPE_SOFTWARE};
	bool user_only = is_refusal(perf_try_on_self(probe)), measured = false;

	probe.exclude_kernel = probe.exclude_hv = 1;
	if (user_only && is_refusal(perf_try_on_self(probe)))
		return fail(error, EPERM,
			    "cannot count this thread: perf events are forbidden; set \"sysctl "
			    "kernel.perf_event_paranoid=2\", and in a container allow "
			    "perf_event_open");
	for (struct event *event = events->items; event < events->items + events->count; event++) {
		int err;

		if (user_only && !event->unmeasured)
			keep_to_user_mode(event, &events->arena);
		err = events->arena.failed ? fail_memory(error) : try_event(event, error);
		if (err)
			return err;
		measured |= !event->unmeasured;
	}
	if (measured)
		return 0;
	return fail(
		error, EOPNOTSUPP,
		"cannot count \"%s\"%s: %s; \"ktally list events\" shows what can be counted here",
		events->items[0].name, events->count > 1 ? " or any other of the events" : "",
		events->items[0].unmeasured);
}

static bool holds_on_all(const struct event_encoding *encoding, const struct cpu_list *allowed)
{
	if (!encoding->cpus)
		return true;
	cpu_list_for_each(cpu, allowed)
		if (!cpu_list_has(encoding->cpus, cpu))
			return false;
	return true;
}

bool self_event_narrow(struct event *event, const struct cpu_list *allowed)
{
	for (size_t i = 0; i < event->encoding_count; i++) {
		if (!holds_on_all(&event->encodings[i], allowed))
			continue;
		event->encodings += i;
		event->encoding_count = 1;
		return true;
	}
	return false;
}

void self_event_ask_access(struct event *event)
{
	struct perf_event_attr attr = event->encodings[0].attr;

	attr.config1 |= SELF_ACCESS_CONFIG1;
	if (attr.config1 != event->encodings[0].attr.config1 && perf_try_on_self(attr) == 0)
		event->encodings[0].attr = attr;
}

void self_allowed_cpus(struct cpu_list *allowed)
{
	cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
	bool known = sched_getaffinity(0, sizeof(sets), sets) == 0;

	*allowed = (struct cpu_list){0};
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		cpu_list_set(allowed, cpu, !known || CPU_ISSET_S(cpu, sizeof(sets), sets));
}
