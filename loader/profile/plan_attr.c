// SPDX-License-Identifier: BSD-2-Clause
/* The perf attributes of a plan's events, and whether the machine takes them. */
#include <string.h>

#include "base/error.h"
#include "pmu/perf.h"
#include "profile/plan_parts.h"

#define MOST_PRECISE 3

bool event_is_clock(const struct event *event)
{
	return strcmp(event->unit, "ns") == 0;
}

void plan_limit_privilege(const struct plan *plan, struct perf_event_attr *attr)
{
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv)
		return;
	attr->exclude_user = plan->kernel_only;
	attr->exclude_kernel = plan->user_only;
	attr->exclude_hv = plan->user_only || plan->kernel_only;
}

/*
 * BPF takes the sample, so the kernel is asked to gather only what BPF cannot. It is told the
 * period anyway, and with PERF_SAMPLE_PERIOD a software event would ignore its period and fire
 * every time.
 */
bool sampled_attr(const struct plan *plan, const struct sampled_event *sampled, int cpu,
		  struct perf_event_attr *attr)
{
	const struct event *event = sampled->event;
	const struct event_encoding *encoding =
		cpu < 0 ? event->encodings : event_encoding_on(event, cpu);

	if (!encoding)
		return false;
	*attr = encoding->attr;
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->freq = sampled->frequency != 0;
	attr->sample_period = sampled->frequency ?: sampled->period;
	/* Only the clocks honour it, and Arm's PMU refuses it. */
	attr->exclude_idle = event_is_clock(event);
	/* bpf_get_stack() needs it there. It also keeps PEBS from batching samples past BPF. */
	if (attr->precise_ip)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (plan->branch_filter)
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = plan->branch_filter;
	return true;
}

bool plan_attr(const struct plan *plan, size_t index, int cpu, struct perf_event_attr *attr)
{
	return sampled_attr(plan, &plan->sampled[index], cpu, attr);
}

bool plan_base_attr(const struct plan *plan, int cpu, struct perf_event_attr *attr)
{
	return plan->when.in_hardware && sampled_attr(plan, &plan->when.base, cpu, attr);
}

/* Takes away one demand after another, to find the one that the machine does not meet. */
static const char *diagnose(const struct plan_machine *machine, struct perf_event_attr attr,
			    int cpu)
{
	if (attr.branch_sample_type) {
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
		if (!machine->try_open(&attr, NULL, cpu))
			return "this CPU records branches, but not with these filters; try any";
		attr.branch_sample_type = attr.sample_type = 0;
		if (!machine->try_open(&attr, NULL, cpu))
			return attr.type == PERF_TYPE_SOFTWARE
				       ? "only hardware events come with branch records"
				       : "this machine exposes no branch records (LBR, BRS or "
					 "BRBE)";
	}
	if (attr.precise_ip) {
		attr.precise_ip = 0;
		if (!machine->try_open(&attr, NULL, cpu))
			return "this CPU cannot sample it so precisely; use :P for the best it can";
	}
	attr.sample_period = attr.freq = 0;
	return machine->try_open(&attr, NULL, cpu)
		       ? NULL
		       : "it can be counted, but not sampled, or not at this rate";
}

static int give_up(const struct planner *planner, struct event *event,
		   const struct perf_event_attr *attr, int cpu, int err)
{
	const char *reason = perf_unsupported_reason(event, err, planner->machine->sysfs);

	if (err == -EACCES || err == -EPERM)
		return fail(planner->error, EPERM, "cannot sample %s: not permitted; run as root",
			    event->name);
	if (!reason)
		return fail(planner->error, -err, "cannot sample %s: %s", event->name,
			    strerror(-err));
	event->unmeasured = diagnose(planner->machine, *attr, cpu) ?: reason;
	return 0;
}

static int try_encoding(const struct planner *planner, struct event *event,
			struct event_encoding *encoding, const struct sampled_event *sampled,
			int cpu)
{
	if (event->most_precise && event->hardware)
		encoding->attr.precise_ip = MOST_PRECISE;
	for (;; encoding->attr.precise_ip--) {
		struct perf_event_attr attr;
		int err;

		sampled_attr(planner->plan, sampled, cpu, &attr);
		err = planner->machine->try_open(&attr, NULL, cpu);
		if (!err)
			return 0;
		if (!event->most_precise || !attr.precise_ip)
			return give_up(planner, event, &attr, cpu, err);
	}
}

static int first_cpu(const struct cpu_list *cpus, const struct event_encoding *encoding)
{
	cpu_list_for_each(cpu, cpus)
		if (!encoding->cpus || cpu_list_has(encoding->cpus, cpu))
			return cpu;
	return -1;
}

/* Every kind of core must take the event, or the profile would silently cover only some of them. */
int plan_try(const struct planner *planner, struct event *event,
	     const struct sampled_event *sampled)
{
	bool exists = false;
	int err = 0;

	for (size_t i = 0; i < event->encoding_count && !event->unmeasured && !err; i++) {
		struct event_encoding *encoding = &event->encodings[i];
		int cpu = first_cpu(planner->machine->cpus, encoding);

		exists |= cpu >= 0;
		if (encoding->attr.exclude_kernel && perf_happens_in_kernel(&encoding->attr))
			event->unmeasured = "it happens in the kernel, which is excluded";
		else if (sampled->tracepoint && planner->plan->branch_filter)
			event->unmeasured = "only hardware events come with branch records";
		else if (cpu >= 0 && !sampled->tracepoint) /* a tracepoint is slow to close */
			err = try_encoding(planner, event, encoding, sampled, cpu);
	}
	if (!exists && !event->unmeasured)
		event->unmeasured = "none of the measured CPUs has this event";
	return err;
}
