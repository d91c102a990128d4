/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files that make a plan share. */
#pragma once

#include "profile/plan.h"

struct planner {
	struct plan *plan;
	const struct ktally_profile_options *options;
	const struct plan_machine *machine;
	struct ktally_error *error;
};

/* plan_attr.c */
bool sampled_attr(const struct plan *plan, const struct sampled_event *sampled, int cpu,
		  struct perf_event_attr *attr);
/* Applies user or kernel only, unless the event has its own modifier. */
void plan_limit_privilege(const struct plan *plan, struct perf_event_attr *attr);
bool event_is_clock(const struct event *event);
/* Sets the event's `unmeasured` if it cannot be sampled. Fails if the cause is not the event. */
int plan_try(const struct planner *planner, struct event *event,
	     const struct sampled_event *sampled);

/* plan_branches.c */
int plan_parse_branches(const struct planner *planner);
/* plan_spe.c and plan_when.c. Each makes the rest of the plan. */
int plan_spe(const struct planner *planner);
int plan_when(const struct planner *planner);

/* Compares words as people type them: in any case, and with - for _. */
bool plan_same_word(const char *typed, const char *word);
