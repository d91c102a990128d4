// SPDX-License-Identifier: BSD-2-Clause
/*
 * libdw makes room for any register that a table names, up to 2 GiB, copies that for each saved
 * state, and runs an entry of any length at each look-up. So it gets only tables that ask for
 * little.
 */
#include <dwarf.h>
#include <string.h>

#include "stacks/unwind_rule.h"
#include "symbols/image.h"

#define MAX_REGISTER 255
#define MAX_SAVED_STATES 256
#define MAX_ENTRY_BYTES (256 << 10)
#define WORK_PER_BYTE 32 /* entries are shared, but not without end */
#define INDEX_HEADER_BYTES 12
#define USUAL_INDEX 0x3b031b01 /* version 1, with 32-bit fields */

struct check {
	Elf_Data *table;
	bool is_eh;
	int64_t work_left;
};

/* r: a register that gets a rule; n: a number; b: a block; a: an address; a digit: so many bytes.
 */
static const char *const operands[0x40] = {
	[DW_CFA_nop] = "",
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rn",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "nn",
	[DW_CFA_def_cfa_register] = "n",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_GNU_window_save] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void skip(struct cursor *cursor, uint64_t size)
{
	if (size > cursor->bytes.size - cursor->at)
		cursor->failed = true;
	else
		cursor->at += size;
}

/* Only encodings of a fixed size are in use. */
static void skip_address(struct cursor *cursor, uint64_t encoding)
{
	static const uint8_t sizes[8] = {[DW_EH_PE_absptr] = 8,
					 [DW_EH_PE_udata2] = 2,
					 [DW_EH_PE_udata4] = 4,
					 [DW_EH_PE_udata8] = 8};

	cursor->failed |= !sizes[encoding & 7] || (encoding & 0x70) >= DW_EH_PE_aligned;
	skip(cursor, sizes[encoding & 7]);
}

static void skip_operand(struct cursor *cursor, char kind, uint64_t encoding)
{
	if (kind == 'a') {
		skip_address(cursor, encoding);
	} else if (kind <= '8') {
		skip(cursor, (uint64_t)kind - '0');
	} else {
		uint64_t number = cursor_varint(cursor);

		cursor->failed |= kind == 'r' && number > MAX_REGISTER;
		if (kind == 'b' && !cursor->failed)
			skip(cursor, number);
	}
}

static bool program_is_modest(struct check *check, struct cursor cursor, uint64_t encoding)
{
	int states = 0;

	check->work_left -= (int64_t)cursor.bytes.size;
	if (check->work_left < 0 || cursor.bytes.size > MAX_ENTRY_BYTES)
		return false;
	while (cursor.at < cursor.bytes.size && !cursor.failed && states <= MAX_SAVED_STATES) {
		uint8_t code = cursor.bytes.data[cursor.at++];
		const char *kinds = code < 0x40			     ? operands[code]
				    : (code & 0xc0) == DW_CFA_offset ? "n"
								     : "";

		if (!kinds)
			return true; /* libdw gives up here */
		states += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state);
		for (; *kinds && !cursor.failed; kinds++)
			skip_operand(&cursor, *kinds, encoding);
	}
	return !cursor.failed && states <= MAX_SAVED_STATES;
}

static struct cursor cursor_between(const uint8_t *start, const uint8_t *end)
{
	return (struct cursor){{start, (uint64_t)(end - start)}, .failed = end < start};
}

/* Omitted if it is not sure how libdw would read the entries. */
static uint64_t address_encoding(const Dwarf_CIE *common)
{
	struct cursor data = {.bytes = {common->augmentation_data, common->augmentation_data_size}};
	const char *letter = common->augmentation;
	uint64_t encoding = DW_EH_PE_absptr;

	if (strnlen(letter, 9) > 8 || (*letter != 'z' && letter[*letter == 'S']))
		return DW_EH_PE_omit;
	for (; *letter && !data.failed; letter++) {
		if (*letter == 'R')
			encoding = cursor_number(&data, 1);
		else if (*letter == 'L')
			skip(&data, 1);
		else if (*letter == 'P')
			skip_address(&data, cursor_number(&data, 1));
	}
	return data.failed ? DW_EH_PE_omit : encoding;
}

static int read_entry(const struct check *check, Dwarf_Off at, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	static const unsigned char ident[EI_NIDENT] = {
		[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};

	*next = at;
	return at < check->table->d_size
		       ? dwarf_next_cfi(ident, check->table, check->is_eh, at, next, entry)
		       : 1;
}

/* What libdw cannot read, it does not run. */
static bool entry_is_modest(struct check *check, Dwarf_Off at, Dwarf_Off *next)
{
	Dwarf_CFI_Entry entry, common;
	struct cursor cursor;
	uint64_t encoding;
	Dwarf_Off unused;

	if (read_entry(check, at, next, &entry) || dwarf_cfi_cie_p(&entry) ||
	    read_entry(check, entry.fde.CIE_pointer, &unused, &common) || !dwarf_cfi_cie_p(&common))
		return true;
	encoding = address_encoding(&common.cie);
	cursor = cursor_between(entry.fde.start, entry.fde.end);
	skip_address(&cursor, encoding);
	skip_address(&cursor, encoding);
	if (common.cie.augmentation[0] == 'z')
		skip_operand(&cursor, 'b', encoding);
	return program_is_modest(check, cursor, encoding) &&
	       program_is_modest(check,
				 cursor_between(common.cie.initial_instructions,
						common.cie.initial_instructions_end),
				 encoding);
}

static struct check check_of(Elf_Data *table, bool is_eh)
{
	return (struct check){table, is_eh, (int64_t)table->d_size * WORK_PER_BYTE};
}

bool cfi_table_is_modest(Elf_Data *table, bool is_eh)
{
	struct check check;

	if (!table || !table->d_buf)
		return false;
	check = check_of(table, is_eh);
	for (Dwarf_Off at = 0, next; at < table->d_size; at = next) {
		if (!entry_is_modest(&check, at, &next))
			return false;
		if (next <= at)
			break;
	}
	return true;
}

/* An index may point anywhere, also into the middle of an entry. `distance` is to the table. */
static bool index_is_modest(struct bytes index, Elf_Data *table, uint64_t distance)
{
	uint64_t count = bytes_number(index, 8, 4);
	struct check check = check_of(table, true);
	Dwarf_Off unused;

	if (bytes_number(index, 0, 4) != USUAL_INDEX || INDEX_HEADER_BYTES + count * 8 > index.size)
		return false;
	for (uint64_t i = 0; i < count; i++)
		if (!entry_is_modest(
			    &check,
			    (int32_t)bytes_number(index, INDEX_HEADER_BYTES + i * 8 + 4, 4) -
				    distance,
			    &unused))
			return false;
	return true;
}

static struct bytes bytes_of(const Elf_Data *data)
{
	return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

/* With no section to say where the table ends, libdw takes the rest of the file. */
static bool segment_is_modest(Elf *elf, const struct image *image)
{
	const Elf64_Phdr *segment = image_segment_of_type(image, PT_GNU_EH_FRAME);
	uint64_t distance, offset;
	struct bytes index;
	Elf_Data *table;

	if (!segment)
		return false;
	index = bytes_of(elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz,
					      ELF_T_BYTE));
	distance = 4 + (uint64_t)(int32_t)bytes_number(index, 4, 4);
	offset = segment->p_offset + distance;
	if (!bytes_number(index, 8, 4) || offset >= image->size)
		return false;
	table = elf_getdata_rawchunk(elf, (int64_t)offset, image->size - offset, ELF_T_BYTE);
	return table && index_is_modest(index, table, distance);
}

const Elf64_Shdr *cfi_index_of(const struct image *image, const Elf64_Shdr *table)
{
	const Elf64_Shdr *index = NULL;

	for (const Elf64_Shdr *section = image->sections; section < table; section++)
		if (!strcmp(image_section_name(image, section), ".eh_frame_hdr"))
			index = section;
	return index;
}

bool cfi_eh_frame_is_modest(Elf *elf, const struct image *image)
{
	const Elf64_Shdr *table = image_section_named(image, ".eh_frame"), *header;
	struct bytes index;
	Elf_Data *data;

	if (!table)
		return segment_is_modest(elf, image);
	header = cfi_index_of(image, table);
	data = elf_rawdata(elf_getscn(elf, table - image->sections), NULL);
	if (!cfi_table_is_modest(data, true))
		return false;
	if (!header)
		return true;
	index = bytes_of(elf_rawdata(elf_getscn(elf, header - image->sections), NULL));
	return bytes_number(index, 2, 1) == DW_EH_PE_omit ||
	       index_is_modest(index, data, table->sh_addr - header->sh_addr);
}
