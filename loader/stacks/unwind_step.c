// SPDX-License-Identifier: BSD-2-Clause
/* From one frame's registers to its caller's. */
#include <string.h>

#include "stacks/unwind_rule.h"

/* Where the registers are in the kernel's signal frame, once the handler has returned. */
#define X86_SIGNAL_REGISTERS 40
#define ARM64_SIGNAL_REGISTERS 312

static bool is_arm64(const struct frame_state *state)
{
	return state->abi->count == 32;
}

static void set(struct frame_state *state, unsigned int number, uint64_t value)
{
	state->registers[number] = value;
	state->known |= (uint64_t)1 << number;
}

static void load(struct frame_state *state, unsigned int number, uint64_t address)
{
	if (state_read(state, address, &state->registers[number]))
		state->known |= (uint64_t)1 << number;
	else
		state->known &= ~((uint64_t)1 << number);
}

void state_start(struct frame_state *state, const struct stack_copy *copy)
{
	state->abi = abi_of(copy->machine);
	state->pc = copy->pc;
	state->exact = true;
	memcpy(state->registers, copy->registers, sizeof(state->registers));
	state->known = copy->known;
	if (!is_arm64(state))
		set(state, state->abi->link, copy->pc);
	state->floor = state->base = copy->registers[state->abi->stack];
	state->bytes = copy->bytes;
	state->size = state_knows(state, state->abi->stack) ? copy->size : 0;
}

/* Only a function that has called nothing can take up no stack. */
static bool is_progress(const struct frame_state *state, uint64_t stack)
{
	return stack > state->floor || (stack == state->floor && state->exact);
}

static void arrive(struct frame_state *state, uint64_t pc, uint64_t stack, bool exact)
{
	state->pc = pc;
	state->exact = exact;
	state->floor = stack;
	set(state, state->abi->stack, stack);
	if (!is_arm64(state))
		set(state, state->abi->link, pc);
}

/* Go's tables leave out the frame pointer, which is at a fixed place. */
static void restore_go_frame_pointer(struct frame_state *state, uint64_t cfa)
{
	unsigned int frame = state->abi->frame;

	if (is_arm64(state))
		set(state, frame, cfa - 8);
	else if (state->registers[frame] == cfa - 16)
		load(state, frame, cfa - 16);
}

static bool step_by_offsets(struct frame_state *state, const struct rule *rule)
{
	const struct abi *abi = state->abi;
	uint64_t cfa, pc = state->registers[abi->link];

	if (state_knows(state, rule->cfa_register))
		cfa = state->registers[rule->cfa_register] + rule->cfa_offset;
	else if (rule->framed && state_knows(state, abi->frame))
		cfa = state->registers[abi->frame] - rule->saved[PRESERVED_FRAME];
	else
		return false;
	if (!is_progress(state, cfa) ||
	    !(rule->saved[PRESERVED_RETURN]
		      ? state_read(state, cfa + rule->saved[PRESERVED_RETURN], &pc)
		      : is_arm64(state) && state_knows(state, abi->link)))
		return false;
	/* Tables do not note that an epilogue has popped a register, but it is below the stack. */
	for (int i = 0; i < abi->preserved_count; i++)
		if (rule->saved[i] && cfa + rule->saved[i] >= state->floor)
			load(state, abi->preserved[i], cfa + rule->saved[i]);
	if (rule->go)
		restore_go_frame_pointer(state, cfa);
	state->known &= abi->preserved_mask;
	arrive(state, pc, cfa, false);
	return true;
}

/* A handler may have a stack of its own. Going down is safe once: nothing is read afterwards. */
static bool resume_interrupted(struct frame_state *state, struct frame_state *next, uint64_t pc,
			       uint64_t stack)
{
	if (stack <= state->floor) {
		if (!state->size || stack >= state->base)
			return false;
		next->size = 0;
	}
	arrive(next, pc, stack, true);
	*state = *next;
	return true;
}

static bool step_over_signal(struct frame_state *state)
{
	static const uint8_t x86_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7};
	const struct abi *abi = state->abi;
	bool arm64 = is_arm64(state);
	uint64_t at = state->floor + (arm64 ? ARM64_SIGNAL_REGISTERS : X86_SIGNAL_REGISTERS), pc;
	size_t count = arm64 ? abi->count : sizeof(x86_order);
	struct frame_state next = *state;

	if (!state_knows(state, abi->stack) || !state_read(state, at + 8 * count, &pc))
		return false;
	for (size_t i = 0; i < count; i++)
		load(&next, arm64 ? i : x86_order[i], at + 8 * i);
	return resume_interrupted(state, &next, pc, next.registers[abi->stack]);
}

static void recover(const struct frame_state *state, const struct rule *rule, uint64_t cfa,
		    int number, struct frame_state *next)
{
	Dwarf_Op room[3], *ops;
	uint64_t result;
	bool is_value;
	size_t count;

	if (dwarf_frame_register(rule->general, number, room, &ops, &count) || !count)
		return;
	if (!expression_evaluate(state, ops, count, cfa, &result, &is_value))
		next->known &= ~((uint64_t)1 << number);
	else if (is_value)
		set(next, number, result);
	/* A place outside the frame is from a rule that the epilogue has left behind. */
	else if (result >= state->floor && (result < cfa || !state->exact || rule->signal))
		load(next, number, result);
}

static bool step_in_general(struct frame_state *state, const struct rule *rule)
{
	const struct abi *abi = state->abi;
	int link = dwarf_frame_info(rule->general, NULL, NULL, NULL);
	struct frame_state next = *state;
	uint64_t cfa, pc, stack;
	Dwarf_Op *ops;
	bool is_value;
	size_t count;

	/* Rules that read nothing could go on for ever beyond the copy. */
	if (state->floor - state->base > state->size ||
	    dwarf_frame_cfa(rule->general, &ops, &count) ||
	    !expression_evaluate(state, ops, count, 0, &cfa, &is_value))
		return false;
	next.known &= abi->preserved_mask | (is_arm64(state) ? (uint64_t)1 << link : 0);
	set(&next, abi->stack, cfa);
	for (int number = 0; number < abi->count; number++)
		recover(state, rule, cfa, number, &next);
	if (!state_knows(&next, link) || !state_knows(&next, abi->stack))
		return false;
	pc = next.registers[link];
	stack = next.registers[abi->stack];
	if (rule->signal)
		return resume_interrupted(state, &next, pc, stack);
	if (!is_progress(state, stack))
		return false;
	next.known &= ~((uint64_t)1 << link);
	arrive(&next, pc, stack, false);
	*state = next;
	return true;
}

bool state_step(struct frame_state *state, const struct rule *rule)
{
	switch (rule->kind) {
	case RULE_OFFSETS:
		return step_by_offsets(state, rule);
	case RULE_GENERAL:
		return step_in_general(state, rule);
	case RULE_SIGRETURN:
		return step_over_signal(state);
	default:
		return false;
	}
}

bool state_step_by_frame_pointer(struct frame_state *state)
{
	const struct abi *abi = state->abi;
	uint64_t record = state->registers[abi->frame], pc;

	/* Go on arm64 keeps the first word of its record just below the stack pointer. */
	if (!state_knows(state, abi->frame) || record % 8 || record > UINT64_MAX - 16 ||
	    record + (is_arm64(state) ? 8 : 0) < state->floor ||
	    !state_read(state, record + 8, &pc))
		return false;
	state->known = 0;
	load(state, abi->frame, record);
	arrive(state, pc, record + 16, false);
	/* There, the record may be anywhere in the frame. */
	if (is_arm64(state))
		state->known &= abi->preserved_mask;
	return true;
}
