// SPDX-License-Identifier: BSD-2-Clause
/* The group files of Debian's likwid package. */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "metrics/group.h"

#define LIKWID_GROUPS "/usr/share/likwid/perfgroups/"

/* In each, a formula names a counter that the file's EVENTSET lacks. */
static const char *const likwid_faults[] = {
	"ivybridgeEP/UNCORECLOCK.txt:80:29: unknown name \"IBOX0\"",
	"phi/VECTOR2.txt:10:26: unknown name \"VPU_STALL_REG\"", /* the event of PMC1 */
	"power8/CPISTACK1.txt:17:28: unknown name \"PM5\" (did you mean \"PMC5\"?)",
	"zen3/L2CACHE.txt:13:22: unknown name \"FIXC1\"",
	"zen3/L3CACHE.txt:12:6: unknown name \"FIXC1\"",
};

/* likwid's own reading: a line a metric, up to a blank line, with the formula as its last word. */
static void expect_likwid_reading(const struct group *group, const char *path)
{
	FILE *file = fopen(path, "r");
	size_t capacity = 0, count = 0;
	char *line = NULL;

	while (getline(&line, &capacity, file) > 0 && !text_after(line, "METRICS"))
		continue;
	while (getline(&line, &capacity, file) > 0 && !text_after(line, "LONG")) {
		char *last = NULL, *rest = NULL;

		for (char *word = strtok_r(line, " \t\n", &rest); word;
		     word = strtok_r(NULL, " \t\n", &rest))
			last = word;
		if (!last)
			break;
		if (*line == '#')
			continue;
		/* This one has a space within its formulas, which likwid misreads. */
		if (count >= group->metric_count ||
		    (strcmp(group->metrics[count].formula.text, last) != 0 &&
		     !text_ends_with(path, "/ivybridgeEP/CACHES.txt")))
			cr_expect_fail("%s: metric %zu is not %s", path, count, last);
		count++;
	}
	cr_expect_eq(count, group->metric_count, "%s", path);
	free(line);
	fclose(file);
}

Test(group_likwid, each_file_is_read_or_has_a_known_fault)
{
	glob_t files;

	if (glob(LIKWID_GROUPS "*/*.txt", 0, NULL, &files))
		cr_skip_test("likwid is not installed");
	cr_expect_gt(files.gl_pathc, 600);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct ktally_error error;
		struct group group = {0};
		bool known = false;

		if (!group_load(&group, files.gl_pathv[i], &error)) {
			expect_likwid_reading(&group, files.gl_pathv[i]);
		} else {
			for (size_t j = 0; j < ARRAY_SIZE(likwid_faults); j++)
				known |= strstr(error.message, likwid_faults[j]) != NULL;
			cr_expect(known, "%s", error.message);
		}
		group_free(&group);
	}
	globfree(&files);
}
