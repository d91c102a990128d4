/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's own accounts, which ktally's are checked against. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct task_figures {
	int64_t cpu_ns;
	int64_t wait_ns;
	int64_t switches;
	int64_t faults;
};

/* Of one thread, since its birth. */
struct task_figures figures_of_task(pid_t tid);
struct task_figures figures_of_task_since(pid_t tid, struct task_figures before);

/* From cpu.stat, for a path below $CG. */
int64_t figures_cgroup_cpu_ns(const char *name);
/* For a directory from sandbox_limited_cgroup(). */
int64_t figures_throttled_ns(const char *directory);

/* Time that the hypervisor took from a CPU: a reading, and the most that it can be since one. */
int64_t figures_steal(int cpu);
int64_t figures_stolen_ns(int cpu, int64_t reading);

/* Those that a process holds on to, not the ones it has open for a moment. */
int figures_descriptors(pid_t pid);

/* The integer that follows `label` in `text`. */
int64_t figures_after(const char *text, const char *label);
