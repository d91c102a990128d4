// SPDX-License-Identifier: BSD-2-Clause
/* Units are found by their own ranges, as clang writes no .debug_aranges, and indexed when hit. */
#include "symbols/source_lines.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/debug_reader.h"
#include "symbols/spans.h"
#include "symbols/tables.h"

#define MAX_NESTING 512
#define MAX_STEPS ((uint64_t)256 << 20)
#define MAX_SPANS ((size_t)32 << 20)
#define NO_SCOPE UINT32_MAX

/* A function with code, or an inlined call. */
struct scope {
	Dwarf_Off offset;
	uint32_t caller;
	uint32_t depth;
};

struct unit {
	Dwarf_Die die;
	bool indexed;
	const char *directory;
	Dwarf_Files *files;
	struct scope *scopes;
	size_t scope_count;
	struct spans spans;
};

struct source_lines {
	const struct binary *binary;
	struct debug_reader reader;
	struct unit *units;
	size_t unit_count;
	struct spans spans;
	uint64_t steps;
	size_t span_total;
};

/* The arguments and result of what runs under the reader's guard. */
struct question {
	struct source_lines *lines;
	uint64_t address;
	struct source_place *places;
	int answer;
};

/* Returns how many were added, or -ENOMEM. */
static int add_ranges(struct source_lines *lines, struct spans *spans, Dwarf_Die *die,
		      struct span span)
{
	Dwarf_Addr base;
	ptrdiff_t at = 0;
	int count = 0;

	while (++lines->steps < MAX_STEPS && lines->span_total < MAX_SPANS &&
	       (at = dwarf_ranges(die, at, &base, &span.start, &span.end)) > 0) {
		struct span *added;

		/* Linkers move the code that they drop to address 0 or 1. */
		if (span.start <= 1 || span.start >= span.end ||
		    !image_segment_at(&lines->binary->image, (struct code_range){span.start, 1},
				      PF_X))
			continue;
		added = array_push(spans->items, spans->count);
		if (!added)
			return -ENOMEM;
		*added = span;
		lines->span_total++;
		count++;
	}
	return count;
}

/* Makes `*scope` the new one, if the entry has code. */
static int add_scope(struct source_lines *lines, struct unit *unit, Dwarf_Die *die, uint32_t *scope)
{
	uint32_t caller = dwarf_tag(die) == DW_TAG_inlined_subroutine ? *scope : NO_SCOPE;
	uint32_t depth = caller == NO_SCOPE ? 0 : unit->scopes[caller].depth + 1;
	struct span span = {.item = unit->scope_count, .depth = depth};
	int count = depth < MAX_SOURCE_PLACES ? add_ranges(lines, &unit->spans, die, span) : 0;
	struct scope *added;

	if (count <= 0)
		return count;
	added = array_push(unit->scopes, unit->scope_count);
	if (!added) {
		unit->spans.count -= count;
		return -ENOMEM;
	}
	*added = (struct scope){dwarf_dieoffset(die), caller, depth};
	*scope = span.item;
	return 0;
}

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static int index_children(struct source_lines *lines, struct unit *unit, Dwarf_Die *parent,
			  uint32_t outer, int nesting)
{
	Dwarf_Die die;
	int err = 0;

	if (nesting > MAX_NESTING || dwarf_child(parent, &die))
		return 0;
	do {
		int tag = dwarf_tag(&die);
		uint32_t scope = outer;

		if (tag == DW_TAG_subprogram ||
		    (tag == DW_TAG_inlined_subroutine && outer != NO_SCOPE))
			err = add_scope(lines, unit, &die, &scope);
		if (!err && may_hold_code(tag))
			err = index_children(lines, unit, &die, scope, nesting + 1);
	} while (!err && ++lines->steps < MAX_STEPS && !dwarf_siblingof(&die, &die));
	return err;
}

static int index_unit(struct source_lines *lines, struct unit *unit)
{
	int err = index_children(lines, unit, &unit->die, NO_SCOPE, 0);
	Dwarf_Attribute found;
	bool has_directory = dwarf_attr(&unit->die, DW_AT_comp_dir, &found);

	spans_sort(&unit->spans);
	unit->indexed = true;
	unit->directory = has_directory ? debug_reader_text(&lines->reader, &found) : NULL;
	/* libdw would read past the end of a directory that has none. */
	if ((has_directory && !unit->directory && dwarf_formstring(&found)) ||
	    dwarf_getsrcfiles(&unit->die, &unit->files, NULL))
		unit->files = NULL;
	return err;
}

static int find_units(struct source_lines *lines)
{
	Dwarf_Die die;

	for (Dwarf_Off at = 0; debug_next_unit(lines->reader.own.dwarf, &at, &die);) {
		struct span span = {.item = lines->unit_count};
		int count = add_ranges(lines, &lines->spans, &die, span);
		struct unit *unit;

		if (!count)
			continue;
		unit = count > 0 ? array_push(lines->units, lines->unit_count) : NULL;
		if (!unit)
			return -ENOMEM;
		unit->die = die;
	}
	spans_sort(&lines->spans);
	return 0;
}

static void answer_units(void *context)
{
	struct question *question = context;

	question->answer = find_units(question->lines);
}

struct source_lines *source_lines_open(const struct binary *binary)
{
	struct source_lines *lines = calloc(1, sizeof(*lines));
	struct question question = {.lines = lines};

	if (!lines)
		return NULL;
	lines->binary = binary;
	debug_reader_open(&lines->reader, binary);
	debug_reader_run(&lines->reader, answer_units, &question);
	if (!question.answer)
		return lines;
	source_lines_close(lines);
	return NULL;
}

void source_lines_close(struct source_lines *lines)
{
	if (!lines)
		return;
	for (size_t i = 0; i < lines->unit_count; i++) {
		free(lines->units[i].scopes);
		free(lines->units[i].spans.items);
	}
	free(lines->units);
	free(lines->spans.items);
	debug_reader_close(&lines->reader);
	free(lines);
}

static uint32_t number_of(Dwarf_Attribute *attribute)
{
	Dwarf_Word number;

	return dwarf_formudata(attribute, &number) ? 0 : (uint32_t)number;
}

static const char *symbol_of(const struct source_lines *lines, Dwarf_Die *die)
{
	Dwarf_Attribute found;
	const char *name = debug_reader_text(
		&lines->reader,
		dwarf_attr_integrate(die, DW_AT_linkage_name, &found)
			?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &found));

	/* In C it is an internal alias, such as __GI_memcpy. */
	if (name && (text_after(name, "_Z") || text_after(name, "_R")))
		return name;
	return debug_reader_text(&lines->reader, dwarf_attr_integrate(die, DW_AT_name, &found));
}

static struct source_place place_in(const struct unit *unit, const char *file, uint32_t line)
{
	const char *rest = file && unit->directory ? text_after(file, unit->directory) : NULL;
	bool whole = !file || file[0] == '/' || (rest && rest[0] == '/');

	return (struct source_place){
		.directory = whole ? NULL : unit->directory, .file = file, .line = line};
}

static struct source_place place_of_address(struct unit *unit, uint64_t address)
{
	Dwarf_Line *row = unit->files ? dwarf_getsrc_die(&unit->die, address) : NULL;
	int line;

	if (!row || dwarf_lineno(row, &line))
		return (struct source_place){0};
	return place_in(unit, dwarf_linesrc(row, NULL, NULL), line);
}

static struct source_place place_of_call(const struct unit *unit, Dwarf_Die *call)
{
	Dwarf_Attribute found;
	const char *file = NULL;

	if (unit->files && dwarf_attr(call, DW_AT_call_file, &found))
		file = dwarf_filesrc(unit->files, number_of(&found), NULL, NULL);
	return place_in(unit, file, number_of(dwarf_attr(call, DW_AT_call_line, &found)));
}

static int find_places(struct source_lines *lines, uint64_t address, struct source_place *places)
{
	const struct span *span = spans_find(&lines->spans, address);
	struct unit *unit = span ? &lines->units[span->item] : NULL;
	Dwarf_Attribute found;
	Dwarf_Die die;
	int count = 1;

	if (!unit)
		return 0;
	if (!unit->indexed && index_unit(lines, unit))
		return -ENOMEM;
	places[0] = place_of_address(unit, address);
	span = spans_find(&unit->spans, address);
	if (!span)
		return count;
	for (const struct scope *scope = &unit->scopes[span->item];
	     dwarf_offdie(lines->reader.own.dwarf, scope->offset, &die);
	     scope = &unit->scopes[scope->caller]) {
		places[count - 1].symbol = symbol_of(lines, &die);
		places[count - 1].first_line =
			number_of(dwarf_attr_integrate(&die, DW_AT_decl_line, &found));
		if (scope->caller == NO_SCOPE)
			break;
		places[count++] = place_of_call(unit, &die);
	}
	return count;
}

static void answer_places(void *context)
{
	struct question *question = context;

	question->answer = find_places(question->lines, question->address, question->places);
}

int source_lines_find(struct source_lines *lines, uint64_t address,
		      struct source_place places[MAX_SOURCE_PLACES])
{
	struct question question = {.lines = lines, .address = address, .places = places};

	debug_reader_run(&lines->reader, answer_places, &question);
	return question.answer;
}

const char *source_lines_problem(const struct source_lines *lines)
{
	return lines->reader.problem;
}
