// SPDX-License-Identifier: BSD-2-Clause
/* How DWARF, ptrace and perf number the registers. */
#include "stacks/unwind_rule.h"

#define X86_PC 16
#define ARM64_PC 32
#define UNUSED UINT8_MAX

const struct abi *abi_of(enum machine machine)
{
	static const struct abi x86_64 = {
		.count = 17,
		.stack = 7,
		.frame = 6,
		.link = X86_PC,
		.preserved_count = 7,
		.preserved = {6, X86_PC, 3, 12, 13, 14, 15},
		.preserved_mask = 1 << 3 | 1 << 6 | 0xf << 12,
	};
	static const struct abi arm64 = {
		.count = 32,
		.stack = 31,
		.frame = 29,
		.link = 30,
		.preserved_count = 12,
		.preserved = {29, 30, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28},
		.preserved_mask = 0x7ff << 19,
	};

	return machine == MACHINE_ARM64 ? &arm64 : &x86_64;
}

/* On arm64, all three agree. */
static void set(struct stack_copy *copy, size_t index, const uint8_t *x86_numbers, size_t x86_count,
		uint64_t word)
{
	bool arm64 = copy->machine == MACHINE_ARM64;
	size_t number = arm64 ? index : index < x86_count ? x86_numbers[index] : UNUSED;

	if (number >= UNWIND_REGISTERS)
		return;
	copy->registers[number] = word;
	copy->known |= (uint64_t)1 << number;
	if (number == (arm64 ? ARM64_PC : X86_PC))
		copy->pc = word;
}

void stack_copy_set_from_ptrace(struct stack_copy *copy, const uint64_t *words)
{
	static const uint8_t numbers[] = {15, 14, 13, 12, 6, 3,	     11,     10,     9,	     8,
					  0,  2,  1,  4,  5, UNUSED, X86_PC, UNUSED, UNUSED, 7};
	size_t count = copy->machine == MACHINE_ARM64 ? UNWIND_REGISTERS : sizeof(numbers);

	copy->pc = copy->known = 0;
	for (size_t i = 0; i < count; i++)
		set(copy, i, numbers, sizeof(numbers), words[i]);
}

void stack_copy_set_from_perf(struct stack_copy *copy, uint64_t mask, const uint64_t *words)
{
	static const uint8_t numbers[] = {
		0,	3,	2,	1,	4, 5, 6,  7,  X86_PC, UNUSED, UNUSED, UNUSED,
		UNUSED, UNUSED, UNUSED, UNUSED, 8, 9, 10, 11, 12,     13,     14,     15};

	copy->pc = copy->known = 0;
	for (; mask; mask &= mask - 1)
		set(copy, __builtin_ctzll(mask), numbers, sizeof(numbers), *words++);
}
