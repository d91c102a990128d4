// SPDX-License-Identifier: BSD-2-Clause
/* Which columns are plotted: the user's, else the groups' and metrics', else the verb's. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "message.h"
#include "plot/store.h"

#define MOST_ITEMS 64 /* in a list of columns */
#define MOST_UNASKED 4

#define for_each_column(column, report)                                                            \
	for (size_t at_ = 0; ((column) = ktally_report_column(report, at_)); at_++)

/* In lower case and without spaces. */
static void fold(char to[STORE_TEXT_SIZE], const char *from, size_t length)
{
	size_t used = 0;

	for (size_t i = 0; i < length && used < STORE_TEXT_SIZE - 1; i++)
		if (!isspace((unsigned char)from[i]))
			to[used++] = (char)tolower((unsigned char)from[i]);
	to[used] = '\0';
}

static bool spells(const char *pattern, const char *name, size_t length)
{
	char folded[STORE_TEXT_SIZE];

	fold(folded, name, length);
	return strcmp(pattern, folded) == 0 || fnmatch(pattern, folded, 0) == 0;
}

static bool spells_any_ending(const char *pattern, const char *name)
{
	const char *unit = strrchr(name, '[');

	return spells(pattern, name, strlen(name)) ||
	       spells(pattern, name, (size_t)panels_name_length(name)) ||
	       (unit && spells(pattern, name, (size_t)(unit - name)));
}

static bool names_loosely(const char *pattern, const struct ktally_column *column)
{
	const char *name = panels_skip_group(column->name, column->group);
	char whole[STORE_TEXT_SIZE];

	if (!column->group)
		return spells_any_ending(pattern, name);
	snprintf(whole, sizeof(whole), "%s.%s", column->group, name);
	return spells_any_ending(pattern, name) || spells_any_ending(pattern, whole);
}

/* A whole name wins, so that "unfinished" does not bring "unfinished_ns". */
static int place_named(struct store *store, const struct ktally_report *report, const char *pattern,
		       bool right, bool *found)
{
	struct placing placing = {"chosen", NULL, right ? KTALLY_AXIS_RIGHT : KTALLY_AXIS_LEFT};
	const struct ktally_column *column;
	char folded[STORE_TEXT_SIZE];
	int status = 0;

	for_each_column(column, report) {
		fold(folded, column->name, strlen(column->name));
		if (strcmp(pattern, folded) == 0) {
			*found = true;
			return panels_place(store, column, placing);
		}
	}
	for_each_column(column, report) {
		if (!status && names_loosely(pattern, column)) {
			*found = true;
			status = panels_place(store, column, placing);
		}
	}
	return status;
}

static int refuse_name(const struct ktally_report *report, const char *name, int length)
{
	char known[STORE_TEXT_SIZE] = "";
	const struct ktally_column *column;

	for_each_column(column, report)
		store_append(known, ", ", "%s", column->name);
	return complain(STATUS_USAGE, "there is no column \"%.*s\" to plot; %s has %s", length,
			name, ktally_report_kind(report), *known ? known : "none");
}

static bool awaits_hosts(const struct store *store)
{
	for (size_t i = 0; i < store->source_count; i++)
		if (!store->sources[i]->shape && !store->sources[i]->problem)
			return true;
	return false;
}

/* A name may hold commas, so the longest run of items that names a column is taken. */
static int place_list(struct store *store, const struct ktally_report *report, const char *list,
		      bool right)
{
	const char *starts[MOST_ITEMS + 1] = {list};
	char pattern[STORE_TEXT_SIZE];
	size_t count = 0;
	int status = 0;

	for (const char *end = list; end; end = *end ? end + 1 : NULL) {
		if (count == MOST_ITEMS)
			return complain(STATUS_USAGE, "name at most %d columns", MOST_ITEMS);
		end = strchrnul(end, ',');
		starts[++count] = end + 1;
	}
	for (size_t first = 0, end; first < count && !status; first = end) {
		bool found = false;
		int length;

		for (end = count;; end--) {
			length = (int)(starts[end] - starts[first] - 1);
			fold(pattern, starts[first], (size_t)length);
			status = place_named(store, report, pattern, right, &found);
			if (found || end == first + 1)
				break;
		}
		for (size_t i = first; found && i < end; i++)
			store->found_names[right] |= 1ULL << i;
		if (!(store->found_names[right] >> first & 1) && !awaits_hosts(store))
			return refuse_name(report, starts[first], length);
	}
	return status;
}

/* A group plots those of its columns that rank highest. */
static int rank_in_group(const struct ktally_column *column)
{
	return column->formula ? 1 + (column->axis != KTALLY_AXIS_NONE) : 0;
}

static bool leads_group(const struct ktally_report *report, const struct ktally_column *column)
{
	const struct ktally_column *other;

	for_each_column(other, report)
		if (other->group && strcmp(other->group, column->group) == 0 &&
		    rank_in_group(other) > rank_in_group(column))
			return false;
	return true;
}

/* An amount has its rate beside it, and a level its extremes and mean. */
static bool leads_family(const struct ktally_column *column)
{
	const char *ending = strrchr(column->name, '_') ?: "";

	return !column->adds && !column->unmeasured && strcmp(ending, "_min") != 0 &&
	       strcmp(ending, "_mean") != 0 && strcmp(ending, "_max") != 0;
}

static bool is_plotted_unasked(const struct ktally_report *report,
			       const struct ktally_column *column)
{
	if (report_is_of_devices(report))
		return leads_family(column);
	return column->group ? leads_group(report, column) : !!column->formula;
}

static int place_metrics(struct store *store, const struct ktally_report *report, bool *found)
{
	const struct ktally_column *column;
	char family[STORE_TEXT_SIZE];
	int status = 0;

	for_each_column(column, report) {
		if (status || !is_plotted_unasked(report, column))
			continue;
		snprintf(family, sizeof(family), "group %s", column->group ?: "");
		status = panels_place(store, column,
				      (struct placing){family, column->group, column->axis});
		*found = true;
	}
	return status;
}

static bool is_event(const struct ktally_column *column)
{
	return column->adds && strcmp(column->name, "cpu_wait_ns") != 0 &&
	       strcmp(column->name, "throttled_ns") != 0;
}

static int place_alone(struct store *store, const struct ktally_column *column, const char *name)
{
	return panels_place(store, column, (struct placing){column->name, name, KTALLY_AXIS_LEFT});
}

static int place_events(struct store *store, const struct ktally_report *report)
{
	const struct ktally_column *column, *clock = NULL;
	int status = 0, others = 0;

	for_each_column(column, report)
		if (!clock && !column->unmeasured && is_event(column) &&
		    strstr(column->name, "clock") && strcmp(column->unit, "ns") == 0)
			clock = column;
	if (clock)
		status = place_alone(store, clock, "CPUs in use");
	for_each_column(column, report)
		if (!status && column != clock && !column->unmeasured && is_event(column) &&
		    others++ < MOST_UNASKED)
			status = place_alone(store, column, NULL);
	return status;
}

static const struct ktally_column *usual_column(const struct ktally_report *report)
{
	static const char *const usual[][2] = {
		{"syscalls", "p99_ns"}, {"syscalls", "calls"}, {"funcs", "p99_ns"},
		{"funcs", "calls"},	{"trace", "records"},  {"profile", "samples"},
	};
	const struct ktally_column *column;

	for (size_t i = 0; i < sizeof(usual) / sizeof(*usual); i++)
		for_each_column(column, report)
			if (strcmp(ktally_report_kind(report), usual[i][0]) == 0 &&
			    strcmp(column->name, usual[i][1]) == 0 && !column->unmeasured)
				return column;
	return NULL;
}

static int place_usual(struct store *store, const struct ktally_report *report)
{
	const struct ktally_column *column = usual_column(report);
	int status = 0, count = 0;

	if (column)
		return place_alone(store, column, NULL);
	if (strcmp(ktally_report_kind(report), "count") == 0)
		status = place_events(store, report);
	if (store->measure_count)
		return status;
	for_each_column(column, report)
		if (!status && !column->unmeasured && count++ < MOST_UNASKED)
			status = panels_place(store, column,
					      (struct placing){"any", NULL, KTALLY_AXIS_LEFT});
	/* Its panel tells why there is nothing to see. */
	column = ktally_report_column(report, 0);
	return !count && column ? place_alone(store, column, NULL) : status;
}

int choice_make(struct store *store, const struct ktally_report *report)
{
	const struct plot_options *options = &store->options;
	bool found = options->left || options->right;
	int status = 0;

	if (options->left)
		status = place_list(store, report, options->left, false);
	if (options->right && !status)
		status = place_list(store, report, options->right, true);
	if (!found)
		status = place_metrics(store, report, &found);
	return found ? status : place_usual(store, report);
}
