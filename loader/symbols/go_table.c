// SPDX-License-Identifier: BSD-2-Clause
/* Go's own table of functions, which its runtime needs and stripping therefore keeps. */
#include <errno.h>
#include <string.h>

#include "base/dict.h"
#include "base/text.h"
#include "symbols/tables.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_CANDIDATES 16

/* The 32-bit fields of runtime._func that follow its entry. */
enum field {
	FIELD_NAME = 0,
	FIELD_STACK_TABLE = 3,
	FIELD_FILE_TABLE = 4,
	FIELD_UNIT = 7,
};

struct go_table {
	struct bytes bytes;
	uint64_t count;
	uint64_t text;
	uint64_t quantum;				 /* the unit of steps through code */
	size_t width;					 /* of an entry's address */
	uint64_t names, units, files, values, functions; /* offsets of the parts */
	uint64_t steps_left;
};

/* The first function seen with a name. */
struct twin {
	size_t index;
	bool generated;
};

static bool read_header(struct go_table *table, struct bytes bytes)
{
	struct cursor cursor = {.bytes = bytes};
	uint64_t magic = cursor_number(&cursor, 6);

	if (magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;
	*table = (struct go_table){.bytes = bytes, .width = magic == MAGIC_1_16 ? 8 : 4};
	table->quantum = cursor_number(&cursor, 1);
	if ((table->quantum != 1 && table->quantum != 4) || cursor_number(&cursor, 1) != 8)
		return false;
	table->count = cursor_number(&cursor, 8);
	cursor_number(&cursor, 8); /* files */
	if (magic != MAGIC_1_16)
		table->text = cursor_number(&cursor, 8);
	table->names = cursor_number(&cursor, 8);
	table->units = cursor_number(&cursor, 8);
	table->files = cursor_number(&cursor, 8);
	table->values = cursor_number(&cursor, 8);
	table->functions = cursor_number(&cursor, 8);
	/* Functions share tables of values, but not without end. */
	table->steps_left = bytes.size * 16;
	return !cursor.failed && table->count && table->names >= cursor.at &&
	       table->names < table->functions && table->functions < bytes.size &&
	       table->count < (bytes.size - table->functions) / (2 * table->width);
}

static bool open_table(struct binary *binary, struct go_table *table, uint64_t address)
{
	if (!read_header(table, image_from(&binary->image, address)))
		return false;
	/* The header has no start of text if a relocation supplies it, or from Go 1.26 on. */
	if (table->width == 4 && !table->text)
		table->text = go_text_start(binary, address, address + table->names);
	return table->width == 8 || table->text;
}

/* An external linker merges the table into another section of a position-independent file. */
static bool search_table(struct binary *binary, struct go_table *table)
{
	const struct image *image = &binary->image;
	int left = MAX_CANDIDATES;

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		struct bytes data;

		if (segment->p_type != PT_LOAD || segment->p_filesz > IMAGE_MAX_TABLE)
			continue;
		data = image_at(image, (struct code_range){segment->p_vaddr, segment->p_filesz}, 0);
		for (uint64_t at = -segment->p_vaddr % 8; at < data.size; at += 8) {
			if (data.data[at] < 0xf0 ||
			    !read_header(table, (struct bytes){data.data + at, data.size - at}))
				continue;
			/* A program may carry another one as data: ours has a module. */
			if (left-- > 0 && open_table(binary, table, segment->p_vaddr + at) &&
			    go_text_start(binary, segment->p_vaddr + at,
					  segment->p_vaddr + at + table->names))
				return true;
		}
	}
	return false;
}

static uint64_t field(const struct go_table *table, uint64_t record, enum field which)
{
	return bytes_number(table->bytes, record + table->width + which * 4, 4);
}

/* A table of values is pairs of a change and a length, and covers the code but not its padding. */
static uint64_t code_size(struct go_table *table, uint64_t values, uint64_t room)
{
	struct cursor cursor = {.bytes = table->bytes, .at = table->values + values};
	uint64_t size = 0;

	while (table->steps_left && size < room && (cursor_varint(&cursor) || !size) &&
	       !cursor.failed) {
		size += (uint32_t)cursor_varint(&cursor) * table->quantum;
		table->steps_left--;
	}
	return size && size < room ? size : room;
}

static const char *source_file(const struct go_table *table, uint64_t record)
{
	uint64_t values = field(table, record, FIELD_FILE_TABLE);
	struct cursor cursor = {.bytes = table->bytes, .at = table->values + values};
	/* The first change is from -1, and its lowest bit is the sign. */
	uint64_t index = field(table, record, FIELD_UNIT) + cursor_varint(&cursor) / 2 - 1;
	uint64_t offset = bytes_number(table->bytes, table->units + index * 4, 4);

	return values ? bytes_string(table->bytes, table->files + offset) : NULL;
}

/*
 * A function that assembly calls, or that is assembly, has a twin of the same name which converts
 * between the conventions. The one with the old convention gets the suffix that its symbol has.
 */
static int tell_twins_apart(struct binary *binary, struct dict *seen, bool generated)
{
	struct entry *entry = &binary->entries[binary->entry_count - 1], *twin, *old;
	bool added;
	struct twin *first = dict_obtain(seen, entry->name, strlen(entry->name), &added);

	if (!first)
		return -ENOMEM;
	if (added)
		*first = (struct twin){binary->entry_count - 1, generated};
	if (first->generated == generated || strchr(entry->name, '['))
		return 0;
	twin = &binary->entries[first->index];
	old = generated ? (twin->go_assembly ? twin : entry) : (entry->go_assembly ? entry : twin);
	old->go_assembly = true;
	old->name = arena_format(&binary->arena, "%s.abi0", entry->name);
	return old->name ? 0 : -ENOMEM;
}

static int read_function(struct binary *binary, struct go_table *table, uint64_t index,
			 struct dict *seen)
{
	struct cursor cursor = {.bytes = table->bytes,
				.at = table->functions + index * 2 * table->width};
	uint64_t start = cursor_number(&cursor, table->width);
	uint64_t record = table->functions + cursor_number(&cursor, table->width);
	uint64_t end = cursor_number(&cursor, table->width);
	uint64_t stack_table = field(table, record, FIELD_STACK_TABLE);
	const char *file = source_file(table, record);
	struct entry entry = {.origin = ORIGIN_GO};
	size_t before = binary->entry_count;
	int err;

	entry.name = bytes_string(table->bytes, table->names + field(table, record, FIELD_NAME));
	if (!entry.name || end < start || record >= table->bytes.size)
		return -EINVAL;
	err = entries_charge_name(binary, file);
	/* Markers and C functions have no such table. */
	if (err || !stack_table)
		return err;
	entry.range = (struct code_range){table->text + start,
					  code_size(table, stack_table, end - start)};
	/* On x86-64, the goroutine has had a register since Go 1.17. */
	entry.go_assembly =
		(file && text_ends_with(file, ".s")) ||
		(binary->machine == MACHINE_X86_64 && table->width == 8 && binary->go_release < 17);
	err = entries_add(binary, entry);
	if (err || binary->entry_count == before)
		return err;
	return tell_twins_apart(binary, seen, file && !strcmp(file, "<autogenerated>"));
}

int go_table_read(struct binary *binary)
{
	const Elf64_Shdr *section = image_section_named(&binary->image, ".gopclntab");
	struct dict seen = {.value_size = sizeof(struct twin)};
	struct go_table table;
	int err = 0;

	if (!(section && open_table(binary, &table, section->sh_addr)) &&
	    !search_table(binary, &table))
		return -ENOENT;
	for (uint64_t i = 0; i < table.count && !err; i++)
		err = read_function(binary, &table, i, &seen);
	dict_clear(&seen);
	return err;
}
