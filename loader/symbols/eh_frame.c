// SPDX-License-Identifier: BSD-2-Clause
/* The ranges of code in the unwind tables, which stripping leaves alone. */
#include <dwarf.h>
#include <string.h>

#include "symbols/tables.h"

#define FORMAT_BITS 0x0f
#define MAX_AUGMENTATION 8

/* `base` is the address of the cursor's bytes. */
static uint64_t read_pointer(struct cursor *cursor, uint64_t encoding, uint64_t base)
{
	uint64_t origin = encoding & DW_EH_PE_pcrel ? base + cursor->at : 0;

	if (encoding & ~(uint64_t)(FORMAT_BITS | DW_EH_PE_pcrel))
		cursor->failed = true;
	switch (encoding & FORMAT_BITS) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return origin + cursor_number(cursor, 8);
	case DW_EH_PE_udata4:
		return origin + cursor_number(cursor, 4);
	case DW_EH_PE_sdata4:
		return origin + (int32_t)cursor_number(cursor, 4);
	case DW_EH_PE_udata2:
		return origin + cursor_number(cursor, 2);
	case DW_EH_PE_sdata2:
		return origin + (int16_t)cursor_number(cursor, 2);
	case DW_EH_PE_uleb128:
		return origin + cursor_varint(cursor);
	default:
		cursor->failed = true;
		return 0;
	}
}

/* How the entries that share the common one at `offset` write addresses. */
static uint64_t address_encoding(struct bytes table, uint64_t offset)
{
	struct cursor cursor = {.bytes = table, .at = offset + 4};
	uint64_t id = cursor_number(&cursor, 4), version = cursor_number(&cursor, 1);
	uint64_t encoding = DW_EH_PE_absptr;
	char letters[MAX_AUGMENTATION + 1] = "";

	for (int i = 0; i < MAX_AUGMENTATION && (!i || letters[i - 1]); i++)
		letters[i] = (char)cursor_number(&cursor, 1);
	/* A signal frame's range starts a byte early, inside another instruction. */
	if (id || (letters[0] && letters[0] != 'z') || strchr(letters, 'S'))
		return DW_EH_PE_omit;
	cursor_varint(&cursor); /* code alignment */
	cursor_varint(&cursor); /* data alignment */
	if (version == 1)	/* return address register */
		cursor_number(&cursor, 1);
	else
		cursor_varint(&cursor);
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'z')
			cursor_varint(&cursor);
		else if (*letter == 'L')
			cursor_number(&cursor, 1);
		else if (*letter == 'P')
			read_pointer(&cursor, cursor_number(&cursor, 1) & FORMAT_BITS, 0);
		else if (*letter == 'R')
			encoding = cursor_number(&cursor, 1);
	}
	return cursor.failed ? DW_EH_PE_omit : encoding;
}

static uint64_t find_table(const struct image *image)
{
	const Elf64_Shdr *section = image_section_named(image, ".eh_frame");
	const Elf64_Phdr *index = image_segment_of_type(image, PT_GNU_EH_FRAME);
	struct cursor cursor = {.at = 4};
	uint64_t address;

	if (section || !index)
		return section ? section->sh_addr : 0;
	cursor.bytes = image_at(image, (struct code_range){index->p_vaddr, 12}, 0);
	address = read_pointer(&cursor, bytes_number(cursor.bytes, 1, 1), index->p_vaddr);
	return cursor.failed ? 0 : address;
}

int eh_frame_read(struct binary *binary)
{
	uint64_t base = find_table(&binary->image), length;
	struct bytes table = base ? image_from(&binary->image, base) : (struct bytes){0};
	int err = 0;

	for (uint64_t at = 0; !err && (length = bytes_number(table, at, 4)); at += 4 + length) {
		struct cursor cursor = {.bytes = table, .at = at + 4};
		uint64_t back = cursor_number(&cursor, 4), encoding;
		struct entry entry = {.origin = ORIGIN_UNWIND};

		if (!back || back > at + 4)
			continue;
		encoding = address_encoding(table, at + 4 - back);
		entry.range.start = read_pointer(&cursor, encoding, base);
		entry.range.size = read_pointer(&cursor, encoding & FORMAT_BITS, 0);
		if (!cursor.failed && entry.range.size && !binary_in_plt(binary, entry.range.start))
			err = entries_add(binary, entry);
	}
	return err;
}
