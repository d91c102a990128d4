// SPDX-License-Identifier: BSD-2-Clause
/* Whether a binary keeps frame pointers, judged by an even sample of its functions. */
#include "stacks/unwind_rule.h"
#include "symbols/tables.h"

#define SAMPLE_SIZE 512
#define MAX_ROWS 32
/* The start-up code that compilers link in has no tables, and is within these sizes. */
#define MAX_BARE_FUNCTION 96
#define MAX_GAP 512

/* A function that neither moves the stack pointer on x86-64 nor saves a register calls nothing. */
static bool could_call(const struct rule *rule, enum machine machine)
{
	if (rule->kind != RULE_OFFSETS)
		return !rule->signal;
	if (machine == MACHINE_ARM64)
		return rule->saved[PRESERVED_RETURN] || rule->saved[PRESERVED_FRAME];
	return rule->cfa_offset > 8;
}

static bool function_keeps_frame(const struct binary *binary, struct cfi *cfi,
				 struct code_range body)
{
	uint64_t at = body.start, end = 0;
	bool calls = false;

	for (int row = 0; row < MAX_ROWS; row++, at = end) {
		struct rule rule = cfi_rule(cfi, binary, at, &end);
		bool sound = rule.framed || rule.kind == RULE_OUTERMOST;

		if (rule.kind == RULE_NONE)
			return !calls && body.start + body.size - at <= MAX_BARE_FUNCTION;
		calls |= could_call(&rule, binary->machine);
		rule_release(&rule);
		if (sound)
			return true;
		if (end - body.start >= body.size)
			break;
	}
	return !calls;
}

/* Code that neither symbols nor tables know of. */
static bool gap_follows(const struct binary *binary, const Elf64_Shdr *text, size_t index)
{
	const struct function *next = binary_function(binary, index + 1);
	struct code_range body = binary->functions[index].body;
	uint64_t limit = text->sh_addr + text->sh_size;

	if (body.start - text->sh_addr >= text->sh_size)
		return false;
	if (next && next->body.start < limit)
		limit = next->body.start;
	return limit > body.start + body.size + MAX_GAP;
}

bool binary_keeps_frames(const struct binary *binary, struct cfi *cfi)
{
	const Elf64_Shdr *text = image_section_named(&binary->image, ".text");
	size_t foreign = binary->function_count, seen = 0, stride;

	if (!text || !binary->function_count)
		return false;
	/* Go's own functions always do. */
	for (size_t i = 0; binary->is_go && i < binary->function_count; i++)
		foreign -= binary->functions[i].go;
	stride = foreign / SAMPLE_SIZE + 1;
	for (size_t i = 0; i < binary->function_count; i++) {
		if ((binary->is_go && binary->functions[i].go) || seen++ % stride)
			continue;
		if (gap_follows(binary, text, i) ||
		    !function_keeps_frame(binary, cfi, binary->functions[i].body))
			return false;
	}
	return true;
}
