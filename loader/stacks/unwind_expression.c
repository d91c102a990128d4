// SPDX-License-Identifier: BSD-2-Clause
/* The DWARF expressions that unwind tables use. With no branches, each one ends. */
#include <dwarf.h>

#include "stacks/unwind_rule.h"

#define MAX_OPERANDS 16
#define MAX_OPS 64

struct operands {
	uint64_t values[MAX_OPERANDS];
	size_t count;
	bool failed;
};

static void push(struct operands *operands, uint64_t value)
{
	if (operands->count < MAX_OPERANDS)
		operands->values[operands->count++] = value;
	else
		operands->failed = true;
}

static uint64_t peek(struct operands *operands, uint64_t depth)
{
	if (depth < operands->count)
		return operands->values[operands->count - 1 - depth];
	operands->failed = true;
	return 0;
}

static uint64_t pop(struct operands *operands)
{
	uint64_t value = peek(operands, 0);

	operands->count -= operands->count > 0;
	return value;
}

static uint64_t combine(struct operands *operands, uint8_t atom)
{
	uint64_t right = pop(operands), left = pop(operands);

	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		operands->failed = true;
		return 0;
	}
}

static uint64_t in_register(struct operands *operands, const struct frame_state *state,
			    uint64_t number)
{
	if (state_knows(state, number))
		return state->registers[number];
	operands->failed = true;
	return 0;
}

/* What the operation pushes, after it has taken its operands. */
static uint64_t compute(struct operands *operands, const struct frame_state *state,
			const Dwarf_Op *op, uint64_t cfa)
{
	uint64_t word = 0;

	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return op->atom - DW_OP_lit0;
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return op->number;
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return in_register(operands, state, op->atom - DW_OP_breg0) + op->number;
	switch (op->atom) {
	case DW_OP_regx:
		return in_register(operands, state, op->number);
	case DW_OP_bregx:
		return in_register(operands, state, op->number) + op->number2;
	case DW_OP_call_frame_cfa:
		return cfa;
	case DW_OP_plus_uconst:
		return pop(operands) + op->number;
	case DW_OP_neg:
		return -pop(operands);
	case DW_OP_not:
		return ~pop(operands);
	case DW_OP_dup:
		return peek(operands, 0);
	case DW_OP_over:
		return peek(operands, 1);
	case DW_OP_pick:
		return peek(operands, op->number);
	case DW_OP_deref:
		if (!state_read(state, pop(operands), &word))
			operands->failed = true;
		return word;
	default:
		return combine(operands, op->atom);
	}
}

bool expression_evaluate(const struct frame_state *state, const Dwarf_Op *ops, size_t count,
			 uint64_t cfa, uint64_t *result, bool *is_value)
{
	struct operands operands = {.failed = count > MAX_OPS};

	*is_value = false;
	for (size_t i = 0; i < count && !operands.failed; i++) {
		*is_value = ops[i].atom == DW_OP_stack_value || ops[i].atom == DW_OP_regx;
		if (ops[i].atom == DW_OP_drop)
			pop(&operands);
		else if (ops[i].atom != DW_OP_stack_value && ops[i].atom != DW_OP_nop)
			push(&operands, compute(&operands, state, &ops[i], cfa));
	}
	*result = pop(&operands);
	return !operands.failed;
}
