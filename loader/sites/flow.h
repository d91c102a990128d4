/* SPDX-License-Identifier: BSD-2-Clause */
/* One function's instructions, the ways between them, and the stack pointer at each. */
#pragma once

#include "sites/instruction.h"
#include "symbols/binary.h"

#define FLOW_MAX_PARTS 8
#define DEPTH_UNKNOWN INT64_MIN

struct step {
	struct instruction is;
	/* Bytes below the stack pointer on entry, before the instruction runs. */
	int64_t depth;
	int64_t frame_depth; /* the same for the frame pointer */
	bool reached;
	bool guessed;	/* no decoded jump leads here, as with exception handlers */
	bool is_target; /* of a jump in this function */
	size_t first_case;
	size_t case_count;
};

struct part {
	struct code_range range;
	size_t first;
	size_t count;
};

struct flow {
	const struct binary *binary;
	const struct function *function;
	const char *problem;		   /* why no probe may be placed: a static phrase */
	struct part parts[FLOW_MAX_PARTS]; /* the body, then cold parts */
	size_t part_count;
	struct step *steps; /* none if the code does not decode */
	size_t step_count;
	size_t *cases; /* the steps that switches lead to */
	size_t case_count;
	bool depths_disagree;
};

/* Returns 0 or -ENOMEM. Call flow_free() either way. */
int flow_build(struct flow *flow, const struct binary *binary, const struct function *function);
void flow_free(struct flow *flow);

/* Decodes at `*offset` into the range and moves past it. False at the end, or if it fails. */
bool flow_decode(const struct binary *binary, struct code_range range, uint64_t *offset,
		 struct instruction *out);

bool flow_holds(const struct flow *flow, uint64_t address);
/* The instruction that starts there, or NULL. */
struct step *flow_step_at(const struct flow *flow, uint64_t address);
/* The instruction that runs into this one, or NULL. */
const struct step *flow_previous(const struct flow *flow, const struct step *step);
/* The nearby instruction that gave a register the value it has at `step`, or NULL. */
const struct step *flow_definition(const struct flow *flow, const struct step *step,
				   uint8_t number);
/* Whether the instruction completes an address in the file. */
bool flow_loads_address(const struct flow *flow, const struct step *step, uint64_t *address);
/* Whether control can pass from here to the caller or, by a jump, to another function. */
bool flow_leaves(const struct flow *flow, const struct step *step);

/* Stages of flow_build(). Each returns 0 or -ENOMEM. */
int flow_find_switches(struct flow *flow);
int flow_walk(struct flow *flow);

static inline bool range_holds(struct code_range range, uint64_t address)
{
	return address - range.start < range.size;
}
