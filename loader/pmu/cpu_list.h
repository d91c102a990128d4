/* SPDX-License-Identifier: BSD-2-Clause */
/* Sets of CPUs, and their spellings. */
#pragma once

#include "ktally.h"

#define MAX_CPUS 8192

struct topology;

struct cpu_list {
	uint64_t bits[MAX_CPUS / 64];
};

static inline bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && (list->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_list_set(struct cpu_list *list, int cpu, bool present)
{
	list->bits[cpu / 64] &= ~(1ULL << (cpu % 64));
	list->bits[cpu / 64] |= (uint64_t)present << (cpu % 64);
}

/* The first member at or after `cpu`, or -1. */
int cpu_list_next(const struct cpu_list *list, int cpu);
int cpu_list_count(const struct cpu_list *list);

#define cpu_list_for_each(cpu, list)                                                               \
	for (int(cpu) = cpu_list_next(list, 0); (cpu) >= 0; (cpu) = cpu_list_next(list, (cpu) + 1))

/* Reads a sysfs file in the kernel's spelling, "0-3,8". Returns 0 or a negative errno. */
int cpu_list_read(struct cpu_list *list, const char *path);
/* Writes that spelling, cut to fit, and returns `text`. */
const char *cpu_list_format(const struct cpu_list *list, char *text, size_t size);

/*
 * Parses what a user typed: "0-3,8", or likwid's domains ("S0:0-3", "N:0", "M1:0-1@S0:2").
 * A CPU that is offline or does not exist is an EINVAL that lists the online ones.
 */
int cpu_list_parse(struct cpu_list *list, const char *text, const struct topology *topology,
		   struct ktally_error *error);

/* A list as it was typed, repeats and all. */
struct cpu_order {
	struct cpu_list set;
	int count;
	int cpus[MAX_CPUS];
};

int cpu_order_parse(struct cpu_order *order, const char *text, const struct topology *topology,
		    struct ktally_error *error);
