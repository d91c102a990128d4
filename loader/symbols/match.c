// SPDX-License-Identifier: BSD-2-Clause
/* Finding a binary's functions by name. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbols/pattern.h"
#include "symbols/tables.h"

struct walk {
	int (*visit)(void *context, const struct function *function, const char *shown);
	void *context;
	bool found;
};

static bool matches_with_version(const struct pattern *pattern, const struct entry *entry)
{
	char text[SPELLING_SIZE];

	snprintf(text, sizeof(text), "%s@%s", entry->name, entry->version);
	if (pattern_matches_text(pattern, text))
		return true;
	snprintf(text, sizeof(text), "%s@@%s", entry->name, entry->version);
	return !entry->old_version && pattern_matches_text(pattern, text);
}

static bool matches(const struct pattern *pattern, const struct entry *entry)
{
	if (pattern_matches_name(pattern, entry->name))
		return true;
	return entry->version && (entry->superseded || strchr(pattern->text, '@')) &&
	       matches_with_version(pattern, entry);
}

static int visit_entry(struct walk *walk, const struct function *function,
		       const struct entry *entry)
{
	char text[SPELLING_SIZE], versioned[SPELLING_SIZE];
	const char *shown = name_spell(entry->name, SPELLING_SHOWN, text);

	walk->found = true;
	if (!entry->superseded)
		return walk->visit(walk->context, function, shown);
	snprintf(versioned, sizeof(versioned), "%s@%s", shown, entry->version);
	return walk->visit(walk->context, function, versioned);
}

static int walk_matches(const struct binary *binary, const char *text, bool is_glob,
			struct walk *walk)
{
	const struct function *visited = NULL;
	struct pattern pattern;
	int stop = 0;

	pattern_prepare(&pattern, text, is_glob);
	for (size_t i = 0; i < binary->entry_count && !stop; i++) {
		const struct entry *entry = &binary->entries[i];
		const struct function *function = &binary->functions[entry->function];

		if (!entry->name || function == visited || function->is_part ||
		    !matches(&pattern, entry))
			continue;
		visited = function;
		stop = visit_entry(walk, function, entry);
	}
	return stop;
}

int binary_match(struct binary *binary, const char *pattern,
		 int (*visit)(void *context, const struct function *function, const char *shown),
		 void *context)
{
	struct walk walk = {.visit = visit, .context = context};
	bool is_glob = text_is_glob(pattern);
	int stop = 0;

	/* "f(char*)" means that function, if there is one, and not also f(char const*). */
	if (!is_glob || strpbrk(pattern, "([<") || strstr(pattern, "operator*"))
		stop = walk_matches(binary, pattern, false, &walk);
	return is_glob && !walk.found ? walk_matches(binary, pattern, true, &walk) : stop;
}

/* The last part of "ns::f" or "main.f", which people type without the rest. */
static const char *unqualified(const char *name)
{
	const char *last = name;

	for (; *name; name++)
		if (*name == ':' || *name == '.')
			last = name + 1;
	return last;
}

void binary_offer_names(struct binary *binary, struct nearest *nearest)
{
	size_t typed_length = strlen(nearest->typed);
	char text[SPELLING_SIZE];

	for (size_t i = 0; i < binary->entry_count; i++) {
		const struct entry *entry = &binary->entries[i];
		const char *name;
		size_t length;

		if (!entry->name || binary->functions[entry->function].is_part)
			continue;
		name = name_spell(entry->name, SPELLING_BARE, text);
		length = strlen(name);
		if (length < sizeof(nearest->best) && !strcmp(unqualified(name), nearest->typed)) {
			memcpy(nearest->best, name, length + 1);
			nearest->distance = 0;
			return;
		}
		/* Comparing is slow, and a much longer name is near only if it starts alike. */
		if (length <= typed_length + typed_length / 4 + 1 ||
		    text_after(name, nearest->typed))
			nearest_offer(nearest, name);
	}
}
