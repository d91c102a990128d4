/* SPDX-License-Identifier: BSD-2-Clause */
/* A metric group, in likwid's file format. */
#pragma once

#include "metrics/formula.h"

#define GROUP_MAX_SIZE ((size_t)1 << 20)
#define GROUP_MAX_ITEMS 1024 /* events, and metrics */
#define GROUP_MAX_NAME 255   /* bytes in the name of a counter, event or metric */

/* A formula's inputs are these, and then the group's events. */
enum group_input {
	INPUT_TIME,	     /* seconds */
	INPUT_INVERSE_CLOCK, /* 1 / the nominal clock in Hz */
	INPUT_NUMA_DOMAINS,
	INPUT_SOCKETS,
	INPUT_FIRST_EVENT,
};

struct group_option {
	const char *name; /* in lower case */
	bool has_value;
	uint64_t value;
};

struct group_event {
	const char *counter; /* "PMC0", or any word; without the options */
	const char *name;    /* by likwid, libpfm or perf */
	const struct group_option *options;
	size_t option_count;
	struct text_place place;
};

struct group_metric {
	const char *name; /* with its unit, as in the file */
	const char *unit; /* what is in brackets, or "" */
	struct formula formula;
	enum ktally_axis axis;
};

/* Starts zeroed. */
struct group {
	struct arena arena;
	const char *name;
	const char *summary;
	const char *help;
	bool needs_no_smt;
	bool builtin;
	struct group_event *events;
	size_t event_count;
	struct group_metric *metrics;
	size_t metric_count;
};

/* The group is freed whatever the result. `source` is what messages call the text. */
int group_parse(struct group *group, const char *name, const char *source, const char *text,
		size_t size, struct ktally_error *error);
/*
 * From what follows -g: a built-in name, a path, a set such as "EVENT:PMC0,EVENT:PMC1", or, if it
 * has a line break, a file's text. A built-in group that this CPU lacks is an EOPNOTSUPP.
 */
int group_load(struct group *group, const char *typed, struct ktally_error *error);
struct builtin_group;
int group_load_builtin(struct group *group, const struct builtin_group *builtin,
		       struct ktally_error *error);
/* The first built-in group of that name, whichever processor it is for, or NULL. */
const struct builtin_group *group_find_on_any_processor(const char *name);
void group_free(struct group *group);
