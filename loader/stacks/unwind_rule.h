/* SPDX-License-Identifier: BSD-2-Clause */
/* The inside of the unwinder: how to get from one frame to its caller's. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/unwind.h"

#define MAX_PRESERVED 12
#define PRESERVED_FRAME 0  /* the frame pointer's place among them */
#define PRESERVED_RETURN 1 /* the return address's */

/* A machine's registers, by DWARF's numbers. */
struct abi {
	uint8_t count;
	uint8_t stack;
	uint8_t frame;
	uint8_t link; /* the column of the return address */
	uint8_t preserved_count;
	uint8_t preserved[MAX_PRESERVED];
	uint64_t preserved_mask; /* without `link` */
};

const struct abi *abi_of(enum machine machine);

enum rule_kind {
	RULE_NONE,	/* no table says, which leaves the frame pointer */
	RULE_OFFSETS,	/* the CFA is a register plus an offset, and registers lie near it */
	RULE_GENERAL,	/* anything else that DWARF can say */
	RULE_SIGRETURN, /* the kernel's signal frame is at the stack pointer */
	RULE_OUTERMOST,
};

struct rule {
	uint8_t kind;
	uint8_t cfa_register;
	bool framed : 1; /* the frame pointer points at the caller's and the return address */
	bool signal : 1; /* the caller was interrupted */
	bool go : 1;
	bool at_entry : 1; /* close to where the program starts */
	int32_t cfa_offset;
	union {
		int16_t saved[MAX_PRESERVED]; /* from the CFA; 0 if still in the register */
		Dwarf_Frame *general;
	};
};

/* Where libdw finds rules. Starts zeroed. */
struct cfi {
	struct cfi_source {
		bool tried;
		Elf *elf;
		Dwarf *dwarf;
		Dwarf_CFI *rules;
	} sources[3];
	const char *problem; /* with the first that had to be ignored */
};

/*
 * What the tables say, or RULE_NONE. It holds up to `*end`, if `end` is not NULL. Release it before
 * closing the tables.
 */
struct rule cfi_rule(struct cfi *cfi, const struct binary *binary, uint64_t address, uint64_t *end);
void cfi_close(struct cfi *cfi);
struct image;
/* The .eh_frame_hdr that every release of libdw takes for that .eh_frame, or NULL. */
const Elf64_Shdr *cfi_index_of(const struct image *image, const Elf64_Shdr *table);
/* Whether libdw can run these tables in little time and memory. */
bool cfi_eh_frame_is_modest(Elf *elf, const struct image *image);
bool cfi_table_is_modest(Elf_Data *table, bool is_eh);
void rule_release(struct rule *rule);
/* That of any function's first instruction. */
struct rule rule_frameless(enum machine machine);
/* Corrects a rule by the instructions around it. */
void rule_mend_arm64(struct rule *rule, const struct binary *binary, uint64_t address,
		     uint64_t function_start);

/* For a return address, ask about the byte before. The rule lasts until the next call. */
const struct rule *unwind_table_rule(struct unwind_table *table, uint64_t address);
const struct binary *unwind_table_binary(const struct unwind_table *table);
bool binary_keeps_frames(const struct binary *binary, struct cfi *cfi);

/* One frame's registers. */
struct frame_state {
	const struct abi *abi;
	uint64_t pc;
	bool exact;
	uint64_t registers[UNWIND_REGISTERS];
	uint64_t known;
	uint64_t floor; /* the stack pointer, or if that is unknown, the least it can be */
	uint64_t base;	/* the address of `bytes` */
	const uint8_t *bytes;
	size_t size;
};

static inline bool state_knows(const struct frame_state *state, uint64_t number)
{
	return number < UNWIND_REGISTERS && state->known >> number & 1;
}

static inline bool state_read(const struct frame_state *state, uint64_t address, uint64_t *word)
{
	if (state->size < sizeof(*word) || address - state->base > state->size - sizeof(*word))
		return false;
	__builtin_memcpy(word, state->bytes + (address - state->base), sizeof(*word));
	return true;
}

void state_start(struct frame_state *state, const struct stack_copy *copy);
/* These make it the caller's, which is further up the stack, or fail and leave it as it is. */
bool state_step(struct frame_state *state, const struct rule *rule);
bool state_step_by_frame_pointer(struct frame_state *state);

/* A DWARF expression's result. `*is_value` is false if that is where the value is. */
bool expression_evaluate(const struct frame_state *state, const Dwarf_Op *ops, size_t count,
			 uint64_t cfa, uint64_t *result, bool *is_value);
