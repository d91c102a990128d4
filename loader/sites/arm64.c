// SPDX-License-Identifier: BSD-2-Clause
/* Summarises arm64 instructions. The kernel's side is in arch/arm64/kernel/probes/decode-insn.c. */
#include "sites/instruction.h"

#define FRAME 29
#define LINK 30
#define STACK 31 /* or the zero register, by instruction */
#define CALLER_SAVED (0x7ffffU | 1U << LINK)

static uint32_t field(uint32_t word, unsigned int low, unsigned int width)
{
	return (word >> low) & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned int low, unsigned int width)
{
	int64_t sign = (int64_t)1 << (width - 1);

	return (field(word, low, width) ^ sign) - sign;
}

static void reads(struct instruction *out, uint32_t number)
{
	out->leaks_link |= number == LINK;
}

static void writes(struct instruction *out, uint32_t number)
{
	if (number != STACK)
		out->written |= 1U << number;
}

static void branches(struct instruction *out, enum control control, int64_t words)
{
	out->control = control;
	out->target = out->address + words * 4;
	out->probing = PROBING_EMULATED;
}

static void describe_register_branch(uint32_t word, struct instruction *out)
{
	static const enum control controls[] = {CONTROL_JUMP_REGISTER, CONTROL_CALL_INDIRECT,
						CONTROL_RETURN, CONTROL_TRAP};
	bool authenticated = field(word, 11, 1);

	out->control = field(word, 23, 1) ? CONTROL_TRAP : controls[field(word, 21, 2)];
	out->source = out->exit_operand = field(word, 5, 5);
	if (out->control == CONTROL_RETURN)
		out->leaks_link = !authenticated && out->source != LINK;
	if (!authenticated && out->control != CONTROL_TRAP && out->source != STACK)
		out->probing = PROBING_EMULATED;
}

static void describe_hint(uint32_t number, struct instruction *out)
{
	bool signs = number >= 24 && number <= 27;
	bool authenticates = number >= 28 && number <= 31;
	bool landing = (number & ~6U) == 32;

	out->padding = number == 0;
	out->leaks_link = number == 7; /* xpaclri */
	out->uses_link = signs || authenticates;
	out->slow = !out->padding && !landing && !out->uses_link;
	if (out->padding || landing || signs)
		out->probing = PROBING_STEPPED;
}

static void describe_branch_or_system(uint32_t word, struct instruction *out)
{
	out->probing = PROBING_REFUSED;
	if ((word & 0x7c000000) == 0x14000000) {
		branches(out, word >> 31 ? CONTROL_CALL : CONTROL_JUMP, signed_field(word, 0, 26));
	} else if ((word & 0xff000000) == 0x54000000) {
		branches(out, CONTROL_BRANCH, signed_field(word, 5, 19));
		if (field(word, 4, 1)) /* bc.cond */
			out->probing = PROBING_REFUSED;
	} else if ((word & 0x7c000000) == 0x34000000) { /* cbz, tbz */
		branches(out, CONTROL_BRANCH, signed_field(word, 5, field(word, 25, 1) ? 14 : 19));
		reads(out, field(word, 0, 5));
	} else if ((word & 0x7c000000) == 0x74000000) { /* compare and branch */
		branches(out, CONTROL_BRANCH, signed_field(word, 5, 9));
		out->probing = PROBING_REFUSED;
	} else if ((word & 0xfe000000) == 0xd6000000) {
		describe_register_branch(word, out);
	} else if ((word & 0xffc0001f) == 0x5500001f) { /* retaasppc */
		out->control = CONTROL_RETURN;
	} else if ((word & 0xffe0001f) == 0xd4000001) {
		out->system_call = out->slow = true;
		writes(out, 0);
	} else if ((word & 0xff000000) == 0xd4000000) {
		out->control = CONTROL_TRAP;
	} else if ((word & 0xfffff01f) == 0xd503201f) {
		describe_hint(field(word, 5, 7), out);
	} else {
		/* Of the system registers only the thread pointer is sure to be quick. */
		out->slow = (word & 0xffffffe0) != 0xd53bd040;
		if (field(word, 21, 1))
			writes(out, field(word, 0, 5));
	}
	if (instruction_calls(out))
		out->written = CALLER_SAVED;
}

static void describe_add_immediate(uint32_t word, struct instruction *out)
{
	int32_t amount = (int32_t)(field(word, 10, 12) << (12 * field(word, 22, 1)));
	uint32_t to = field(word, 0, 5);

	out->source = field(word, 5, 5);
	if (to == STACK && field(word, 29, 1)) {
		out->value = VALUE_COMPARE;
		out->constant = amount;
		return;
	}
	if (field(word, 30, 1))
		amount = -amount;
	out->value = VALUE_OFFSET;
	out->constant = amount;
	out->sets_frame = to == FRAME && out->source == STACK;
	if (to != STACK)
		return;
	out->growth = -amount;
	if (out->source != STACK)
		out->stack = out->source == FRAME ? STACK_FROM_FRAME : STACK_REPLACED;
}

static void describe_immediate(uint32_t word, struct instruction *out)
{
	uint32_t group = field(word, 23, 3);

	writes(out, field(word, 0, 5));
	if (group <= 1) {
		int64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);

		out->probing = PROBING_EMULATED;
		out->value = word >> 31 ? VALUE_PAGE : VALUE_ADDRESS;
		out->constant = word >> 31 ? (out->address & ~0xfffULL) + distance * 4096
					   : out->address + distance;
	} else if (group == 5) {
		out->value = field(word, 29, 2) == 2 ? VALUE_CONSTANT : VALUE_OTHER;
		out->constant = (uint64_t)field(word, 5, 16) << (16 * field(word, 21, 2));
	} else {
		reads(out, field(word, 5, 5));
		if (group == 2)
			describe_add_immediate(word, out);
		else if (group == 4 && field(word, 0, 5) == STACK && field(word, 29, 2) != 3)
			out->stack = STACK_RESIZED; /* aligned */
	}
}

static void describe_registers(uint32_t word, struct instruction *out)
{
	bool extended = (word & 0x1fe00000) == 0x0b200000;
	bool compares = (word & 0x1fe00000) == 0x1a400000;

	out->source = field(word, 5, 5);
	out->addend = field(word, 16, 5);
	reads(out, out->source);
	if (!compares) {
		reads(out, out->addend);
		writes(out, field(word, 0, 5));
	}
	if ((word & 0xffc00000) == 0x8b000000) {
		out->value = VALUE_SUM;
		out->shift = field(word, 10, extended ? 3 : 6);
		out->is_signed = extended && field(word, 15, 1);
	} else if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
		out->value = VALUE_OFFSET;
		out->source = out->addend;
	}
	if (extended && !field(word, 29, 1) && field(word, 0, 5) == STACK)
		out->stack = out->source == STACK ? STACK_RESIZED : STACK_REPLACED;
	out->slow = (word & 0x7fe0f800) == 0x1ac00800; /* division */
}

/* A load or store of one register or two, at a constant offset from its base. */
struct transfer {
	uint32_t registers[2];
	uint32_t count;
	uint32_t width;
	int32_t offset;
	bool loads;
	bool updates_base;
	bool offset_after;
};

static void describe_transfer(uint32_t word, struct transfer transfer, struct instruction *out)
{
	uint32_t base = field(word, 5, 5);
	bool vector = field(word, 26, 1);

	if (base == STACK || base == FRAME) {
		out->access_base = base == STACK ? BASE_STACK : BASE_FRAME;
		out->access_offset = transfer.offset_after ? 0 : transfer.offset;
		out->access_size = transfer.width * transfer.count;
	}
	if (transfer.updates_base && base == STACK)
		out->growth = -transfer.offset;
	else if (transfer.updates_base)
		writes(out, base);
	for (uint32_t i = 0; i < transfer.count && !vector; i++) {
		if (transfer.loads)
			writes(out, transfer.registers[i]);
		if (transfer.registers[i] != LINK)
			continue;
		out->access_size = 0;
		out->saves_link = !transfer.loads && base == STACK;
		out->leaks_link |= !transfer.loads && base != STACK;
		out->access_offset += (int32_t)(i * transfer.width);
	}
}

static void describe_pair(uint32_t word, struct instruction *out)
{
	uint32_t width = 4U << (field(word, 26, 1) ? field(word, 30, 2) : field(word, 31, 1));
	struct transfer transfer = {
		.registers = {field(word, 0, 5), field(word, 10, 5)},
		.count = 2,
		.width = width,
		.offset = (int32_t)(signed_field(word, 15, 7) * width),
		.loads = field(word, 22, 1),
		.updates_base = field(word, 23, 1),
		.offset_after = field(word, 23, 2) == 1,
	};

	describe_transfer(word, transfer, out);
}

static void describe_single(uint32_t word, struct instruction *out)
{
	bool quad = field(word, 26, 1) && field(word, 23, 1);
	struct transfer transfer = {
		.registers = {field(word, 0, 5)},
		.count = 1,
		.width = quad ? 16 : 1U << field(word, 30, 2),
		.loads = field(word, 22, 2),
	};

	if (field(word, 24, 1)) {
		transfer.offset = (int32_t)(field(word, 10, 12) * transfer.width);
	} else if (!field(word, 21, 1)) {
		transfer.offset = (int32_t)signed_field(word, 12, 9);
		transfer.updates_base = field(word, 10, 1);
		transfer.offset_after = field(word, 10, 2) == 1;
	} else {
		bool indexed = field(word, 10, 2) == 2; /* else atomic */

		if (!field(word, 26, 1) && (transfer.loads || !indexed))
			writes(out, field(word, 0, 5));
		out->value = indexed && transfer.loads ? VALUE_ELEMENT : VALUE_OTHER;
		out->source = field(word, 5, 5);
		out->width = transfer.width;
		out->is_signed = field(word, 23, 1);
		return;
	}
	describe_transfer(word, transfer, out);
}

static void describe_memory(uint32_t word, struct instruction *out)
{
	if ((word & 0x3b000000) == 0x18000000) {
		out->probing = PROBING_REFUSED;
		out->value = VALUE_GLOBAL;
		out->constant = out->address + signed_field(word, 5, 19) * 4;
		if (!field(word, 26, 1))
			writes(out, field(word, 0, 5));
		return;
	}
	reads(out, field(word, 5, 5));
	out->follows_pointer = field(word, 5, 5) != STACK;
	if ((word & 0x38000000) == 0x28000000) {
		describe_pair(word, out);
	} else if ((word & 0x38000000) == 0x38000000) {
		describe_single(word, out);
	} else if (!field(word, 26, 1)) {
		/* Exclusive, ordered or copying. A trap inside an exclusive pair makes it fail. */
		out->probing = PROBING_REFUSED;
		out->slow = (word & 0x3fa00000) != 0x08800000;
		writes(out, field(word, 0, 5));
	}
}

bool arm64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *out)
{
	uint32_t word;

	if (size < 4 || address % 4)
		return false;
	word = code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
	*out = (struct instruction){
		.address = address,
		.length = 4,
		.probing = PROBING_STEPPED,
		.source = NO_REGISTER,
	};
	if ((word & 0x1c000000) == 0x10000000) {
		describe_immediate(word, out);
	} else if ((word & 0x1c000000) == 0x14000000) {
		describe_branch_or_system(word, out);
	} else if ((word & 0x0a000000) == 0x08000000) {
		describe_memory(word, out);
	} else if ((word & 0x0e000000) == 0x0a000000) {
		describe_registers(word, out);
	} else if ((word & 0xffa0f800) == 0x04205000 && field(word, 0, 5) == STACK) {
		out->stack = STACK_RESIZED; /* addvl */
	} else if ((word & 0x1e000000) == 0x04000000 || (word & 0x9e000000) == 0x80000000) {
		out->slow = true; /* SVE and SME trap on first use */
	} else if ((word & 0x0e000000) != 0x0e000000) {
		out->control = CONTROL_TRAP; /* unallocated, as zeros are */
		out->probing = PROBING_REFUSED;
	}
	out->clobbers_frame = out->written & (1U << FRAME);
	out->uses_link |= out->leaks_link || out->saves_link || out->written & (1U << LINK);
	return true;
}
