// SPDX-License-Identifier: BSD-2-Clause
#include "report/heading.h"

#include <strings.h>

#define TIME_SUFFIX "_ns"

/* Any other column keeps its name, and is RANK_USEFUL. */
static const struct {
	const char *name;
	const char *brief;
	enum grid_rank rank;
} known[] = {
	{"task-clock", "clock", RANK_USEFUL},
	{"context-switches", "cs", RANK_MINOR},
	{"cpu-migrations", "migr", RANK_SPARE},
	{"page-faults", "faults", RANK_MINOR},
	{"cycles", "cycles", RANK_MINOR},
	{"instructions", "instr", RANK_MINOR},
	{"cache-references", "cache-refs", RANK_USEFUL},
	{"branch-instructions", "branches", RANK_USEFUL},
	{"calls", "calls", RANK_WANTED},
	{"p99_ns", "p99", RANK_WANTED},
	{"mean_ns", "mean", RANK_MINOR},
	{"min_ns", "min", RANK_SPARE},
	{"p90_ns", "p90", RANK_SPARE},
	{"p999_ns", "p999", RANK_SPARE},
	{"unfinished", "unfin", RANK_WANTED},
	{"unfinished_ns", "unfin_time", RANK_MINOR},
};

static bool has_column(const struct ktally_report *report, const char *name)
{
	return report_find_column(report, name) < report->column_count;
}

/* What follows the timing of calls was asked for. Text shows the three parts as shares, too. */
static enum grid_rank rank_among_calls(const struct ktally_report *report, size_t column,
				       enum grid_rank usual)
{
	const char *name = report->columns[column].name;

	if (column <= report_find_column(report, "unfinished_ns"))
		return usual;
	if (!strcmp(name, "running_ns") || !strcmp(name, "cpu_wait_ns") ||
	    !strcmp(name, "blocked_ns"))
		return RANK_DERIVED;
	return RANK_WANTED;
}

/* Beside a function's name there is room for about six columns. */
static enum grid_rank rank_among_functions(const char *name, enum grid_rank usual)
{
	if (!strcmp(name, "self_ns"))
		return RANK_ESSENTIAL;
	if (!strcmp(name, "total_ns"))
		return RANK_WANTED;
	if (!strcmp(name, "mean_ns") || !strcmp(name, "net_mean_ns"))
		return RANK_USEFUL;
	if (!strcmp(name, "probe_ns") || !strcmp(name, "p50_ns") || !strcmp(name, "max_ns"))
		return RANK_MINOR;
	return usual;
}

/* Cells carry their own unit, so "_ns" above them would be wrong. */
static void drop_unit(const struct ktally_report *report, char *name, size_t size)
{
	char *suffix = strrchr(name, '_');

	if (!suffix || strcmp(suffix, TIME_SUFFIX) != 0)
		return;
	*suffix = '\0';
	if (has_column(report, name))
		snprintf(suffix, size - (size_t)(suffix - name), "_time");
}

struct heading heading_of(const struct ktally_report *report, size_t column)
{
	const char *name = report->columns[column].name;
	size_t length = strcspn(name, ":"); /* modifiers follow */
	struct heading heading = {.rank = RANK_USEFUL};

	snprintf(heading.full, sizeof(heading.full), "%s", name);
	if (strcmp(report->columns[column].unit, "ns") == 0)
		drop_unit(report, heading.full, sizeof(heading.full));
	memcpy(heading.brief, heading.full, sizeof(heading.brief));
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strlen(known[i].name) != length ||
		    strncasecmp(known[i].name, name, length) != 0)
			continue;
		snprintf(heading.brief, sizeof(heading.brief), "%s%s", known[i].brief,
			 name + length);
		heading.rank = known[i].rank;
	}
	heading.rank = rank_among_calls(report, column, heading.rank);
	if (has_column(report, "self_ns"))
		heading.rank = rank_among_functions(name, heading.rank);
	return heading;
}

bool abi_is_usual(const char *abi)
{
	return !abi || !strcmp(abi, "x86_64") || !strcmp(abi, "arm64");
}
