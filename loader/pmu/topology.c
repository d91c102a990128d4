// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/topology.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"

/* What x86 shows when it knows of no cluster. */
#define NO_CLUSTER 0xffff

static int read_cpus(struct cpu_list *list, const char *sysfs, const char *name,
		     struct ktally_error *error)
{
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "%s/devices/system/cpu/%s", sysfs, name);
	err = cpu_list_read(list, path);
	if (!err && !cpu_list_count(list))
		err = -ENODATA;
	if (err)
		return fail(error, EOPNOTSUPP,
			    "cannot read the CPUs from %s: %s; mount sysfs on %s", path,
			    strerror(-err), sysfs);
	return 0;
}

static int read_id(const char *sysfs, int cpu, const char *name)
{
	int64_t id;

	if (file_read_integer(&id, "%s/devices/system/cpu/cpu%d/topology/%s", sysfs, cpu, name))
		return -1;
	return id >= 0 && id <= INT_MAX ? (int)id : -1;
}

static int read_core(const struct topology *topology, const char *sysfs, int cpu)
{
	struct cpu_list siblings;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/devices/system/cpu/cpu%d/topology/thread_siblings_list",
		 sysfs, cpu);
	if (cpu_list_read(&siblings, path))
		return -1;
	/* The list omits offline siblings, so a late one joins its core under the name it has. */
	cpu_list_for_each(sibling, &siblings)
		if (sibling < topology->cpu_count && topology->places[sibling].core >= 0)
			return topology->places[sibling].core;
	return cpu_list_next(&siblings, 0);
}

static void read_numa_nodes(struct topology *topology, const char *sysfs)
{
	struct cpu_list nodes, cpus;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/devices/system/node/online", sysfs);
	if (cpu_list_read(&nodes, path))
		return;
	cpu_list_for_each(node, &nodes) {
		snprintf(path, sizeof(path), "%s/devices/system/node/node%d/cpulist", sysfs, node);
		if (cpu_list_read(&cpus, path))
			continue;
		cpu_list_for_each(cpu, &cpus)
			if (cpu < topology->cpu_count)
				topology->places[cpu].numa = node;
	}
}

int topology_refresh(struct topology *topology, const char *sysfs, struct ktally_error *error)
{
	struct cpu_list online;
	bool appeared = false;
	int err = read_cpus(&online, sysfs, "online", error);

	if (err)
		return err;
	cpu_list_for_each(cpu, &online) {
		if (cpu >= topology->cpu_count) {
			cpu_list_set(&online, cpu, false);
		} else if (!cpu_list_has(&topology->online, cpu)) {
			struct cpu_place *place = &topology->places[cpu];
			int cluster = read_id(sysfs, cpu, "cluster_id");

			place->core = read_core(topology, sysfs, cpu);
			place->cluster = cluster == NO_CLUSTER ? -1 : cluster;
			place->socket = read_id(sysfs, cpu, "physical_package_id");
			appeared = true;
		}
	}
	if (appeared)
		read_numa_nodes(topology, sysfs);
	topology->online = online;
	return 0;
}

int topology_load(struct topology *topology, const char *sysfs, struct ktally_error *error)
{
	struct cpu_list possible;
	int err = read_cpus(&possible, sysfs, "possible", error);
	int highest = 0;

	memset(topology, 0, sizeof(*topology));
	if (err)
		return err;
	cpu_list_for_each(cpu, &possible)
		highest = cpu;
	topology->places = calloc((size_t)highest + 1, sizeof(*topology->places));
	if (!topology->places)
		return fail_memory(error);
	topology->cpu_count = highest + 1;
	for (int cpu = 0; cpu < topology->cpu_count; cpu++)
		topology->places[cpu] = (struct cpu_place){-1, -1, -1, -1};
	err = topology_refresh(topology, sysfs, error);
	if (err)
		topology_free(topology);
	return err;
}

void topology_free(struct topology *topology)
{
	free(topology->places);
	memset(topology, 0, sizeof(*topology));
}

/* INT_MAX if there are not that many. Arm firmware gives sockets ids such as 36 and 8442. */
static int nth_socket_id(const struct topology *topology, int number)
{
	int id = INT_MIN;

	for (; number >= 0 && id != INT_MAX; number--) {
		int next = INT_MAX;

		cpu_list_for_each(cpu, &topology->online)
			if (topology->places[cpu].socket > id &&
			    topology->places[cpu].socket < next)
				next = topology->places[cpu].socket;
		id = next;
	}
	return id;
}

struct ordering {
	const struct cpu_place *places;
	uint16_t thread[MAX_CPUS]; /* each CPU's position among its siblings */
};

static int compare_cpus(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	int a = *(const int *)left, b = *(const int *)right;

	if (ordering->thread[a] != ordering->thread[b])
		return ordering->thread[a] - ordering->thread[b];
	if (ordering->places[a].socket != ordering->places[b].socket)
		return ordering->places[a].socket < ordering->places[b].socket ? -1 : 1;
	return a - b;
}

int topology_domain(const struct topology *topology, enum cpu_domain domain, int number, int **cpus)
{
	struct ordering ordering = {.places = topology->places};
	int socket = domain == DOMAIN_SOCKET ? nth_socket_id(topology, number) : 0;
	uint16_t threads_of_core[MAX_CPUS] = {0};
	int count = 0;

	*cpus = calloc((size_t)topology->cpu_count, sizeof(**cpus));
	if (!*cpus)
		return -ENOMEM;
	cpu_list_for_each(cpu, &topology->online) {
		const struct cpu_place *place = &topology->places[cpu];

		if (domain == DOMAIN_SOCKET && place->socket != socket)
			continue;
		/* A kernel without NUMA has a single memory domain. */
		if (domain == DOMAIN_NUMA && (place->numa < 0 ? 0 : place->numa) != number)
			continue;
		ordering.thread[cpu] = place->core < 0 ? 0 : threads_of_core[place->core]++;
		(*cpus)[count++] = cpu;
	}
	qsort_r(*cpus, (size_t)count, sizeof(**cpus), compare_cpus, &ordering);
	return count;
}
