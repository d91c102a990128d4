// SPDX-License-Identifier: BSD-2-Clause
/*
 * $KTALLY_TESTS picks tests by a list of extended globs; a "-" before one leaves those out. The
 * same list as one --filter would cost Criterion a minute in a guest.
 */
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/internal/ordered-set.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_selected(const struct criterion_test *test, const char *list)
{
	char *copy = strdup(list);
	bool wanted = false, left_out = false;
	char name[256];

	snprintf(name, sizeof(name), "%s/%s", test->category, test->name);
	for (char *rest = copy, *glob; (glob = strsep(&rest, " "));) {
		if (glob[0] == '-')
			left_out |= fnmatch(glob + 1, name, FNM_EXTMATCH) == 0;
		else
			wanted |= fnmatch(glob, name, FNM_EXTMATCH) == 0;
	}
	free(copy);
	return wanted && !left_out;
}

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
	const char *list = getenv("KTALLY_TESTS");
	struct criterion_suite_set *suite;
	struct criterion_test *test;

	if (!list)
		return;
	FOREACH_SET(suite, tests->suites)
	{
		if (!suite->tests)
			continue;
		FOREACH_SET(test, suite->tests)
		{
			test->data->disabled |= !is_selected(test, list);
		}
	}
}
