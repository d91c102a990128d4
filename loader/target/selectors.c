// SPDX-License-Identifier: BSD-2-Clause
#include "target/selectors.h"

#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/dict.h"
#include "base/error.h"
#include "base/text.h"

bool selector_is_task(const struct selector *selector)
{
	return selector->kind == KTALLY_SELECT_PROCESS || selector->kind == KTALLY_SELECT_THREAD ||
	       selector->kind == KTALLY_SELECT_COMMAND;
}

int selector_missing(const struct selector *selector, struct ktally_error *error)
{
	bool thread = selector->kind == KTALLY_SELECT_THREAD;

	return fail(error, ESRCH, "there is no running %s %d; \"ps -e%s\" lists them",
		    thread ? "thread" : "process", selector->id, thread ? "T" : "");
}

static int check_task(struct selector *selector, struct ktally_error *error)
{
	bool thread = selector->kind == KTALLY_SELECT_THREAD;

	if (selector->id == 0)
		selector->id = thread ? gettid() : getpid();
	if (selector->id < 0 || (kill(selector->id, 0) && errno == ESRCH))
		return selector_missing(selector, error);
	if (!thread && tgkill(selector->id, selector->id, 0) && errno == ESRCH)
		return fail(error, ESRCH,
			    "%d is a thread, not a process; give it to -t, or its process to -p",
			    selector->id);
	return 0;
}

static int check_path(struct selectors *selectors, struct selector *selector,
		      struct hierarchies *hierarchies, struct ktally_error *error)
{
	int err = hierarchies_resolve(hierarchies, selector->label, &selector->cgroup, error);
	const struct hierarchy *before = selectors->hierarchy;

	if (err)
		return err;
	if (before && before->id != selector->cgroup.hierarchy->id)
		return fail(
			error, EINVAL,
			"cgroup \"%s\" is not in the hierarchy at %s, as an earlier one is; take "
			"all paths from one hierarchy",
			selector->label, before->mount);
	selectors->hierarchy = selector->cgroup.hierarchy;
	return 0;
}

static int check(struct selectors *selectors, struct selector *selector,
		 struct hierarchies *hierarchies, struct ktally_error *error)
{
	if (selector->kind < KTALLY_SELECT_MACHINE || selector->kind > KTALLY_SELECT_COMMAND)
		return fail(error, EINVAL, "unknown kind of selector %d", selector->kind);
	if (selector->label && strlen(selector->label) >= PATH_MAX)
		return fail(error, E2BIG, "a target has over %d bytes", PATH_MAX - 1);
	if (selector->kind == KTALLY_SELECT_MACHINE) {
		selectors->whole_machine = true;
		return 0;
	}
	if (selector_is_task(selector)) {
		selectors->tasks = true;
		return check_task(selector, error);
	}
	if (!selector->label || !selector->label[0])
		return fail(error, EINVAL, "a cgroup, container, pod or unit has an empty name");
	selectors->cgroups = true;
	if (selector->kind == KTALLY_SELECT_CGROUP)
		return check_path(selectors, selector, hierarchies, error);
	if (selector->kind == KTALLY_SELECT_POD &&
	    strchr(selector->label, '/') != strrchr(selector->label, '/'))
		return fail(error, EINVAL,
			    "pod \"%s\" has more than one slash; give NAMESPACE/NAME or NAME",
			    selector->label);
	selectors->names = true;
	return 0;
}

static int add_unless_seen(struct selectors *selectors, struct selector selector, struct dict *seen)
{
	char key[PATH_MAX + 16];
	struct selector *added;
	bool is_new;

	if (selector_is_task(&selector))
		snprintf(key, sizeof(key), "%c%d",
			 selector.kind == KTALLY_SELECT_THREAD ? 't' : 'p', selector.id);
	else
		snprintf(key, sizeof(key), "%d%s", selector.kind,
			 selector.label ? selector.label : "");
	if (!dict_obtain(seen, key, strlen(key), &is_new))
		return -ENOMEM;
	if (!is_new)
		return 0;
	if (!selector.label)
		selector.label = selector_is_task(&selector) ? key + 1 : "all";
	selector.label = arena_copy(&selectors->arena, selector.label);
	added = selector.label ? array_push(selectors->items, selectors->count) : NULL;
	if (!added)
		return -ENOMEM;
	*added = selector;
	return 0;
}

int selectors_import(struct selectors *selectors, const struct ktally_options *options,
		     struct hierarchies *hierarchies, struct ktally_error *error)
{
	struct dict seen = {0};
	int err = 0;

	if (!options->selectors || !options->selector_count)
		return fail(error, EINVAL, "nothing is selected; give at least one selector");
	if (options->selector_count > MAX_SELECTORS)
		return fail(error, E2BIG,
			    "%zu targets are more than the limit of %d; use a glob or their parent",
			    options->selector_count, MAX_SELECTORS);
	for (size_t i = 0; !err && i < options->selector_count; i++) {
		const struct ktally_selector *given = &options->selectors[i];
		struct selector selector = {
			.kind = given->kind, .label = given->name, .id = given->id};

		err = check(selectors, &selector, hierarchies, error);
		if (!err && add_unless_seen(selectors, selector, &seen))
			err = fail_memory(error);
	}
	dict_clear(&seen);
	if (!selectors->hierarchy)
		selectors->hierarchy = hierarchies_default(hierarchies);
	return err;
}

void selectors_free(struct selectors *selectors)
{
	free(selectors->items);
	arena_free(&selectors->arena);
}

/*
 * Matches name by name until either ends, so that no [...] spans a slash. Returns the rest of the
 * pattern, or NULL. systemd puts backslashes in names, so they are no escapes here.
 */
static const char *match_names(const char *pattern, const char *path)
{
	while (*pattern && *path) {
		int glob_length = (int)strcspn(++pattern, "/"), length = (int)strcspn(++path, "/");
		char glob[PATH_MAX], name[PATH_MAX];

		snprintf(glob, sizeof(glob), "%.*s", glob_length, pattern);
		snprintf(name, sizeof(name), "%.*s", length, path);
		if (fnmatch(glob, name, FNM_NOESCAPE))
			return NULL;
		pattern += glob_length;
		path += length;
	}
	return pattern;
}

bool selector_covers(const struct selector *selector, const char *path,
		     const struct identity *identity)
{
	const char *rest;

	if (selector->kind == KTALLY_SELECT_MACHINE)
		return true;
	if (selector_is_task(selector))
		return false;
	if (selector->kind != KTALLY_SELECT_CGROUP)
		return identity_matches(identity, path, selector->kind, selector->label);
	if (!selector->cgroup.glob)
		return path_below(path, selector->cgroup.path) != NULL;
	rest = match_names(selector->cgroup.path, path);
	return rest && !*rest;
}

static bool leads_to(const char *path, const struct cgroup_path *pattern)
{
	return pattern->glob ? match_names(pattern->path, path) : path_below(pattern->path, path);
}

bool selectors_reach_below(const struct selectors *selectors, const char *path)
{
	if (selectors->names)
		return true;
	for (size_t i = 0; i < selectors->count; i++)
		if (selectors->items[i].kind == KTALLY_SELECT_CGROUP &&
		    leads_to(path, &selectors->items[i].cgroup))
			return true;
	return false;
}
