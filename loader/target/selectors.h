/* SPDX-License-Identifier: BSD-2-Clause */
/* The checked list of who is to be measured. */
#pragma once

#include "target/hierarchy.h"
#include "target/names.h"

#define MAX_SELECTORS 16384

struct selector {
	enum ktally_selector_kind kind;
	const char *label; /* its row's key */
	int id;
	struct cgroup_path cgroup;
};

struct selectors {
	struct arena arena;
	struct selector *items;
	size_t count;
	const struct hierarchy *hierarchy; /* of all their paths; NULL if none is mounted */
	bool whole_machine;
	bool cgroups; /* some select by path or by name */
	bool names;
	bool tasks;
};

/* Repeats are dropped. A process or thread must exist. */
int selectors_import(struct selectors *selectors, const struct ktally_options *options,
		     struct hierarchies *hierarchies, struct ktally_error *error);
void selectors_free(struct selectors *selectors);

bool selector_is_task(const struct selector *selector);
/* The error for a process or thread that is not there. */
int selector_missing(const struct selector *selector, struct ktally_error *error);

/* `path` is "" for the root. */
bool selector_covers(const struct selector *selector, const char *path,
		     const struct identity *identity);
/* Whether a cgroup that is made below this one could be selected. */
bool selectors_reach_below(const struct selectors *selectors, const char *path);
