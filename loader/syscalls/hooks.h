/* SPDX-License-Identifier: BSD-2-Clause */
/* The fallback "perf-hooks": the hooks of system calls on perf events, where none is preempted. */
#pragma once

#include "kernel/links.h"
#include "kernel/programs.h"

#define SYSCALL_HOOKS 3

/* Starts zeroed. */
struct syscall_hooks {
	int events[SYSCALL_HOOKS]; /* until they are attached */
	size_t event_count;
	struct links links;
	bool on_perf;
	const char *obstacle; /* why not, although the fallback is called for: "cause; fix" */
};

/* Fails only if memory or descriptors run short. */
int syscall_hooks_choose(struct syscall_hooks *hooks, struct features *features,
			 struct ktally_error *error);
/* Before the programs are loaded, and after the others are attached. */
void syscall_hooks_configure(const struct syscall_hooks *hooks, struct programs *programs);
int syscall_hooks_attach(struct syscall_hooks *hooks, const struct programs *programs,
			 struct ktally_error *error);
void syscall_hooks_free(struct syscall_hooks *hooks);
