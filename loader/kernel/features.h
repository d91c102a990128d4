/* SPDX-License-Identifier: BSD-2-Clause */
/* What this kernel can do, found by trying it, and which fallbacks the caller forces. */
#pragma once

#include "ktally.h"

enum feature {
	FEATURE_BPF,
	FEATURE_TYPED_TASK,	/* bpf_get_current_task_btf */
	FEATURE_COUNTER_TIMES,	/* bpf_perf_event_read_value */
	FEATURE_TASK_REGISTERS, /* bpf_task_pt_regs, and the cookies that came with it */
	FEATURE_UPROBE_MULTI,	/* with a pid filter that covers all threads */
	FEATURE_SAFE_ALLOC,	/* hash entries can be allocated in any context */
	FEATURE_EVERY_SWITCH,	/* sched_switch always fires; taken on trust until seen otherwise */
	FEATURE_WHOLE_HOOKS,	/* raw hooks of system calls are not preempted; see below */
	FEATURE_COUNT,
};

struct features {
	bool has[FEATURE_COUNT];
	bool forced_off[FEATURE_COUNT];
	struct ktally_error no_bpf; /* why FEATURE_BPF is missing */
};

/* Fails only for an unknown name in `fallbacks`. */
int features_probe(struct features *features, const char *fallbacks, struct ktally_error *error);

/* FEATURE_WHOLE_HOOKS is taken on trust until this is called, as few meters need to know. */
void features_probe_hooks(struct features *features);

/* The name that forces a feature's fallback. */
const char *feature_fallback_name(enum feature feature);
