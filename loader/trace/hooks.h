/* SPDX-License-Identifier: BSD-2-Clause */
/* One program on many tracepoints. */
#pragma once

#include "kernel/programs.h"
#include "trace/tracepoints.h"

/* Starts zeroed. */
struct trace_hooks {
	int links[MAX_TRACEPOINTS];
	size_t count;
};

/* Each tracepoint's cookie is its index. */
int trace_hooks_attach(struct trace_hooks *hooks, const struct bpf_program *program,
		       const struct tracepoints *set, struct ktally_error *error);
void trace_hooks_detach(struct trace_hooks *hooks);
