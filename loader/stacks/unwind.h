/* SPDX-License-Identifier: BSD-2-Clause */
/* From a thread's registers and a copy of its stack to its return addresses. */
#pragma once

#include "symbols/binary.h"

#define UNWIND_REGISTERS 33
#define KERNEL_CHAIN_LIMIT 127

/* One binary's unwind tables, and the rules that have been looked up in them. */
struct unwind_table;

/* NULL when out of memory. Nothing is read until it is needed. The binary must outlast it. */
struct unwind_table *unwind_table_create(struct binary *binary);
void unwind_table_free(struct unwind_table *table);
/* Whether following frame pointers through this binary skips no caller but the innermost. */
bool unwind_table_keeps_frames(struct unwind_table *table);
/* Why a table that was needed had to be ignored, as a phrase. Or NULL. */
const char *unwind_table_problem(const struct unwind_table *table);

struct stack_copy {
	enum machine machine;
	uint64_t pc;
	uint64_t registers[UNWIND_REGISTERS]; /* by DWARF's numbers */
	uint64_t known;			      /* a bit per register */
	const uint8_t *bytes;		      /* from the stack pointer up; not aligned */
	size_t size;
};

/* From the first 34 words of a struct pt_regs. */
void stack_copy_set_from_ptrace(struct stack_copy *copy, const uint64_t *words);
/* From a sample's user registers: one word per bit of `mask`, in perf's numbers. */
void stack_copy_set_from_perf(struct stack_copy *copy, uint64_t mask, const uint64_t *words);

/* A user stack as it was taken. Either the chain or the copy may be missing. */
struct user_stack {
	enum machine machine;
	const uint64_t *chain; /* by frame pointers: the pc, then return addresses */
	size_t chain_depth;
	/*
	 * What the chain skips if the innermost function has no frame: on x86-64 the two words at
	 * the stack pointer, on arm64 the link register. 0 for what is no return address.
	 */
	uint64_t callers[2];
	const struct stack_copy *copy;
	bool live; /* else a chain with neither callers nor a copy is a recording's, and stays as it
		      is */
	bool in_kernel; /* the thread was, so perhaps in a system call */
};

/* What the process has at an address. */
struct code_at {
	bool mapped;		    /* as code */
	struct unwind_table *table; /* NULL if there is none, as for a JIT */
	uint64_t address;	    /* as the binary counts */
};

typedef struct code_at code_finder(void *context, uint64_t address);

struct unwound {
	uint64_t address;
	bool exact; /* where the thread was, rather than where a call will return to */
};

/* Returns the depth, at most `room`. `*cut` says that the outermost frame was not reached. */
size_t unwind(const struct user_stack *stack, code_finder *find, void *context,
	      struct unwound *frames, size_t room, bool *cut);
