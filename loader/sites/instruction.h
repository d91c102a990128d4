/* SPDX-License-Identifier: BSD-2-Clause */
/* What the choice of probe sites needs to know about an instruction, on either machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Registers go by their number in the encoding. */
#define NO_REGISTER 0xff
#define X86_RSP 4
#define X86_RBP 5

enum control {
	CONTROL_NEXT,
	CONTROL_CALL,
	CONTROL_CALL_INDIRECT,
	CONTROL_JUMP,
	CONTROL_BRANCH,	       /* a conditional jump */
	CONTROL_JUMP_REGISTER, /* to `source` */
	CONTROL_JUMP_MEMORY,   /* to what `value` loads */
	CONTROL_SWITCH,	       /* an indirect jump that is known to stay in its function */
	CONTROL_RETURN,
	CONTROL_TRAP,
};

/* What the kernel does with a probe on the instruction, from worst to best. */
enum probing {
	PROBING_REFUSED, /* or mishandled, by some release */
	PROBING_STEPPED,
	PROBING_EMULATED,
};

enum stack_effect {
	STACK_GROWS,	  /* by `growth` bytes, which may be 0 or fewer */
	STACK_FROM_FRAME, /* to `growth` bytes below the frame pointer */
	STACK_RESIZED,	  /* by an amount known only at run time */
	STACK_REPLACED,
};

enum stack_base {
	BASE_NONE,
	BASE_STACK,
	BASE_FRAME,
};

/* What is computed, for the few forms that make up jump tables and constants. */
enum value {
	VALUE_OTHER,
	VALUE_CONSTANT, /* `constant` */
	VALUE_ADDRESS,	/* `constant`, relative to the instruction */
	VALUE_PAGE,	/* the same, to be completed by a VALUE_OFFSET */
	VALUE_OFFSET,	/* `source` + `constant` */
	VALUE_SUM,	/* `source` + (`addend` << `shift`) */
	VALUE_ELEMENT,	/* of `width` bytes, from the array at `source` + `constant` */
	VALUE_GLOBAL,	/* loaded from the address `constant` */
	VALUE_COMPARE,	/* with `constant` */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct call, jump or branch */
	uint8_t length;
	enum control control;
	enum probing probing;
	/* For a branch its x86 condition code; for a register jump the word in struct pt_regs. */
	uint8_t exit_operand;

	enum stack_effect stack;
	int32_t growth;
	bool sets_frame; /* to the stack pointer + `constant` */
	bool clobbers_frame;
	enum stack_base access_base; /* before the instruction takes effect */
	int32_t access_offset;
	uint8_t access_size;
	bool saves_link; /* the access stores x30 */
	bool uses_link;	 /* reads or writes x30 in any way */
	bool leaks_link; /* reads x30 other than to save it or to return */

	enum value value;
	uint64_t constant;
	uint32_t written; /* a bit per register */
	uint8_t source;
	uint8_t addend;
	uint8_t shift;
	uint8_t width;
	bool is_signed;

	bool untracked; /* a notrack jump, which compilers emit for switches */
	bool padding;
	bool system_call;
	bool slow;
	bool follows_pointer; /* and so may miss the cache or fault */
};

/* Each returns false if the bytes are no instruction. */
bool x86_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *out);
bool arm64_decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *out);

static inline bool instruction_calls(const struct instruction *instruction)
{
	return instruction->control == CONTROL_CALL ||
	       instruction->control == CONTROL_CALL_INDIRECT;
}

static inline bool instruction_jumps_directly(const struct instruction *instruction)
{
	return instruction->control == CONTROL_JUMP || instruction->control == CONTROL_BRANCH;
}

static inline bool instruction_jumps_indirectly(const struct instruction *instruction)
{
	return instruction->control == CONTROL_JUMP_REGISTER ||
	       instruction->control == CONTROL_JUMP_MEMORY;
}

static inline bool instruction_continues(const struct instruction *instruction)
{
	return instruction->control == CONTROL_NEXT || instruction->control == CONTROL_BRANCH ||
	       instruction_calls(instruction);
}
