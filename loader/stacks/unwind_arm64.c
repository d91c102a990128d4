// SPDX-License-Identifier: BSD-2-Clause
/* Before version 15, clang's tables for arm64 are right only between prologue and epilogue. */
#include <string.h>

#include "stacks/unwind_rule.h"

#define MAX_INSTRUCTIONS 32
#define BRANCH 0x14000000
#define PUSHED_PAIR 16

/* A branch if there is none. */
static uint32_t instruction_at(const struct binary *binary, uint64_t address)
{
	const uint8_t *code = binary_code(binary, (struct code_range){address, 4});
	uint32_t word = BRANCH;

	if (code)
		memcpy(&word, code, sizeof(word));
	return word;
}

/* Not hints, which are encoded among the branches. */
static bool is_branch(uint32_t word)
{
	return (word & 0x1c000000) == BRANCH && word >> 24 != 0xd5;
}

static int32_t signed_field(uint32_t word, int first, int width)
{
	return (int32_t)(word << (32 - first - width)) >> (32 - width);
}

/* What the instruction adds to the stack pointer. */
static int32_t stack_change(uint32_t word)
{
	int32_t amount = (int32_t)((word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0));

	if ((word & 0xbf8003ff) == 0x910003ff) /* add, sub */
		return word >> 30 & 1 ? -amount : amount;
	if ((word & 0xfe8003e0) == 0xa88003e0 || (word & 0xfe8003e0) == 0x6c8003e0) /* stp, ldp */
		return signed_field(word, 15, 7) * 8;
	if ((word & 0xfba007e0) == 0xf80007e0) /* str, ldr */
		return signed_field(word, 12, 9);
	return 0;
}

static void mend_prologue(struct rule *rule, const struct binary *binary, uint64_t address,
			  uint64_t start)
{
	int32_t grown = 0, record = -1;

	for (int i = 0; i < MAX_INSTRUCTIONS && address > start; i++) {
		uint32_t word = instruction_at(binary, address -= 4);

		if (is_branch(word))
			break;
		if ((word & 0xffc003ff) == 0x910003fd) /* add x29, sp */
			record = grown + (int32_t)(word >> 10 & 0xfff);
		grown -= stack_change(word);
	}
	if (grown <= 0)
		return;
	rule->cfa_offset = grown;
	if (record < 0 || record >= grown || grown > INT16_MAX)
		return;
	/* From here on, the stack pointer may be realigned. */
	rule->cfa_register = abi_of(MACHINE_ARM64)->frame;
	rule->cfa_offset = grown - record;
	rule->saved[PRESERVED_FRAME] = (int16_t)-rule->cfa_offset;
}

static bool follows_link_restore(const struct binary *binary, uint64_t address)
{
	for (int i = 0; i < MAX_INSTRUCTIONS; i++) {
		uint32_t word = instruction_at(binary, address -= 4);

		if ((word & 0xfe407fff) == 0xa8407bfd || /* ldp x29, x30, [sp...] */
		    (word & 0xffc003ff) == 0xa8c003fe || /* ldp x30, any, [sp], n */
		    (word & 0xffe00fff) == 0xf84007fe)	 /* ldr x30, [sp], n */
			return true;
		if (is_branch(word))
			break;
	}
	return false;
}

static void mend_epilogue(struct rule *rule, const struct binary *binary, uint64_t address)
{
	struct rule mended = rule_frameless(MACHINE_ARM64);

	for (int i = 0; i < MAX_INSTRUCTIONS; i++, address += 4) {
		uint32_t word = instruction_at(binary, address);

		if (word >> 26 == BRANCH >> 26 ||
		    (word & 0xffbff000) == 0xd61f0000) /* b, br, ret */
			*rule = mended;
		if (is_branch(word))
			return;
		mended.cfa_offset += stack_change(word);
	}
}

/* The table of glibc's lazy resolver leaves out the pair that the linkage table has pushed. */
static void mend_resolver(struct rule *rule)
{
	rule->cfa_offset += PUSHED_PAIR;
	for (size_t i = 0; i < MAX_PRESERVED; i++)
		if (rule->saved[i])
			rule->saved[i] -= PUSHED_PAIR;
}

void rule_mend_arm64(struct rule *rule, const struct binary *binary, uint64_t address,
		     uint64_t function_start)
{
	if (rule->kind == RULE_OFFSETS && rule->saved[PRESERVED_RETURN] == PUSHED_PAIR / 2) {
		mend_resolver(rule);
		return;
	}
	/* The byte before a return address is at a call, where tables are right. */
	if (rule->kind != RULE_OFFSETS || address % 4)
		return;
	if (rule->cfa_register == abi_of(MACHINE_ARM64)->stack && !rule->cfa_offset)
		mend_prologue(rule, binary, address, function_start);
	else if (rule->saved[PRESERVED_RETURN] && follows_link_restore(binary, address))
		mend_epilogue(rule, binary, address);
}
