// SPDX-License-Identifier: BSD-2-Clause
/* The slots that the procedure linkage table jumps through. */
#include <string.h>

#include "symbols/tables.h"

static struct bytes loaded_section(const struct image *image, const char *name)
{
	const Elf64_Shdr *section = image_section_named(image, name);

	if (!section || section->sh_size > IMAGE_MAX_TABLE)
		return (struct bytes){0};
	return image_at(image, (struct code_range){section->sh_addr, section->sh_size}, 0);
}

uint64_t binary_import_slot(const struct binary *binary, const char *name)
{
	struct bytes relocations = loaded_section(&binary->image, ".rela.plt");
	struct bytes symbols = loaded_section(&binary->image, ".dynsym");
	struct bytes strings = loaded_section(&binary->image, ".dynstr");
	char found[64];
	size_t size = strlen(name) + 1;
	Elf64_Sym symbol;
	Elf64_Rela item;

	if (size > sizeof(found))
		return 0;
	for (uint64_t at = 0; bytes_copy(&item, relocations, at, sizeof(item)); at += sizeof(item))
		if (bytes_copy(&symbol, symbols, ELF64_R_SYM(item.r_info) * sizeof(symbol),
			       sizeof(symbol)) &&
		    bytes_copy(found, strings, symbol.st_name, size) && !memcmp(found, name, size))
			return item.r_offset;
	return 0;
}
