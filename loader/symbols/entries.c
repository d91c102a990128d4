// SPDX-License-Identifier: BSD-2-Clause
/* Merges what the tables say into one function per address. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/dict.h"
#include "symbols/pattern.h"
#include "symbols/tables.h"

#define MAX_ENTRIES ((size_t)16 << 20)

int entries_charge_name(struct binary *binary, const char *name)
{
	binary->name_bytes += name ? strlen(name) : 0;
	return binary->name_bytes > IMAGE_MAX_TABLE ? -EFBIG : 0;
}

int entries_add(struct binary *binary, struct entry entry)
{
	struct entry *added;

	if (binary->entry_count == MAX_ENTRIES || entries_charge_name(binary, entry.name) ||
	    entries_charge_name(binary, entry.version))
		return -EFBIG;
	if (!image_segment_at(&binary->image, entry.range, PF_X))
		return 0;
	added = array_push(binary->entries, binary->entry_count);
	if (!added)
		return -ENOMEM;
	*added = entry;
	return 0;
}

/* Of aliases, people know "malloc" better than "__libc_malloc" or "cfree". */
static size_t obscurity(const struct entry *entry)
{
	bool hidden = entry->name && entry->name[0] == '_' && entry->name[1] != 'Z';

	if (entry->origin >= ORIGIN_GO)
		return 16 + entry->origin;
	return entry->old_version * 8 + hidden * 4 + entry->origin;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->range.start != b->range.start)
		return a->range.start < b->range.start ? -1 : 1;
	if (obscurity(a) != obscurity(b))
		return obscurity(a) < obscurity(b) ? -1 : 1;
	return a->name && b->name ? strcmp(a->name, b->name) : 0;
}

static int make_functions(struct binary *binary)
{
	struct function *function = NULL;
	uint64_t covered = 0;

	for (size_t i = 0; i < binary->entry_count; i++) {
		struct entry *entry = &binary->entries[i];

		if (!function || function->body.start != entry->range.start) {
			/* Hand-written code may have several unwind entries in one function. */
			if (!entry->name && entry->range.start < covered)
				continue;
			function = array_push(binary->functions, binary->function_count);
			if (!function)
				return -ENOMEM;
			function->name = entry->name;
			function->body = entry->range;
		}
		if (!function->body.size)
			function->body.size = entry->range.size;
		if (covered < function->body.start + function->body.size)
			covered = function->body.start + function->body.size;
		function->indirect |= entry->indirect;
		function->go |= entry->origin == ORIGIN_GO;
		function->go_assembly |= entry->go_assembly;
		entry->function = binary->function_count - 1;
	}
	return 0;
}

/* The length of the owner's name for a cold part, else 0. */
static size_t owner_length(const struct binary *binary, const struct entry *entry)
{
	size_t length;

	if (!entry->name || binary->functions[entry->function].go)
		return 0;
	length = name_without_cold(entry->name);
	return entry->name[length] ? length : 0;
}

/* The functions of a name that has cold parts. */
struct owners {
	struct function *global;
	struct function *local;
	bool several_locals;
};

struct local_key {
	const struct owners *owners;
	uint64_t source_file;
};

static int find_owners(struct binary *binary, struct dict *names, struct dict *locals)
{
	for (size_t i = 0; i < binary->entry_count; i++) {
		const struct entry *entry = &binary->entries[i];
		struct owners *owners =
			entry->name ? dict_find(names, entry->name, strlen(entry->name)) : NULL;
		struct function *function = &binary->functions[entry->function], **local;
		struct local_key key = {owners, entry->source_file};

		if (!owners)
			continue;
		if (!entry->source_file) {
			if (!owners->global || !entry->old_version)
				owners->global = function;
			continue;
		}
		owners->several_locals |= owners->local && owners->local != function;
		owners->local = function;
		local = dict_obtain(locals, &key, sizeof(key), NULL);
		if (!local)
			return -ENOMEM;
		*local = function;
	}
	return 0;
}

static void tie_part(struct function *part, const struct owners *owners, uint32_t source_file,
		     const struct dict *locals)
{
	struct local_key key = {owners, source_file};
	struct function **local = dict_find(locals, &key, sizeof(key));
	struct function *owner = local ? *local : owners->global;

	/* The linker turns hidden functions into local ones, away from their source file. */
	if (!owner && !owners->several_locals)
		owner = owners->local;
	if (owner == part)
		return;
	part->is_part = true;
	part->owner = owner;
	if (owner && !owner->cold.start)
		owner->cold = part->body;
	else if (owner && owner->cold.start + owner->cold.size == part->body.start)
		owner->cold.size += part->body.size;
}

static int tie_cold_parts(struct binary *binary)
{
	struct dict names = {.value_size = sizeof(struct owners)};
	struct dict locals = {.value_size = sizeof(struct function *)};
	int err = 0;

	for (size_t i = 0; i < binary->entry_count && !err; i++) {
		size_t length = owner_length(binary, &binary->entries[i]);

		if (length && !dict_obtain(&names, binary->entries[i].name, length, NULL))
			err = -ENOMEM;
	}
	if (!err && names.count)
		err = find_owners(binary, &names, &locals);
	for (size_t i = 0; i < binary->entry_count && !err && names.count; i++) {
		const struct entry *entry = &binary->entries[i];
		size_t length = owner_length(binary, entry);

		if (length)
			tie_part(&binary->functions[entry->function],
				 dict_find(&names, entry->name, length), entry->source_file,
				 &locals);
	}
	dict_clear(&names);
	dict_clear(&locals);
	return err;
}

static int mark_superseded(struct binary *binary)
{
	struct dict has_default = {.value_size = sizeof(bool)};
	int err = 0;

	for (size_t i = 0; i < binary->entry_count && !err; i++) {
		const struct entry *entry = &binary->entries[i];

		if (entry->old_version &&
		    !dict_obtain(&has_default, entry->name, strlen(entry->name), NULL))
			err = -ENOMEM;
	}
	for (int pass = 0; pass < 2 && has_default.count; pass++) {
		for (size_t i = 0; i < binary->entry_count; i++) {
			struct entry *entry = &binary->entries[i];
			bool *found = entry->version ? dict_find(&has_default, entry->name,
								 strlen(entry->name))
						     : NULL;

			if (found && entry->old_version)
				entry->superseded = *found;
			else if (found)
				*found = true;
		}
	}
	dict_clear(&has_default);
	return err;
}

int entries_merge(struct binary *binary)
{
	int err;

	if (!binary->entry_count)
		return 0;
	qsort(binary->entries, binary->entry_count, sizeof(*binary->entries), compare_entries);
	err = make_functions(binary);
	if (!err)
		err = tie_cold_parts(binary);
	return err ? err : mark_superseded(binary);
}
