// SPDX-License-Identifier: BSD-2-Clause
/* Rules from .eh_frame and .debug_frame, through libdw. */
#include <dwarf.h>
#include <stdlib.h>

#include "stacks/unwind_rule.h"
#include "symbols/guarded_dwarf.h"
#include "symbols/image_elf.h"
#include "symbols/tables.h"

enum {
	SOURCE_EH_FRAME,
	SOURCE_DEBUG_FRAME,
	SOURCE_DEBUG_FILE,
	SOURCE_COUNT
};

#define TABLE_REFUSED "the table is damaged, or has an entry past ktally's limits"

static bool has_bytes(const Elf64_Shdr *section)
{
	return section && section->sh_type != SHT_NOBITS && section->sh_size;
}

/* libdw inflates each debug section that it sees, and its releases choose among twins differently.
 */
static void show_only(Elf *elf, const struct image *image, const Elf64_Shdr *table,
		      const Elf64_Shdr *index)
{
	for (size_t i = 1; i < image->section_count; i++)
		if (&image->sections[i] != table && &image->sections[i] != index)
			image_elf_hide(elf, image, i);
}

/* These two return why a table that is there cannot be used, or NULL. */
static const char *open_eh_frame(struct cfi_source *source, const struct image *image)
{
	const Elf64_Shdr *table = image_section_named(image, ".eh_frame");
	const Elf64_Shdr *index = table ? cfi_index_of(image, table) : NULL;

	if (table ? !has_bytes(table) : !image_segment_of_type(image, PT_GNU_EH_FRAME))
		return NULL;
	if (table &&
	    (table->sh_size > IMAGE_MAX_TABLE || (index && index->sh_size > IMAGE_MAX_TABLE)))
		return TABLE_REFUSED;
	/* Without the section, libdw asks for the whole file. */
	source->elf = table ? image_elf(image) : image_elf_whole(image);
	if (!source->elf)
		return IMAGE_ELF_REFUSED;
	show_only(source->elf, image, table, index);
	if (cfi_eh_frame_is_modest(source->elf, image))
		source->rules = dwarf_getcfi_elf(source->elf);
	return source->rules ? NULL : TABLE_REFUSED;
}

static void take_rules(void *context)
{
	struct cfi_source *source = context;

	source->rules = dwarf_getcfi(source->dwarf);
}

static const char *open_debug_frame(struct cfi_source *source, const struct image *image)
{
	const Elf64_Shdr *plain = image_section_named(image, ".debug_frame");
	const Elf64_Shdr *table = plain ? plain : image_section_named(image, ".zdebug_frame");
	size_t index;

	if (!has_bytes(table))
		return NULL;
	index = table - image->sections;
	source->elf = image_elf(image);
	if (!source->elf)
		return IMAGE_ELF_REFUSED;
	show_only(source->elf, image, table, NULL);
	if (image_elf_load(source->elf, image, index, IMAGE_MAX_TABLE) > IMAGE_MAX_TABLE)
		return IMAGE_ELF_TOO_LARGE;
	source->dwarf = guarded_dwarf_begin(source->elf);
	if (!source->dwarf)
		return "libdw cannot inflate or read its .debug_frame";
	if (!cfi_table_is_modest(elf_getdata(elf_getscn(source->elf, index), NULL), false))
		return TABLE_REFUSED;
	/* Only this call takes from the Dwarf's pool; looking rules up does not. */
	if (guarded_dwarf_run(take_rules, source))
		return NULL;
	source->dwarf = NULL;
	return GUARDED_DWARF_STARVED;
}

static void open_source(struct cfi *cfi, const struct binary *binary, int number)
{
	const struct image *image = number == SOURCE_DEBUG_FILE ? &binary->debug : &binary->image;
	struct cfi_source *source = &cfi->sources[number];
	const char *problem = number == SOURCE_EH_FRAME ? open_eh_frame(source, image)
							: open_debug_frame(source, image);

	source->tried = true;
	cfi->problem = cfi->problem ?: problem;
}

static Dwarf_Frame *find_frame(struct cfi *cfi, const struct binary *binary, uint64_t address)
{
	for (int i = 0; i < SOURCE_COUNT; i++) {
		struct cfi_source *source = &cfi->sources[i];
		Dwarf_Frame *frame;

		if (!source->tried)
			open_source(cfi, binary, i);
		if (source->rules && !dwarf_cfi_addrframe(source->rules, address, &frame))
			return frame;
	}
	return NULL;
}

void cfi_close(struct cfi *cfi)
{
	for (int i = 0; i < SOURCE_COUNT; i++) {
		struct cfi_source *source = &cfi->sources[i];

		if (source->dwarf)
			dwarf_end(source->dwarf);
		else if (source->rules)
			dwarf_cfi_end(source->rules);
		elf_end(source->elf);
	}
}

enum place {
	PLACE_UNDEFINED,
	PLACE_SAME,
	PLACE_NEAR_CFA,
	PLACE_IS_CFA,
	PLACE_OTHER
};

static enum place place_of(Dwarf_Frame *frame, int number, int16_t *offset)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return PLACE_OTHER;
	if (!count)
		return ops ? PLACE_UNDEFINED : PLACE_SAME;
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa)
		return PLACE_OTHER;
	if (ops[1].atom == DW_OP_stack_value)
		return PLACE_IS_CFA;
	*offset = (int16_t)ops[1].number;
	return ops[1].atom == DW_OP_plus_uconst && *offset && *offset == (int64_t)ops[1].number
		       ? PLACE_NEAR_CFA
		       : PLACE_OTHER;
}

static bool fits_offsets(struct rule *rule, const struct abi *abi, Dwarf_Frame *frame,
			 const Dwarf_Op *cfa, size_t cfa_count)
{
	int16_t unused;
	enum place stack = place_of(frame, abi->stack, &unused);

	if (cfa_count != 1 || cfa->atom != DW_OP_bregx || cfa->number >= abi->count ||
	    (int32_t)cfa->number2 != (int64_t)cfa->number2 || stack == PLACE_NEAR_CFA ||
	    stack == PLACE_OTHER)
		return false;
	rule->cfa_register = (uint8_t)cfa->number;
	rule->cfa_offset = (int32_t)cfa->number2;
	/* libdw calls some preserved registers undefined when the table does not mention them. */
	for (int i = 0; i < abi->preserved_count; i++)
		if (place_of(frame, abi->preserved[i], &rule->saved[i]) > PLACE_NEAR_CFA)
			return false;
	return true;
}

/* On arm64 the CFA stays with the stack pointer, so the pair of saved registers has to tell. */
static bool is_framed(const struct rule *rule, enum machine machine)
{
	int frame = rule->saved[PRESERVED_FRAME];

	return frame && rule->saved[PRESERVED_RETURN] == frame + 8 &&
	       (machine == MACHINE_ARM64 ||
		(rule->cfa_register == abi_of(machine)->frame && rule->cfa_offset == -frame));
}

struct rule cfi_rule(struct cfi *cfi, const struct binary *binary, uint64_t address, uint64_t *end)
{
	const struct abi *abi = abi_of(binary->machine);
	Dwarf_Frame *frame = find_frame(cfi, binary, address);
	struct rule rule = {.kind = RULE_OFFSETS};
	bool signal = false;
	size_t cfa_count;
	Dwarf_Op *cfa;
	int16_t unused;
	int link;

	if (!frame)
		return (struct rule){0};
	link = dwarf_frame_info(frame, NULL, end, &signal);
	if (link < 0 || link >= abi->count || dwarf_frame_cfa(frame, &cfa, &cfa_count) ||
	    !cfa_count)
		rule.kind = RULE_NONE;
	else if (link == abi->link && place_of(frame, link, &unused) == PLACE_UNDEFINED)
		rule.kind = RULE_OUTERMOST;
	else if (link == abi->link && !signal && fits_offsets(&rule, abi, frame, cfa, cfa_count))
		rule.framed = is_framed(&rule, binary->machine);
	else /* A function that realigns its stack finds the CFA through its frame pointer. */
		return (struct rule){.kind = RULE_GENERAL,
				     .signal = signal,
				     .framed = cfa->atom == DW_OP_breg0 + abi->frame,
				     .general = frame};
	free(frame);
	return rule;
}

void rule_release(struct rule *rule)
{
	if (rule->kind == RULE_GENERAL)
		free(rule->general);
	*rule = (struct rule){0};
}
