// SPDX-License-Identifier: BSD-2-Clause
/* What a Go program's data says about its runtime. */
#include <stdlib.h>
#include <string.h>

#include "symbols/tables.h"

#define BUILD_ID_NOTE 4
#define BUILD_INFO_MAGIC "\xff Go buildinf:"
#define BUILD_INFO_FLAGS 15
#define BUILD_INFO_INLINE 2
/* In runtime.moduledata: after the table's address, six slices, findfunctab, minpc and maxpc. */
#define MODULE_TEXT (22 * 8)
#define MAX_MODULE_CANDIDATES 16

/* Some linkers leave a pointer 0 in the file, and its value in a relocation. */
static uint64_t pointer_at(const struct binary *binary, uint64_t address)
{
	uint64_t value =
		bytes_number(image_at(&binary->image, (struct code_range){address, 8}, 0), 0, 8);
	Elf64_Rela item;

	for (uint64_t at = 0; !value && bytes_copy(&item, binary->relocations, at, sizeof(item));
	     at += sizeof(item))
		if (item.r_offset == address)
			value = item.r_addend;
	return value;
}

static int read_release(const struct binary *binary, struct bytes info)
{
	struct cursor cursor = {.bytes = info, .at = 32};
	char text[32] = "";
	const char *release;
	uint64_t length;

	if (bytes_number(info, BUILD_INFO_FLAGS, 1) & BUILD_INFO_INLINE) {
		length = cursor_varint(&cursor);
	} else {
		uint64_t string = bytes_number(info, 16, 8);

		length = pointer_at(binary, string + 8);
		cursor = (struct cursor){
			.bytes = image_from(&binary->image, pointer_at(binary, string))};
	}
	bytes_copy(text, cursor.bytes, cursor.at,
		   length < sizeof(text) ? length : sizeof(text) - 1);
	release = strstr(text, "go1.");
	return release ? (int)(strtoul(release + 4, NULL, 10) % 1000) : 0;
}

static struct bytes find_build_info(const struct image *image)
{
	const Elf64_Shdr *section = image_section_named(image, ".go.buildinfo");

	if (section)
		return image_from(image, section->sh_addr);
	for (size_t i = 0; i < image->segment_count && !image->section_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		const uint8_t *found;
		struct bytes data;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		data = image_from(image, segment->p_vaddr);
		found = data.data ? memmem(data.data, data.size, BUILD_INFO_MAGIC,
					   strlen(BUILD_INFO_MAGIC))
				  : NULL;
		if (found)
			return (struct bytes){found, data.size - (found - data.data)};
	}
	return (struct bytes){0};
}

void go_detect(struct binary *binary)
{
	struct bytes info = find_build_info(&binary->image);

	binary->is_go = info.data || image_section_named(&binary->image, ".gopclntab") ||
			image_note(&binary->image, "Go", BUILD_ID_NOTE).data;
	if (info.data)
		binary->go_release = read_release(binary, info);
}

static uint64_t text_of_module(const struct binary *binary, uint64_t module, uint64_t names)
{
	return pointer_at(binary, module + 8) == names ? pointer_at(binary, module + MODULE_TEXT)
						       : 0;
}

uint64_t go_text_start(const struct binary *binary, uint64_t table, uint64_t names)
{
	const struct image *image = &binary->image;
	int left = MAX_MODULE_CANDIDATES;
	uint64_t text = 0;
	Elf64_Rela item;

	for (uint64_t at = 0; !text && bytes_copy(&item, binary->relocations, at, sizeof(item));
	     at += sizeof(item))
		if ((uint64_t)item.r_addend == table && left-- > 0)
			text = text_of_module(binary, item.r_offset, names);
	for (size_t i = 0; i < image->segment_count && !text; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		struct bytes data;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) ||
		    segment->p_filesz > IMAGE_MAX_TABLE)
			continue;
		data = image_at(image, (struct code_range){segment->p_vaddr, segment->p_filesz}, 0);
		for (uint64_t at = -segment->p_vaddr % 8; at < data.size && !text; at += 8)
			if (bytes_number(data, at, 8) == table && left-- > 0)
				text = text_of_module(binary, segment->p_vaddr + at, names);
	}
	return text;
}

/* Before goid, 1.23 added g.syscallbp and 1.25 took away gobuf.ret. */
int go_id_offset_of_release(int release)
{
	if (release < 16 || release > 26)
		return -1;
	return release == 23 || release == 24 ? 160 : 152;
}
