// SPDX-License-Identifier: BSD-2-Clause
/* The symbol table, and the dynamic one as the loader sees it, which needs no sections. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/tables.h"

#define VERSION_COUNT 0x8000 /* the bit above an index marks an old version */
#define MAX_NEEDED 4096

/* Addresses, but for the sizes. */
struct dynamic {
	uint64_t symbols, strings, strings_size, hash, gnu_hash, versions, definitions;
	uint64_t relocations, relocations_size, plt_relocations, plt_relocations_size;
};

static bool is_function(const Elf64_Sym *symbol)
{
	int type = ELF64_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_name;
}

static struct entry entry_of(const Elf64_Sym *symbol, struct bytes strings)
{
	int binding = ELF64_ST_BIND(symbol->st_info);

	return (struct entry){
		.range = {symbol->st_value, symbol->st_size},
		.name = bytes_string(strings, symbol->st_name),
		.origin = binding == STB_LOCAL	? ORIGIN_LOCAL
			  : binding == STB_WEAK ? ORIGIN_WEAK
						: ORIGIN_GLOBAL,
		.indirect = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC,
	};
}

/* Here a version is part of the name: "f@OLD" or "f@@DEFAULT". */
static int split_version(struct binary *binary, struct entry *entry)
{
	const char *at = strchr(entry->name, '@');
	char *name;

	if (!at || at == entry->name || binary->is_go)
		return 0;
	name = arena_alloc(&binary->arena, at - entry->name + 1);
	if (!name)
		return -ENOMEM;
	entry->name = memcpy(name, entry->name, at - entry->name);
	entry->old_version = at[1] != '@';
	entry->version = at + (entry->old_version ? 1 : 2);
	return 0;
}

/* Go's linker gives the bounds of its code the type of functions. */
static bool is_go_marker(const char *name)
{
	return !strcmp(name, "runtime.text") || !strcmp(name, "runtime.etext") ||
	       text_after(name, "go:textfips");
}

int symtab_read(struct binary *binary, struct image *image)
{
	const Elf64_Shdr *section = image_section_of_type(image, SHT_SYMTAB);
	struct bytes symbols, strings;
	uint32_t source_file = 1;
	Elf64_Sym symbol;
	int err = 0;

	if (!section)
		return 0;
	if (section->sh_link >= image->section_count)
		return -EINVAL;
	symbols = image_read_section(image, section);
	strings = image_read_section(image, &image->sections[section->sh_link]);
	if (!symbols.data || !strings.data)
		return -EINVAL;
	for (uint64_t at = 0; !err && bytes_copy(&symbol, symbols, at, sizeof(symbol));
	     at += sizeof(symbol)) {
		struct entry entry;

		source_file += ELF64_ST_TYPE(symbol.st_info) == STT_FILE;
		if (!is_function(&symbol))
			continue;
		entry = entry_of(&symbol, strings);
		if (!entry.name)
			return -EINVAL;
		if (binary->is_go && is_go_marker(entry.name))
			continue;
		entry.source_file = entry.origin == ORIGIN_LOCAL ? source_file : 0;
		err = split_version(binary, &entry);
		if (!err)
			err = entries_add(binary, entry);
	}
	binary->has_symtab = !err;
	return err;
}

static void note_tag(struct binary *binary, struct dynamic *dynamic, const Elf64_Dyn *tag)
{
	const struct {
		int64_t tag;
		uint64_t *value;
	} places[] = {
		{DT_SYMTAB, &dynamic->symbols},
		{DT_STRTAB, &dynamic->strings},
		{DT_STRSZ, &dynamic->strings_size},
		{DT_HASH, &dynamic->hash},
		{DT_GNU_HASH, &dynamic->gnu_hash},
		{DT_VERSYM, &dynamic->versions},
		{DT_VERDEF, &dynamic->definitions},
		{DT_RELA, &dynamic->relocations},
		{DT_RELASZ, &dynamic->relocations_size},
		{DT_JMPREL, &dynamic->plt_relocations},
		{DT_PLTRELSZ, &dynamic->plt_relocations_size},
	};

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i].tag == tag->d_tag)
			*places[i].value = tag->d_un.d_val;
	binary->has_soname |= tag->d_tag == DT_SONAME;
	binary->is_pie |= tag->d_tag == DT_FLAGS_1 && tag->d_un.d_val & DF_1_PIE;
}

static struct bytes table_at(const struct image *image, uint64_t address, uint64_t size)
{
	if (!address || size > IMAGE_MAX_TABLE)
		return (struct bytes){0};
	return image_at(image, (struct code_range){address, size}, 0);
}

/* The last symbol ends the chain of the highest bucket. */
static uint64_t count_by_gnu_hash(struct bytes table)
{
	uint64_t buckets = bytes_number(table, 0, 4), first = bytes_number(table, 4, 4), last = 0;
	struct cursor cursor = {.bytes = table, .at = 16 + bytes_number(table, 8, 4) * 8};

	for (uint64_t i = 0; i < buckets && !cursor.failed; i++) {
		uint64_t start = cursor_number(&cursor, 4);

		last = start > last ? start : last;
	}
	if (last < first)
		return first;
	cursor.at += (last - first) * 4;
	while (!(cursor_number(&cursor, 4) & 1) && !cursor.failed)
		last++;
	return last + 1;
}

static uint64_t count_by_relocations(struct bytes table, uint64_t count)
{
	Elf64_Rela item;

	for (uint64_t at = 0; bytes_copy(&item, table, at, sizeof(item)); at += sizeof(item))
		if (ELF64_R_SYM(item.r_info) >= count)
			count = ELF64_R_SYM(item.r_info) + 1;
	return count;
}

static uint64_t count_symbols(const struct image *image, const struct dynamic *dynamic)
{
	const Elf64_Shdr *section = image_section_of_type(image, SHT_DYNSYM);
	uint64_t count = 0;

	if (section)
		return section->sh_size / sizeof(Elf64_Sym);
	if (dynamic->hash)
		return bytes_number(table_at(image, dynamic->hash, 8), 4, 4);
	if (dynamic->gnu_hash)
		count = count_by_gnu_hash(image_from(image, dynamic->gnu_hash));
	/* That table need not count the undefined ones. */
	count = count_by_relocations(
		table_at(image, dynamic->relocations, dynamic->relocations_size), count);
	return count_by_relocations(
		table_at(image, dynamic->plt_relocations, dynamic->plt_relocations_size), count);
}

static void read_version_names(struct bytes definitions, struct bytes strings, const char **names)
{
	Elf64_Verdef version;
	uint64_t at = 0;

	for (int i = 0; i < VERSION_COUNT && bytes_copy(&version, definitions, at, sizeof(version));
	     i++, at += version.vd_next) {
		if (!(version.vd_flags & VER_FLG_BASE))
			names[version.vd_ndx % VERSION_COUNT] = bytes_string(
				strings, bytes_number(definitions, at + version.vd_aux, 4));
		if (!version.vd_next)
			break;
	}
}

static int add_name(struct binary *binary, const char ***names, size_t *count, const char *name)
{
	const char **added;

	if (!name)
		return -EINVAL;
	added = array_push(*names, *count);
	if (!added)
		return -ENOMEM;
	*added = name;
	return entries_charge_name(binary, name);
}

static int read_symbols(struct binary *binary, const struct dynamic *dynamic, struct bytes strings)
{
	const struct image *image = &binary->image;
	uint64_t count = count_symbols(image, dynamic);
	struct bytes symbols = table_at(image, dynamic->symbols, count * sizeof(Elf64_Sym));
	struct bytes versions = table_at(image, dynamic->versions, count * 2);
	const char **names;
	Elf64_Sym symbol;
	int err = 0;

	if (count && !symbols.data)
		return -EINVAL;
	names = calloc(VERSION_COUNT, sizeof(*names));
	if (!names)
		return -ENOMEM;
	if (dynamic->definitions)
		read_version_names(image_from(image, dynamic->definitions), strings, names);
	for (uint64_t i = 1;
	     !err && bytes_copy(&symbol, symbols, i * sizeof(symbol), sizeof(symbol)); i++) {
		uint64_t version = bytes_number(versions, i * 2, 2);
		struct entry entry = entry_of(&symbol, strings);

		entry.version = names[version % VERSION_COUNT];
		entry.old_version = entry.version && version >= VERSION_COUNT;
		if (!entry.name)
			err = -EINVAL;
		else if (is_function(&symbol))
			err = entries_add(binary, entry);
		else if (symbol.st_shndx == SHN_UNDEF && entry.name[0])
			err = add_name(binary, &binary->imports, &binary->import_count, entry.name);
		else
			err = entries_charge_name(binary, entry.name);
	}
	free(names);
	return err;
}

static bool read_tag(Elf64_Dyn *tag, struct bytes tags, size_t index)
{
	return bytes_copy(tag, tags, index * sizeof(*tag), sizeof(*tag)) && tag->d_tag != DT_NULL;
}

int dynamic_read(struct binary *binary)
{
	const struct image *image = &binary->image;
	const Elf64_Phdr *segment = image_segment_of_type(image, PT_DYNAMIC);
	struct dynamic dynamic = {0};
	struct bytes tags, strings;
	Elf64_Dyn tag;
	int err = 0;

	if (!segment || !segment->p_filesz)
		return 0;
	tags = table_at(image, segment->p_vaddr, segment->p_filesz);
	if (!tags.data)
		return -EINVAL;
	for (size_t i = 0; read_tag(&tag, tags, i); i++)
		note_tag(binary, &dynamic, &tag);
	strings = table_at(image, dynamic.strings, dynamic.strings_size);
	binary->relocations = table_at(image, dynamic.relocations, dynamic.relocations_size);
	for (size_t i = 0; !err && read_tag(&tag, tags, i); i++)
		if (tag.d_tag == DT_NEEDED)
			err = add_name(binary, &binary->needed, &binary->needed_count,
				       bytes_string(strings, tag.d_un.d_val));
	if (binary->needed_count > MAX_NEEDED)
		return -EINVAL;
	return err ? err : read_symbols(binary, &dynamic, strings);
}
