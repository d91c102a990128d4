// SPDX-License-Identifier: BSD-2-Clause
#include "fake_pmu.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scratch.h"

#define TEXT_SIZE 256
#define TEXT(...) format_into((char[TEXT_SIZE]){0}, __VA_ARGS__)

__attribute__((format(printf, 2, 3))) static char *format_into(char *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, TEXT_SIZE, format, arguments);
	va_end(arguments);
	return text;
}

void fake_topology(const char *sysfs, int sockets, int nodes_per_socket, int cpus_per_socket)
{
	int cpus = sockets * cpus_per_socket, nodes = sockets * nodes_per_socket;
	int width = cpus / nodes;

	scratch_write(sysfs, "devices/system/cpu/possible", TEXT("0-%d\n", cpus - 1));
	scratch_write(sysfs, "devices/system/cpu/online", TEXT("0-%d\n", cpus - 1));
	scratch_write(sysfs, "devices/system/node/online", TEXT("0-%d\n", nodes - 1));
	for (int node = 0; node < nodes; node++)
		scratch_write(sysfs, TEXT("devices/system/node/node%d/cpulist", node),
			      TEXT("%d-%d\n", node * width, (node + 1) * width - 1));
	for (int cpu = 0; cpu < cpus; cpu++) {
		const char *directory = TEXT("devices/system/cpu/cpu%d/topology", cpu);

		scratch_write(sysfs, TEXT("%s/physical_package_id", directory),
			      TEXT("%d\n", cpu / cpus_per_socket));
		scratch_write(sysfs, TEXT("%s/thread_siblings_list", directory), TEXT("%d\n", cpu));
	}
}

void fake_pmu(const char *sysfs, const char *name, int type, const char *cpumask, ...)
{
	const char *directory = TEXT("bus/event_source/devices/%s", name), *file;
	va_list files;

	scratch_write(sysfs, TEXT("%s/type", directory), TEXT("%d\n", type));
	if (cpumask)
		scratch_write(sysfs, TEXT("%s/cpumask", directory), TEXT("%s\n", cpumask));
	va_start(files, cpumask);
	while ((file = va_arg(files, const char *)))
		scratch_write(sysfs, TEXT("%s/%s", directory, file),
			      TEXT("%s\n", va_arg(files, const char *)));
	va_end(files);
}

/* The leader's descriptor is a file that holds all of its group's readings, one after another. */
static void write_readings(const struct fake_perf *perf, size_t leader)
{
	for (size_t i = 0; i < FAKE_READINGS; i++) {
		/* Nothing starts at 0, so that a missing baseline shows. */
		size_t seconds =
			7 + (perf->frozen_after && i >= perf->frozen_after ? perf->frozen_after - 1
									   : i);
		double running = (double)seconds * (1 - perf->waiting);
		uint64_t words[3 + FAKE_MAX_EVENTS] = {0, seconds * 1000000000,
						       (uint64_t)(running * 1e9)};
		size_t size;

		for (const struct fake_event *event = &perf->events[leader];
		     event < perf->events + perf->count; event++) {
			uint64_t rate = perf->rate ? perf->rate(&event->attr, event->cpu) : 0;

			if (event->leader == leader)
				words[3 + words[0]++] = (uint64_t)(running * (double)rate) + 12345;
		}
		size = (3 + words[0]) * sizeof(uint64_t);
		cr_assert_eq(pwrite(perf->events[leader].fd, words, size, (off_t)(i * size)),
			     (ssize_t)size);
	}
}

int fake_perf_open(void *context, const struct perf_event_attr *attr, int cpu, int group_fd)
{
	struct fake_perf *perf = context;
	size_t leader = perf->count;
	int fd;

	if (perf->refusal)
		return -perf->refusal;
	if (cpu < 0 || attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
	    attr->exclude_idle || attr->exclude_host || attr->exclude_guest || attr->sample_period)
		return -EINVAL;
	if (group_fd >= 0) {
		do
			cr_assert_gt(leader, 0, "the leader was not opened here");
		while (perf->events[--leader].fd != group_fd);
		if (perf->events[leader].cpu != cpu || perf->events[leader].attr.type != attr->type)
			return -EINVAL;
	}
	fd = memfd_create("event", MFD_CLOEXEC);
	cr_assert(fd >= 0 && perf->count < FAKE_MAX_EVENTS);
	perf->events[perf->count++] = (struct fake_event){*attr, cpu, fd, leader};
	write_readings(perf, leader);
	return fd;
}

const struct fake_event *fake_perf_find(const struct fake_perf *perf, uint32_t type,
					uint64_t config, int cpu)
{
	for (const struct fake_event *event = perf->events; event < perf->events + perf->count;
	     event++)
		if (event->attr.type == type && event->attr.config == config && event->cpu == cpu)
			return event;
	return NULL;
}
