// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/debug_reader.h"

#include <string.h>

#include "base/text.h"
#include "symbols/guarded_dwarf.h"
#include "symbols/image_elf.h"
#include "symbols/tables.h"

#define MAX_DEBUG_BYTES ((uint64_t)2 << 30)

/* The "info" of ".debug_info", or an empty string. */
static const char *kind_of(const struct image *image, size_t index)
{
	const char *name = image_section_name(image, &image->sections[index]);
	const char *kind = text_after(name, name[0] && name[1] == 'z' ? ".zdebug_" : ".debug_");

	return kind ? kind : "";
}

static bool is_needed(const char *kind)
{
	static const char *const needed[] = {"info",	 "abbrev",   "str",  "str_offsets",
					     "line",	 "line_str", "addr", "ranges",
					     "rnglists", "types"};

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!strcmp(kind, needed[i]))
			return true;
	return false;
}

/*
 * That spares inflating them, and without .gnu_debugaltlink and .debug_sup libdw does not open the
 * paths in them, which would be outside the root.
 */
static void hide_other_sections(Elf *elf, const struct image *image)
{
	for (size_t i = 1; i < image->section_count; i++)
		if (!is_needed(kind_of(image, i)))
			image_elf_hide(elf, image, i);
}

/* libdw reads and inflates whole the sections that it sees. */
static bool is_bounded(Elf *elf, const struct image *image)
{
	uint64_t left = MAX_DEBUG_BYTES, stored = 0;

	for (size_t i = 1; i < image->section_count; i++) {
		const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, i));
		uint64_t size;

		if (!section || section->sh_type == SHT_NOBITS)
			continue;
		size = image_elf_load(elf, image, i, left);
		stored += section->sh_size;
		/* Only sections that share their bytes add up to more than the file. */
		if (size > left || stored > image->size)
			return false;
		left -= size;
	}
	return true;
}

static void find_texts(struct debug_file *file, const struct image *image)
{
	for (size_t i = 0; i < image->section_count; i++) {
		const char *kind = kind_of(image, i);
		bool only_text = !strcmp(kind, "str") || !strcmp(kind, "line_str");
		Elf_Data *data;

		if (!only_text && strcmp(kind, "info"))
			continue;
		data = elf_getdata(elf_getscn(file->elf, i), NULL);
		if (!data || !data->d_buf || !data->d_size)
			continue;
		/* libdw measures the names in line tables itself. */
		if (only_text)
			((char *)data->d_buf)[data->d_size - 1] = '\0';
		if (file->text_count < MAX_TEXT_SECTIONS)
			file->texts[file->text_count++] = (struct bytes){data->d_buf, data->d_size};
	}
}

/* libdw passes over a section that libelf cannot inflate, as with zstd before elfutils 0.189. */
static bool is_all_inflated(Elf *elf, const struct image *image)
{
	for (size_t i = 1; i < image->section_count; i++) {
		const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, i));

		if (section && section->sh_type != SHT_NOBITS && section->sh_flags & SHF_COMPRESSED)
			return false;
	}
	return true;
}

static const char *open_dwarf(struct debug_file *file, const struct image *image)
{
	file->elf = image_elf(image);
	if (!file->elf)
		return IMAGE_ELF_REFUSED;
	hide_other_sections(file->elf, image);
	if (!is_bounded(file->elf, image))
		return IMAGE_ELF_TOO_LARGE;
	file->dwarf = guarded_dwarf_begin(file->elf);
	if (file->dwarf)
		find_texts(file, image);
	if (!is_all_inflated(file->elf, image))
		return "libelf cannot inflate its debug information; zstd needs elfutils 0.189";
	return file->dwarf ? NULL : "libdw cannot read its debug information";
}

static bool has_entries(const struct image *image)
{
	for (size_t i = 0; i < image->section_count; i++)
		if (!strcmp(kind_of(image, i), "info") &&
		    image->sections[i].sh_type != SHT_NOBITS && image->sections[i].sh_size)
			return true;
	return false;
}

/* Returns why the DWARF that is there cannot be had, or NULL. */
static const char *file_open(struct debug_file *file, const struct image *image)
{
	const char *problem = image->section_count ? open_dwarf(file, image) : NULL;

	return has_entries(image) ? problem : NULL;
}

void debug_reader_open(struct debug_reader *reader, const struct binary *binary)
{
	*reader = (struct debug_reader){0};
	reader->problem = file_open(&reader->own, &binary->debug);
	if (!reader->own.dwarf) {
		const char *problem;

		elf_end(reader->own.elf);
		reader->own.elf = NULL;
		problem = file_open(&reader->own, &binary->image);
		if (problem || reader->own.dwarf)
			reader->problem = problem;
	}
	file_open(&reader->shared, &binary->shared_debug);
	if (reader->own.dwarf && reader->shared.dwarf)
		dwarf_setalt(reader->own.dwarf, reader->shared.dwarf);
}

bool debug_reader_run(struct debug_reader *reader, void (*work)(void *context), void *context)
{
	if (!reader->abandoned && !guarded_dwarf_run(work, context)) {
		reader->abandoned = true;
		reader->problem = GUARDED_DWARF_STARVED;
	}
	return !reader->abandoned;
}

void debug_reader_close(struct debug_reader *reader)
{
	if (!reader->abandoned) {
		dwarf_end(reader->own.dwarf);
		dwarf_end(reader->shared.dwarf);
	}
	elf_end(reader->own.elf);
	elf_end(reader->shared.elf);
}

static bool holds_text(const struct debug_file *file, const char *text)
{
	for (size_t i = 0; i < file->text_count; i++)
		if (bytes_string(file->texts[i], (uintptr_t)text - (uintptr_t)file->texts[i].data))
			return true;
	return false;
}

const char *debug_reader_text(const struct debug_reader *reader, Dwarf_Attribute *attribute)
{
	const char *text = dwarf_formstring(attribute);

	return holds_text(&reader->own, text) || holds_text(&reader->shared, text) ? text : NULL;
}

bool debug_next_unit(Dwarf *dwarf, Dwarf_Off *at, Dwarf_Die *unit)
{
	Dwarf_Off next;
	size_t header;

	while (dwarf && !dwarf_nextcu(dwarf, *at, &next, &header, NULL, NULL, NULL) && next > *at) {
		bool found = dwarf_offdie(dwarf, *at + header, unit);

		*at = next;
		if (found)
			return true;
	}
	return false;
}
