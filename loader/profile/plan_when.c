// SPDX-License-Identifier: BSD-2-Clause
/* --when: samples of only those stretches in which a ratio of two events passes a threshold. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "pmu/perf.h"
#include "pmu/sysfs_pmu.h"
#include "profile/plan_parts.h"

#define MOST_CPI 10000
#define MOST_DIGITS 15

struct mode {
	const char *name;
	const char *whole, *part;
	uint64_t period; /* of the whole: about a millisecond of busy code */
	bool arm_only;
};

static const struct mode MODES[] = {
	{"cpi", "instructions", "cycles", 2000000, false},
	{"cache-misses", "cache-references", "cache-misses", 100000, false},
	{"llc-misses", "LLC-loads", "LLC-load-misses", 10000, false},
	{"l2d-misses", "l2d_cache", "l2d_cache_refill", 100000, true},
	{"l1d-misses", "L1-dcache-loads", "L1-dcache-load-misses", 1000000, false},
	{"l1i-misses", "L1-icache-loads", "L1-icache-load-misses", 1000000, false},
	{"dtlb-misses", "dTLB-loads", "dTLB-load-misses", 1000000, false},
	{"itlb-misses", "iTLB-loads", "iTLB-load-misses", 100000, false},
	{"branch-misses", "branch-loads", "branch-load-misses", 500000, false},
};

/* "2", "0.05" or "5%". strtod() would follow the caller's locale. */
static bool parse_ratio(const char *text, double *ratio)
{
	double number = 0, scale = 1;
	bool fraction = false;
	int digits = 0;

	for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
		if (*text == '.') {
			fraction = true;
			continue;
		}
		number = number * 10 + (*text - '0');
		scale *= fraction ? 10 : 1;
		digits++;
	}
	*ratio = number / (*text == '%' ? scale * 100 : scale);
	return digits && digits <= MOST_DIGITS && !text[*text == '%'];
}

static int find_mode(const char *name, const struct mode **mode, struct ktally_error *error)
{
	struct nearest nearest = {.typed = name};

	for (*mode = MODES; *mode < MODES + ARRAY_SIZE(MODES); ++*mode) {
		if (plan_same_word(name, (*mode)->name))
			return 0;
		nearest_offer(&nearest, (*mode)->name);
	}
	return fail(error, EINVAL,
		    "--when cannot test \"%s\"%s; use cpi, cache-misses, llc-misses, l2d-misses, "
		    "l1d-misses, l1i-misses, dtlb-misses, itlb-misses or branch-misses",
		    name, nearest_hint(&nearest));
}

static int parse_test(const struct planner *planner, const struct mode **mode)
{
	struct threshold *when = &planner->plan->when;
	const char *typed = planner->options->when;
	char text[64] = "", *sign;
	size_t length = 0;

	for (; *typed && length < sizeof(text) - 1; typed++)
		if (!isspace((unsigned char)*typed))
			text[length++] = *typed;
	sign = strpbrk(text, "<>");
	if (*typed || !sign || !parse_ratio(sign + 1, &when->ratio))
		return fail(planner->error, EINVAL,
			    "cannot read --when \"%.100s\"; write it like 'cpi>2' or "
			    "'l1d-misses<5%%', in quotes to keep the shell from redirecting",
			    planner->options->when);
	when->below = *sign == '<';
	*sign = '\0';
	if (find_mode(text, mode, planner->error))
		return -EINVAL;
	if (*mode == MODES && (when->ratio <= 0 || when->ratio > MOST_CPI))
		return fail(planner->error, EINVAL, "cpi takes a threshold above 0, up to %d",
			    MOST_CPI);
	if (*mode != MODES && (when->ratio <= 0 || when->ratio > 1))
		return fail(planner->error, EINVAL,
			    "%s takes a share of %s above 0, up to 1; write it like 0.05 or 5%%",
			    (*mode)->name, (*mode)->whole);
	return 0;
}

static int refuse(const struct planner *planner, const struct mode *mode, const char *event,
		  const char *reason)
{
	return fail(planner->error, EOPNOTSUPP,
		    "--when %s needs the event %s: %s; leave --when out", mode->name, event,
		    reason);
}

/* Also finds the bits that turn HiSilicon's mode on, which stay 0 without it. */
static int inspect_pmus(const struct planner *planner, const struct mode *mode,
			struct event_code *hardware_mode)
{
	struct pmu_set pmus;
	bool known = !mode->arm_only;
	int err = pmu_set_load(&pmus, planner->machine->sysfs) ? fail_memory(planner->error) : 0;

	for (size_t i = 0; i < pmus.count; i++) {
		const struct pmu *pmu = &pmus.items[i];
		struct ktally_error absent;
		struct pmu_terms terms;

		if (!pmu->core)
			continue;
		known |= pmu_has_alias(pmu, mode->whole) && pmu_has_alias(pmu, mode->part);
		if (pmus.core_count == 1 && !pmu_parse_terms(pmu, "hw_metric=1", &terms, &absent))
			*hardware_mode = terms.code;
	}
	if (!err && !known)
		err = refuse(planner, mode, mode->part,
			     pmus.core_count ? "only Arm CPUs have it, and not all of them"
					     : NO_HARDWARE_COUNTERS);
	pmu_set_free(&pmus);
	return err;
}

static int parse_pair(const struct planner *planner, const struct mode *mode,
		      struct event_list *list)
{
	char text[100];
	int err;

	snprintf(text, sizeof(text), "{%s,%s}", mode->whole, mode->part);
	err = event_list_parse(list, text, planner->machine->sysfs, planner->error);
	for (size_t i = 0; !err && i < list->count; i++)
		for (size_t j = 0; j < list->items[i].encoding_count; j++)
			plan_limit_privilege(planner->plan, &list->items[i].encodings[j].attr);
	return err;
}

static void flip_mode_bits(struct plan *plan, const struct event_code *bits)
{
	for (size_t i = 0; i < plan->events.count; i++) {
		struct perf_event_attr *attr = &plan->events.items[i].encodings->attr;

		attr->config1 ^= bits->config[1];
		attr->config2 ^= bits->config[2];
	}
}

/*
 * The hardware reloads both counters when the whole completes its period, so the part overflows
 * only in stretches above the threshold. Kernels offer the field on CPUs that lack the mode too.
 */
static bool use_hardware(const struct planner *planner, const struct event_code *bits)
{
	struct plan *plan = planner->plan;
	struct sampled_event base = plan->sampled[0], part = {.event = &plan->events.items[1]};
	double period = (double)base.period * plan->when.ratio;
	int cpu = cpu_list_next(planner->machine->cpus, 0);
	struct perf_event_attr leader, member;

	if (!(bits->config[1] | bits->config[2]) || plan->when.below || period < 1 ||
	    period > UINT32_MAX)
		return false;
	part.period = (uint64_t)(period + 1e-6); /* 0.29 * 100 is just under 29 */
	flip_mode_bits(plan, bits);
	if (!sampled_attr(plan, &base, cpu, &leader) || !sampled_attr(plan, &part, cpu, &member) ||
	    planner->machine->try_open(&member, &leader, cpu)) {
		flip_mode_bits(plan, bits);
		return false;
	}
	plan->when.base = base;
	plan->sampled[0] = part;
	return true;
}

static int try_pair(const struct planner *planner, const struct mode *mode, uint64_t period)
{
	for (size_t i = 0; i < planner->plan->events.count; i++) {
		struct event *event = &planner->plan->events.items[i];
		struct sampled_event sampled = {.event = event, .period = period};
		int err = plan_try(planner, event, &sampled);

		if (err)
			return err;
		if (event->unmeasured)
			return refuse(planner, mode, event->name, event->unmeasured);
	}
	return 0;
}

int plan_when(const struct planner *planner)
{
	struct plan *plan = planner->plan;
	struct threshold *when = &plan->when;
	struct event_code hardware_mode = {0};
	const struct mode *mode = NULL;
	uint64_t period;
	int err = parse_test(planner, &mode);

	if (err)
		return err;
	period = planner->options->period ?: mode->period;
	err = inspect_pmus(planner, mode, &hardware_mode);
	err = err ?: parse_pair(planner, mode, &plan->events);
	err = err ?: try_pair(planner, mode, period);
	if (err)
		return err;
	plan->sampled[plan->count++] =
		(struct sampled_event){.event = plan->events.items, .period = period};
	when->on = true;
	when->in_hardware = use_hardware(planner, &hardware_mode);
	snprintf(plan->description, sizeof(plan->description), "%s every %" PRIu64 " when %s %c %g",
		 mode->whole, period, mode->name, when->below ? '<' : '>', when->ratio);
	return when->in_hardware ? 0 : parse_pair(planner, mode, &when->counted);
}
