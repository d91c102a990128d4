// SPDX-License-Identifier: BSD-2-Clause
/* The questions that only DWARF answers. It is large, so it is read when one is asked. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/pattern.h"
#include "symbols/tables.h"

#define MAX_DEBUG_BYTES ((uint64_t)2 << 30)
#define MAX_DEPTH 32
#define MAX_STEPS ((uint64_t)64 << 20)
#define MAX_TEXT_SECTIONS 8
#define MAX_LINKS 4
#define MAX_ID_OFFSET 4096

struct reader {
	Elf *elf;
	Dwarf *dwarf;
	struct bytes texts[MAX_TEXT_SECTIONS]; /* the sections that strings may be in */
	size_t text_count;
};

struct search {
	bool (*test)(struct search *search, Dwarf_Die *die);
	struct reader own, shared;
	uint64_t steps;
	struct pattern pattern;
	int id_offset;
};

/* libdw reads and inflates all debug sections at once. */
static bool is_bounded(const struct image *image)
{
	uint64_t total = 0;

	for (size_t i = 0; i < image->section_count; i++) {
		const Elf64_Shdr *section = &image->sections[i];
		bool old_style = text_after(image_section_name(image, section), ".zdebug");
		uint64_t size = section->sh_size, start[2] = {0};

		if (section->sh_flags & SHF_ALLOC && !old_style &&
		    !text_after(image_section_name(image, section), ".debug"))
			continue;
		if (old_style || section->sh_flags & SHF_COMPRESSED) {
			if (size > MAX_DEBUG_BYTES ||
			    pread(image->fd, start, sizeof(start), (off_t)section->sh_offset) !=
				    sizeof(start))
				return false;
			total += size;
			size = old_style ? __builtin_bswap64(start[0] >> 32 | start[1] << 32)
					 : start[1];
		}
		if (size > MAX_DEBUG_BYTES)
			return false;
		total += size;
	}
	return image->section_count && total <= MAX_DEBUG_BYTES;
}

static void find_texts(struct reader *reader, const struct image *image)
{
	for (size_t i = 0; i < image->section_count && reader->text_count < MAX_TEXT_SECTIONS;
	     i++) {
		const char *name = image_section_name(image, &image->sections[i]);
		const char *kind =
			text_after(name, name[0] && name[1] == 'z' ? ".zdebug_" : ".debug_");
		Elf_Data *data;

		if (!kind ||
		    (strcmp(kind, "str") && strcmp(kind, "line_str") && strcmp(kind, "info")))
			continue;
		data = elf_getdata(elf_getscn(reader->elf, i), NULL);
		if (data)
			reader->texts[reader->text_count++] =
				(struct bytes){data->d_buf, data->d_size};
	}
}

/* libdw does not check that a string ends within its section. */
static bool holds_text(const struct reader *reader, const char *text)
{
	for (size_t i = 0; i < reader->text_count; i++)
		if (bytes_string(reader->texts[i],
				 (uintptr_t)text - (uintptr_t)reader->texts[i].data))
			return true;
	return false;
}

static struct reader reader_open(const struct image *image)
{
	struct reader reader = {0};

	if (!is_bounded(image) || elf_version(EV_CURRENT) == EV_NONE)
		return reader;
	/* dwarf_begin() would map the file. */
	reader.elf = elf_begin(image->fd, ELF_C_READ, NULL);
	if (reader.elf)
		reader.dwarf = dwarf_begin_elf(reader.elf, DWARF_C_READ, NULL);
	if (reader.dwarf)
		find_texts(&reader, image);
	return reader;
}

static void reader_close(struct reader reader)
{
	dwarf_end(reader.dwarf);
	elf_end(reader.elf);
}

/* NULL also if it is in a shared file that we lack: libdw would look outside the root for that. */
static Dwarf_Attribute *attribute(const struct search *search, Dwarf_Die *die, unsigned int name,
				  Dwarf_Attribute *found)
{
	if (!dwarf_attr(die, name, found))
		return NULL;
	switch (dwarf_whatform(found)) {
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_strp_sup:
		if (!search->shared.dwarf || dwarf_cu_getdwarf(die->cu) != search->own.dwarf)
			return NULL;
		return found;
	default:
		return found;
	}
}

static const char *text_of(const struct search *search, Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute found;
	const char *text = dwarf_formstring(attribute(search, die, name, &found));

	return holds_text(&search->own, text) || holds_text(&search->shared, text) ? text : NULL;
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

/* Walks units by offset, as the newer calls open split DWARF files by the paths in it. */
static bool search_units(struct search *search, Dwarf *dwarf)
{
	Dwarf_Off next;
	size_t header;
	Dwarf_Die unit;

	for (Dwarf_Off at = 0;
	     dwarf && ++search->steps < MAX_STEPS &&
	     !dwarf_nextcu(dwarf, at, &next, &header, NULL, NULL, NULL) && next > at;
	     at = next)
		if (dwarf_offdie(dwarf, at + header, &unit) && search_children(search, &unit, 0))
			return true;
	return false;
}

static bool search_binary(const struct binary *binary, struct search *search)
{
	bool found;

	search->own = reader_open(binary->debug.fd >= 0 ? &binary->debug : &binary->image);
	search->shared = reader_open(&binary->shared_debug);
	if (search->own.dwarf && search->shared.dwarf)
		dwarf_setalt(search->own.dwarf, search->shared.dwarf);
	found = search_units(search, search->own.dwarf) ||
		search_units(search, search->shared.dwarf);
	reader_close(search->own);
	reader_close(search->shared);
	return found;
}

static bool is_inlined_match(struct search *search, Dwarf_Die *die)
{
	Dwarf_Die declaration = *die;
	Dwarf_Attribute found;
	Dwarf_Word how;

	if (dwarf_tag(die) != DW_TAG_subprogram ||
	    dwarf_formudata(attribute(search, die, DW_AT_inline, &found), &how) ||
	    (how != DW_INL_inlined && how != DW_INL_declared_inlined))
		return false;
	for (int i = 0; i < MAX_LINKS; i++) {
		const char *name = text_of(search, &declaration, DW_AT_name);
		const char *mangled = text_of(search, &declaration, DW_AT_linkage_name);

		if ((name && pattern_matches_text(&search->pattern, name)) ||
		    (mangled && pattern_matches_name(&search->pattern, mangled)))
			return true;
		if (!dwarf_formref_die(attribute(search, &declaration, DW_AT_specification, &found),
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
		    !dwarf_formudata(attribute(search, &member, DW_AT_data_member_location, &found),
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
