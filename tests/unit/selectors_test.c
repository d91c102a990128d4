// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "support/random.h"
#include "support/scratch.h"
#include "target/selectors.h"

static char *root;
static struct hierarchy mounts[2];
static struct hierarchies hierarchies = {.items = mounts, .count = 2};
static struct selectors selectors;
static struct ktally_error error;
static const struct identity nobody;

static void make_mounts(void)
{
	root = scratch_create();
	scratch_write(root, "v2/shop/web/cgroup.procs", "");
	scratch_write(root, "pids/shop/cgroup.procs", "");
	mounts[0] = (struct hierarchy){arena_format(&hierarchies.arena, "%s/v2", root), "", "", 0};
	mounts[1] = (struct hierarchy){arena_format(&hierarchies.arena, "%s/pids", root), "",
				       "pids", 1};
}

static void remove_mounts(void)
{
	selectors_free(&selectors);
	arena_free(&hierarchies.arena);
	scratch_remove(root);
}

TestSuite(selectors, .init = make_mounts, .fini = remove_mounts);

static int import_list(const struct ktally_selector *list, size_t count)
{
	struct ktally_options options = {.selectors = list, .selector_count = count};

	selectors_free(&selectors);
	selectors = (struct selectors){0};
	return selectors_import(&selectors, &options, &hierarchies, &error);
}

static int import_one(enum ktally_selector_kind kind, int id, const char *name)
{
	return import_list(&(struct ktally_selector){kind, id, name}, 1);
}

static bool covers(const char *path)
{
	return selector_covers(&selectors.items[0], path, &nobody);
}

Test(selectors, repeats_are_dropped_and_rows_are_labelled)
{
	const struct ktally_selector list[] = {
		{KTALLY_SELECT_PROCESS, 0, NULL},   {KTALLY_SELECT_PROCESS, getpid(), "again"},
		{KTALLY_SELECT_THREAD, 0, "main"},  {KTALLY_SELECT_CGROUP, 0, "shop/"},
		{KTALLY_SELECT_CGROUP, 0, "shop/"}, {KTALLY_SELECT_MACHINE, 0, NULL},
	};

	cr_assert_eq(import_list(list, ARRAY_SIZE(list)), 0, "%s", error.message);
	cr_assert_eq(selectors.count, 4);
	cr_expect_str_eq(selectors.items[0].label,
			 arena_format(&hierarchies.arena, "%d", getpid()));
	cr_expect_eq(selectors.items[1].id, gettid());
	cr_expect_str_eq(selectors.items[1].label, "main");
	cr_expect_str_eq(selectors.items[2].label, "shop/");
	cr_expect_str_eq(selectors.items[3].label, "all");
	cr_expect(selectors.tasks && selectors.cgroups && selectors.whole_machine);
	cr_expect_not(selectors.names);
}

static void *select_own_id_as_process(void *result)
{
	*(int *)result = import_one(KTALLY_SELECT_PROCESS, gettid(), NULL);
	return NULL;
}

Test(selectors, bad_requests_are_refused)
{
	const struct ktally_selector mixed[] = {{KTALLY_SELECT_CGROUP, 0, "/shop"},
						{KTALLY_SELECT_CGROUP, 0, mounts[1].mount}};
	pthread_t thread;
	int result;

	cr_expect_eq(import_list(mixed, 0), -EINVAL);
	cr_expect_eq(import_list(mixed, MAX_SELECTORS + 1), -E2BIG);
	cr_expect_eq(import_list(mixed, 2), -EINVAL);
	cr_expect(strstr(error.message, "one hierarchy"), "%s", error.message);
	cr_expect_eq(import_one(0, 0, "x"), -EINVAL);
	cr_expect_eq(import_one(KTALLY_SELECT_UNIT, 0, ""), -EINVAL);
	cr_expect_eq(import_one(KTALLY_SELECT_CGROUP, 0, NULL), -EINVAL);
	cr_expect_eq(import_one(KTALLY_SELECT_CGROUP, 0, "/absent"), -ENOENT);
	cr_expect_eq(import_one(KTALLY_SELECT_POD, 0,
				arena_format(&hierarchies.arena, "%*s", PATH_MAX, "x")),
		     -E2BIG);
	cr_expect_eq(import_one(KTALLY_SELECT_PROCESS, -1, NULL), -ESRCH);
	cr_expect_eq(import_one(KTALLY_SELECT_THREAD, INT_MAX, NULL), -ESRCH);
	cr_assert_eq(pthread_create(&thread, NULL, select_own_id_as_process, &result), 0);
	pthread_join(thread, NULL);
	cr_expect(result == -ESRCH && strstr(error.message, "is a thread"), "%s", error.message);
}

Test(selectors, path_covers_its_subtree_alone)
{
	cr_assert_eq(import_one(KTALLY_SELECT_CGROUP, 0, "/shop/web"), 0);
	cr_expect(covers("/shop/web") && covers("/shop/web/a"));
	cr_expect(!covers("") && !covers("/shop") && !covers("/shop/website"));
	cr_expect(selectors_reach_below(&selectors, "/shop"));
	cr_expect_not(selectors_reach_below(&selectors, "/sho"));
}

Test(selectors, glob_matches_name_by_name_with_no_escapes)
{
	cr_assert_eq(import_one(KTALLY_SELECT_CGROUP, 0, "/s*/a\\x2d?"), 0);
	cr_expect(covers("/shop/a\\x2db") && covers("/s/a\\x2db/deeper"));
	cr_expect(!covers("/shop/x/a\\x2db") && !covers("/shop/ax2db") && !covers("/shop"));
	cr_expect_not(selectors_reach_below(&selectors, "/other"));
	cr_expect_not(selectors_reach_below(&selectors, "/shop/b"));
}

Test(selectors, container_can_appear_anywhere_and_a_process_nowhere)
{
	cr_assert_eq(import_one(KTALLY_SELECT_CONTAINER, 0, "web"), 0);
	cr_expect(selectors_reach_below(&selectors, "/any") && !covers("/any"));
	cr_assert_eq(import_one(KTALLY_SELECT_PROCESS, 0, NULL), 0);
	cr_expect(!selectors_reach_below(&selectors, "") && !covers(""));
}

static void random_path(char path[64], const char *const *names, size_t count, uint64_t *seed)
{
	int used = 0;

	for (uint64_t depth = random_next(seed) % 4 + 1; depth; depth--)
		used += snprintf(path + used, 64 - used, "/%s", names[random_next(seed) % count]);
}

/* The kernel ignores a whole subtree on this answer, so a wrong "no" would lose counts silently. */
Test(selectors, every_ancestor_of_a_covered_path_is_covered_or_reaches_it)
{
	static const char *const names[] = {"a", "b", "ab", ".a", "a\\b", "[a"};
	static const char *const globs[] = {"a",    "b",    "*",    "?",  "a*", "*b",
					    "[ab]", "[!a]", "a\\b", "[a", "**"};
	char pattern[64], path[64];
	struct selector selector = {.kind = KTALLY_SELECT_CGROUP, .cgroup.path = pattern};
	const struct selectors one = {.items = &selector, .count = 1};
	uint64_t seed = 1;
	int checked = 0;

	for (int round = 0; round < 50000; round++) {
		selector.cgroup.glob = round % 4;
		random_path(pattern, globs, selector.cgroup.glob ? ARRAY_SIZE(globs) : 2, &seed);
		random_path(path, names, ARRAY_SIZE(names), &seed);
		if (!selector_covers(&selector, path, &nobody))
			continue;
		for (char *slash; (slash = strrchr(path, '/')); checked++) {
			*slash = '\0';
			if (!selector_covers(&selector, path, &nobody) &&
			    !selectors_reach_below(&one, path))
				cr_assert_fail("\"%s\" is cut off at \"%s\"", pattern, path);
		}
	}
	cr_expect_gt(checked, 5000);
}
