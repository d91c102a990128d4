/* SPDX-License-Identifier: BSD-2-Clause */
/* One program on many tracepoints. */
#pragma once

#include "kernel/links.h"
#include "kernel/programs.h"
#include "trace/tracepoints.h"

/* Each tracepoint's cookie is its index. */
int trace_hooks_attach(struct links *links, const struct bpf_program *program,
		       const struct tracepoints *set, struct ktally_error *error);
