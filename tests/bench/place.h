/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts the benchmarks' tasks on CPUs and into cgroups. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static inline void pin_thread(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "cannot move to CPU %d", cpu);
}

static inline void run_in_cgroup(const char *cgroup, void (*work)(void))
{
	int fd = open(cgroup, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		err(1, "%s", cgroup);

	struct clone_args arguments = {
		.flags = CLONE_INTO_CGROUP,
		.exit_signal = SIGCHLD,
		.cgroup = fd,
	};
	long pid = syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (!pid) {
		if (work)
			work();
		_exit(0);
	}
	if (pid < 0 || wait(NULL) < 0)
		err(1, "cannot run a task in %s", cgroup);
	close(fd);
}

/* Runs one task after another, in each cgroup named on stdin. `work` may be NULL. */
static inline void run_in_each_cgroup(void (*work)(void))
{
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		run_in_cgroup(line, work);
	}
}
