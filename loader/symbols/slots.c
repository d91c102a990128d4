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

/* [endbr64] [bnd] jmp *slot(%rip), in 16 bytes, or in 8 if a two-byte nop follows. */
static uint64_t x86_slot(const struct binary *binary, uint64_t start, struct code_range *stub)
{
	const uint8_t *code = binary_code(binary, (struct code_range){start, 8});
	uint64_t at = code && !memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0;
	int32_t distance;

	if (!code)
		return 0;
	at += code[at] == 0xf2;
	code = binary_code(binary, (struct code_range){start + at, 8});
	if (!code || code[0] != 0xff || code[1] != 0x25)
		return 0;
	memcpy(&distance, code + 2, sizeof(distance));
	*stub = (struct code_range){start, !at && code[6] == 0x66 ? 8 : 16};
	return start + at + 6 + distance;
}

/* adrp x16, page; ldr x17, [x16, offset]; add; br x17 */
static uint64_t arm64_slot(const struct binary *binary, uint64_t start, struct code_range *stub)
{
	struct bytes code = image_at(&binary->image, (struct code_range){start, 8}, PF_X);
	uint64_t adrp = bytes_number(code, 0, 4), load = bytes_number(code, 4, 4);
	uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	*stub = (struct code_range){start, 16};
	pages = (pages ^ 1 << 20) - (1 << 20);
	return (start & ~0xfffULL) + (pages << 12) + (load >> 10 & 0xfff) * 8;
}

static uint64_t slot_of(const struct binary *binary, uint64_t address, struct code_range *stub)
{
	uint64_t slot = 0;

	if (binary->machine == MACHINE_ARM64) {
		for (uint64_t back = 0; back < 16 && !slot; back += 4)
			slot = arm64_slot(binary, (address & ~3ULL) - back, stub);
		return slot;
	}
	slot = x86_slot(binary, address & ~7ULL, stub);
	return slot ? slot : x86_slot(binary, address & ~15ULL, stub);
}

static bool find_relocation(struct bytes relocations, uint64_t slot, Elf64_Rela *item)
{
	for (uint64_t at = 0; bytes_copy(item, relocations, at, sizeof(*item)); at += sizeof(*item))
		if (item->r_offset == slot)
			return true;
	return false;
}

const char *binary_stub_target(const struct binary *binary, uint64_t address,
			       struct code_range *stub)
{
	const struct image *image = &binary->image;
	uint64_t slot = binary_in_plt(binary, address) ? slot_of(binary, address, stub) : 0;
	const struct function *resolver;
	Elf64_Sym symbol;
	Elf64_Rela item;

	if (!slot || (!find_relocation(loaded_section(image, ".rela.plt"), slot, &item) &&
		      !find_relocation(binary->relocations, slot, &item)))
		return NULL;
	if (!ELF64_R_SYM(item.r_info)) {
		resolver = binary_function_at(binary, item.r_addend);
		return resolver ? resolver->name : NULL;
	}
	if (!bytes_copy(&symbol, loaded_section(image, ".dynsym"),
			ELF64_R_SYM(item.r_info) * sizeof(symbol), sizeof(symbol)))
		return NULL;
	return bytes_string(loaded_section(image, ".dynstr"), symbol.st_name);
}
