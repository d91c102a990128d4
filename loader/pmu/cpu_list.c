// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/cpu_list.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "pmu/topology.h"

#define MAX_TEXT_LENGTH ((size_t)64 * 1024)
#define MAX_DOMAINS 256

int cpu_list_next(const struct cpu_list *list, int cpu)
{
	for (cpu = cpu < 0 ? 0 : cpu; cpu < MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = list->bits[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

int cpu_list_count(const struct cpu_list *list)
{
	int count = 0;

	for (int word = 0; word < MAX_CPUS / 64; word++)
		count += __builtin_popcountll(list->bits[word]);
	return count;
}

static void skip_spaces(const char **at)
{
	while (isspace((unsigned char)**at))
		++*at;
}

static bool take(const char **at, char wanted)
{
	skip_spaces(at);
	if (toupper((unsigned char)**at) != wanted)
		return false;
	++*at;
	return true;
}

static bool take_number(const char **at, int *number)
{
	char *end;
	long value;

	skip_spaces(at);
	if (!isdigit((unsigned char)**at))
		return false;
	value = strtol(*at, &end, 10);
	*number = value < MAX_CPUS ? (int)value : MAX_CPUS;
	*at = end;
	return true;
}

/* Past the limit, the count alone says so. */
static void append_range(struct cpu_order *order, int first, int last)
{
	for (int cpu = first; cpu <= last && order->count <= MAX_CPUS; cpu++)
		if (order->count++ < MAX_CPUS)
			order->cpus[order->count - 1] = cpu;
}

/* Adds "0-3,8", and stops at whatever follows. -ERANGE is a number that no CPU can have. */
static int take_ranges(const char **at, struct cpu_list *list, struct cpu_order *order)
{
	do {
		int first, last;

		if (!take_number(at, &first))
			return -EINVAL;
		last = first;
		if (take(at, '-') && (!take_number(at, &last) || last < first))
			return -EINVAL;
		if (last >= MAX_CPUS)
			return -ERANGE;
		for (int cpu = first; cpu <= last; cpu++)
			cpu_list_set(list, cpu, true);
		if (order)
			append_range(order, first, last);
	} while (take(at, ','));
	return 0;
}

int cpu_list_read(struct cpu_list *list, const char *path)
{
	const char *at;
	char *text;
	int err = file_read(path, MAX_TEXT_LENGTH, &text, NULL);

	memset(list, 0, sizeof(*list));
	if (err)
		return err;
	at = text;
	skip_spaces(&at);
	if (*at)
		err = take_ranges(&at, list, NULL);
	if (!err && *at)
		err = -EINVAL;
	free(text);
	return err;
}

const char *cpu_list_format(const struct cpu_list *list, char *text, size_t size)
{
	size_t used = 0;

	if (size)
		text[0] = '\0';
	for (int first = cpu_list_next(list, 0); first >= 0 && used < size;) {
		int last = first;

		while (cpu_list_has(list, last + 1))
			last++;
		used += (size_t)snprintf(text + used, size - used, "%s%d", used ? "," : "", first);
		if (last > first && used < size)
			used += (size_t)snprintf(text + used, size - used, "-%d", last);
		first = cpu_list_next(list, last + 1);
	}
	return text;
}

struct request {
	const char *text;
	const char *at;
	const struct topology *topology;
	struct cpu_list *chosen;
	struct cpu_order *order; /* may be NULL */
	struct ktally_error *error;
};

static int fail_syntax(const struct request *request)
{
	return fail(request->error, EINVAL,
		    "cannot read the CPU list \"%.200s\"; write it like 0-3,8 or S0:0-3",
		    request->text);
}

static int fail_absent(const struct request *request, const char *problem)
{
	char online[256];

	return fail(request->error, EINVAL,
		    "cannot use the CPU list \"%.200s\": %s; online CPUs are %s", request->text,
		    problem, cpu_list_format(&request->topology->online, online, sizeof(online)));
}

static int take_cpus(struct request *request)
{
	int err = take_ranges(&request->at, request->chosen, request->order);
	char problem[64];

	if (err == -ERANGE)
		return fail_absent(request, "it names a CPU that does not exist");
	if (err)
		return fail_syntax(request);
	cpu_list_for_each(cpu, request->chosen) {
		if (cpu_list_has(&request->topology->online, cpu))
			continue;
		snprintf(problem, sizeof(problem), "CPU %d %s", cpu,
			 cpu < request->topology->cpu_count ? "is offline" : "does not exist");
		return fail_absent(request, problem);
	}
	return 0;
}

/* Takes what follows a domain's name: positions within it, or nothing for all of it. */
static int take_positions(struct request *request, const int *cpus, int count)
{
	struct cpu_list positions = {0};
	struct cpu_order *order = request->order;
	int known = order ? order->count : 0;
	bool whole = !take(&request->at, ':');
	int err = whole ? 0 : take_ranges(&request->at, &positions, order);
	char problem[96];

	if (err == -EINVAL)
		return fail_syntax(request);
	if (!count)
		return fail_absent(request, "no such domain has CPUs (see ktally list topology)");
	if (err || cpu_list_next(&positions, count) >= 0) {
		snprintf(problem, sizeof(problem), "positions in that domain run from 0 to %d",
			 count - 1);
		return fail_absent(request, problem);
	}
	for (int i = 0; i < count; i++)
		if (whole || cpu_list_has(&positions, i))
			cpu_list_set(request->chosen, cpus[i], true);
	if (order && whole)
		append_range(order, 0, count - 1);
	for (int i = known; order && i < order->count && i < MAX_CPUS; i++)
		order->cpus[i] = cpus[order->cpus[i]];
	return 0;
}

static int take_part(struct request *request)
{
	enum cpu_domain domain;
	int number = 0, count, err, *cpus;

	if (take(&request->at, 'N'))
		domain = DOMAIN_MACHINE;
	else if (take(&request->at, 'S'))
		domain = DOMAIN_SOCKET;
	else if (take(&request->at, 'M'))
		domain = DOMAIN_NUMA;
	else
		return take_cpus(request);
	if (domain != DOMAIN_MACHINE && !take_number(&request->at, &number))
		return fail_syntax(request);
	count = topology_domain(request->topology, domain, number, &cpus);
	if (count < 0)
		return fail_memory(request->error);
	err = take_positions(request, cpus, count);
	free(cpus);
	return err;
}

static int parse(struct cpu_list *list, struct cpu_order *order, const char *text,
		 const struct topology *topology, struct ktally_error *error)
{
	struct request request = {text, text, topology, list, order, error};
	int parts = 0;

	memset(list, 0, sizeof(*list));
	if (strnlen(text, MAX_TEXT_LENGTH + 1) > MAX_TEXT_LENGTH)
		return fail(error, E2BIG, "the CPU list is over %zu bytes; use ranges such as 0-63",
			    MAX_TEXT_LENGTH);
	do {
		int err = take_part(&request);

		if (err)
			return err;
		if (++parts > MAX_DOMAINS)
			return fail(error, E2BIG, "the CPU list has over %d parts; use ranges",
				    MAX_DOMAINS);
	} while (take(&request.at, '@'));
	return *request.at ? fail_syntax(&request) : 0;
}

int cpu_list_parse(struct cpu_list *list, const char *text, const struct topology *topology,
		   struct ktally_error *error)
{
	return parse(list, NULL, text, topology, error);
}

int cpu_order_parse(struct cpu_order *order, const char *text, const struct topology *topology,
		    struct ktally_error *error)
{
	order->count = 0;

	int err = parse(&order->set, order, text, topology, error);

	if (!err && order->count > MAX_CPUS)
		return fail(error, E2BIG, "the CPU list has over %d entries; repeat fewer CPUs",
			    MAX_CPUS);
	return err;
}
