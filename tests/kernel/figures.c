// SPDX-License-Identifier: BSD-2-Clause
#include <dirent.h>
#include <limits.h>

#include "harness.h"

int64_t figures_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	cr_assert(found, "no \"%s\" in:\n%.2000s", label, text);
	return strtoll(found + strlen(label), NULL, 10);
}

/* Counts fields from 0. */
static int64_t field(const char *text, int index)
{
	for (; index > 0; index--) {
		text += strcspn(text, " ");
		text += strspn(text, " ");
	}
	return strtoll(text, NULL, 10);
}

struct task_figures figures_of_task(pid_t tid)
{
	const char *schedstat = sandbox_read("/proc/%d/schedstat", tid);
	const char *status = sandbox_read("/proc/%d/status", tid);
	const char *after_comm = strrchr(sandbox_read("/proc/%d/task/%d/stat", tid, tid), ')');

	return (struct task_figures){
		.cpu_ns = field(schedstat, 0),
		.wait_ns = field(schedstat, 1),
		.switches = figures_after(status, "\nvoluntary_ctxt_switches:") +
			    figures_after(status, "\nnonvoluntary_ctxt_switches:"),
		.faults = field(after_comm, 8) + field(after_comm, 10),
	};
}

struct task_figures figures_of_task_since(pid_t tid, struct task_figures before)
{
	struct task_figures now = figures_of_task(tid);

	now.cpu_ns -= before.cpu_ns;
	now.wait_ns -= before.wait_ns;
	now.switches -= before.switches;
	now.faults -= before.faults;
	return now;
}

int64_t figures_cgroup_cpu_ns(const char *name)
{
	const char *stat = sandbox_read("%s/%s/cpu.stat", sandbox.directory, name);

	return figures_after(stat, "usage_usec") * 1000;
}

int64_t figures_throttled_ns(const char *directory)
{
	const char *stat = sandbox_read("%s/cpu.stat", directory);

	if (strstr(stat, "throttled_usec"))
		return figures_after(stat, "throttled_usec") * 1000;
	return figures_after(stat, "throttled_time");
}

int64_t figures_steal(int cpu)
{
	const char *line = strstr(sandbox_read("/proc/stat"), sandbox_text("\ncpu%d ", cpu));

	cr_assert(line, "CPU %d is not in /proc/stat", cpu);
	return field(line, 8);
}

int64_t figures_stolen_ns(int cpu, int64_t reading)
{
	int64_t ticks = figures_steal(cpu);

	/* Readings are rounded down to whole ticks, so up to one more may be hidden. */
	return ticks ? (ticks - reading + 1) * (SECOND_NS / sysconf(_SC_CLK_TCK)) : 0;
}

int figures_descriptors(pid_t pid)
{
	int fewest = INT_MAX;

	for (int sample = 0; sample < 20; sample++) {
		DIR *directory = opendir(sandbox_text("/proc/%d/fd", pid));
		int count = 0;

		cr_assert(directory);
		for (struct dirent *entry; (entry = readdir(directory));)
			count += entry->d_name[0] != '.';
		closedir(directory);
		if (count < fewest)
			fewest = count;
		usleep(2000);
	}
	return fewest;
}
