// SPDX-License-Identifier: BSD-2-Clause
/* The questions that only DWARF answers. It is large, so it is read when one is asked. */
#include <dwarf.h>
#include <string.h>

#include "base/text.h"
#include "symbols/debug_reader.h"
#include "symbols/pattern.h"
#include "symbols/tables.h"

#define MAX_DEPTH 32
#define MAX_STEPS ((uint64_t)64 << 20)
#define MAX_LINKS 4
#define MAX_ID_OFFSET 4096

struct search {
	bool (*test)(struct search *search, Dwarf_Die *die);
	struct debug_reader reader;
	uint64_t steps;
	struct pattern pattern;
	int id_offset;
	bool found;
};

static const char *text_of(const struct search *search, Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute found;

	return debug_reader_text(&search->reader, dwarf_attr(die, name, &found));
}

static bool holds_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static bool search_children(struct search *search, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth > MAX_DEPTH || dwarf_child(parent, &die))
		return false;
	do {
		if (search->test(search, &die) ||
		    (holds_functions(dwarf_tag(&die)) && search_children(search, &die, depth + 1)))
			return true;
	} while (++search->steps < MAX_STEPS && !dwarf_siblingof(&die, &die));
	return false;
}

static bool search_units(struct search *search, Dwarf *dwarf)
{
	Dwarf_Die unit;

	for (Dwarf_Off at = 0; ++search->steps < MAX_STEPS && debug_next_unit(dwarf, &at, &unit);)
		if (search_children(search, &unit, 0))
			return true;
	return false;
}

static void search_files(void *context)
{
	struct search *search = context;

	search->found = search_units(search, search->reader.own.dwarf) ||
			search_units(search, search->reader.shared.dwarf);
}

static bool search_binary(const struct binary *binary, struct search *search)
{
	debug_reader_open(&search->reader, binary);
	debug_reader_run(&search->reader, search_files, search);
	debug_reader_close(&search->reader);
	return search->found;
}

static bool is_inlined_match(struct search *search, Dwarf_Die *die)
{
	Dwarf_Die declaration = *die;
	Dwarf_Attribute found;
	Dwarf_Word how;

	if (dwarf_tag(die) != DW_TAG_subprogram ||
	    dwarf_formudata(dwarf_attr(die, DW_AT_inline, &found), &how) ||
	    (how != DW_INL_inlined && how != DW_INL_declared_inlined))
		return false;
	for (int i = 0; i < MAX_LINKS; i++) {
		const char *name = text_of(search, &declaration, DW_AT_name);
		const char *mangled = text_of(search, &declaration, DW_AT_linkage_name);

		if ((name && pattern_matches_text(&search->pattern, name)) ||
		    (mangled && pattern_matches_name(&search->pattern, mangled)))
			return true;
		if (!dwarf_formref_die(dwarf_attr(&declaration, DW_AT_specification, &found),
				       &declaration))
			break;
	}
	return false;
}

static int stop_at_first(void *context, const struct function *function, const char *shown)
{
	(void)context, (void)function, (void)shown;
	return 1;
}

bool binary_inlines(struct binary *binary, const char *pattern)
{
	struct search search = {.test = is_inlined_match};

	pattern_prepare(&search.pattern, pattern, text_is_glob(pattern));
	return !binary_match(binary, pattern, stop_at_first, NULL) &&
	       search_binary(binary, &search);
}

static bool is_named(const struct search *search, Dwarf_Die *die, const char *wanted)
{
	const char *name = text_of(search, die, DW_AT_name);

	return name && !strcmp(name, wanted);
}

static bool is_goroutine(struct search *search, Dwarf_Die *die)
{
	Dwarf_Attribute found;
	Dwarf_Word offset;
	Dwarf_Die member;

	if (dwarf_tag(die) != DW_TAG_structure_type || !is_named(search, die, "runtime.g"))
		return false;
	for (int end = dwarf_child(die, &member); !end; end = dwarf_siblingof(&member, &member))
		if (is_named(search, &member, "goid") &&
		    !dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &found),
				     &offset) &&
		    offset < MAX_ID_OFFSET)
			search->id_offset = (int)offset;
	return true;
}

int binary_goroutine_id_offset(const struct binary *binary)
{
	struct search search = {.test = is_goroutine,
				.id_offset = go_id_offset_of_release(binary->go_release)};

	if (binary->is_go)
		search_binary(binary, &search);
	return search.id_offset;
}
