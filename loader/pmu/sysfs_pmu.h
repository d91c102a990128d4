/* SPDX-License-Identifier: BSD-2-Clause */
/* The PMUs that the kernel lists in sysfs, with their named events and their fields. */
#pragma once

#include "base/memory.h"
#include "ktally.h"
#include "pmu/generic.h"

#define MAX_EVENT_LENGTH 1024
#define SOCKET_WIDE "this PMU counts for a whole socket, so it cannot be split between tasks"

struct pmu {
	const char *name;
	const char *path;
	uint32_t type;
	bool core;
	bool socket_wide;
};

struct pmu_set {
	struct arena arena;
	struct pmu *items;
	size_t count;
	size_t core_count; /* above 1 on a hybrid CPU */
};

/* Returns 0 or -ENOMEM; free the set either way. Without sysfs it is empty. */
int pmu_set_load(struct pmu_set *pmus, const char *sysfs);
void pmu_set_free(struct pmu_set *pmus);
/* By name in any case. As in perf, "imc" and "uncore_imc" also find "uncore_imc_0". */
const struct pmu *pmu_set_find(const struct pmu_set *pmus, const char *name);

/* Whether `name` is its own, or that without "uncore_" or the number, or a glob over those. */
bool pmu_matches(const struct pmu *pmu, const char *name);
/* Copies its name without the instance's number, which is returned, or else -1. */
int pmu_family(const struct pmu *pmu, char *family, size_t size);

/* Makes a generic or raw code select that core PMU of a hybrid CPU. */
struct event_code pmu_specialise(const struct pmu *pmu, struct event_code code);

/* Whether a file in a PMU's events directory is an event, not a note on one such as its scale. */
bool pmu_is_alias_file(const char *name);
bool pmu_has_alias(const struct pmu *pmu, const char *name);

/* Cuts "key = value" in two, and returns the value or NULL. */
char *pmu_term_split(char *term);
/* In decimal or with 0x. */
bool pmu_term_number(const char *text, uint64_t *value);
/* Whether the term is "name=LABEL". */
bool pmu_term_label(const char *term, char label[MAX_EVENT_LENGTH]);

struct pmu_terms {
	struct event_code code;	      /* its type is the PMU's, unless a term is a generic event */
	char label[MAX_EVENT_LENGTH]; /* from name= */
	char alias[MAX_EVENT_LENGTH]; /* the named event among them, if any */
};

/* Encodes "event=0x3c,edge" or "alias,name=x". The message does not name the event. */
int pmu_parse_terms(const struct pmu *pmu, const char *text, struct pmu_terms *terms,
		    struct ktally_error *error);

/* What sysfs says about a named event's counts. */
struct pmu_scale {
	double factor; /* 1 if it has none, and NaN if that is garbled */
	char unit[32]; /* may be empty */
	bool snapshot; /* a level, which does not add up */
};

struct pmu_scale pmu_alias_scale(const struct pmu *pmu, const char *alias);
