// SPDX-License-Identifier: BSD-2-Clause
#include "sites/flow.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

#define MAX_PART_BYTES (4 << 20)
#define DEFINITION_REACH 32

bool flow_decode(const struct binary *binary, struct code_range range, uint64_t *offset,
		 struct instruction *out)
{
	struct code_range rest = {range.start + *offset, range.size - *offset};
	const uint8_t *code;

	if (!rest.size || range.size > MAX_PART_BYTES)
		return false;
	code = binary_code(binary, rest);
	if (!code)
		return false;
	if (binary_machine(binary) == MACHINE_X86_64
		    ? !x86_decode(code, rest.size, rest.start, out)
		    : !arm64_decode(code, rest.size, rest.start, out))
		return false;
	*offset += out->length;
	return true;
}

static const struct part *part_at(const struct flow *flow, uint64_t address)
{
	for (size_t i = 0; i < flow->part_count; i++)
		if (range_holds(flow->parts[i].range, address))
			return &flow->parts[i];
	return NULL;
}

bool flow_holds(const struct flow *flow, uint64_t address)
{
	return part_at(flow, address);
}

static int compare_step(const void *key, const void *item)
{
	uint64_t wanted = *(const uint64_t *)key;
	uint64_t address = ((const struct step *)item)->is.address;

	return (wanted > address) - (wanted < address);
}

struct step *flow_step_at(const struct flow *flow, uint64_t address)
{
	const struct part *part = part_at(flow, address);

	if (!part)
		return NULL;
	return bsearch(&address, flow->steps + part->first, part->count, sizeof(struct step),
		       compare_step);
}

const struct step *flow_previous(const struct flow *flow, const struct step *step)
{
	if (step == flow->steps || !instruction_continues(&step[-1].is) ||
	    step[-1].is.address + step[-1].is.length != step->is.address)
		return NULL;
	return step - 1;
}

const struct step *flow_definition(const struct flow *flow, const struct step *step, uint8_t number)
{
	for (int i = 0; i < DEFINITION_REACH && number < 32; i++) {
		step = flow_previous(flow, step);
		if (!step || step->is.written & (1U << number))
			return step;
	}
	return NULL;
}

bool flow_loads_address(const struct flow *flow, const struct step *step, uint64_t *address)
{
	const struct step *page;

	*address = step->is.constant;
	if (step->is.value != VALUE_OFFSET)
		return step->is.value == VALUE_ADDRESS;
	page = flow_definition(flow, step, step->is.source);
	if (!page || page->is.value != VALUE_PAGE)
		return false;
	*address += page->is.constant;
	return true;
}

static bool has_frame(const struct flow *flow, const struct step *step)
{
	return !step->guessed && !flow->depths_disagree && step->depth > 0;
}

bool flow_leaves(const struct flow *flow, const struct step *step)
{
	if (!step->reached)
		return false;
	if (instruction_jumps_directly(&step->is))
		return !flow_holds(flow, step->is.target);
	/* With a frame in place it is a computed goto. */
	if (instruction_jumps_indirectly(&step->is))
		return !has_frame(flow, step);
	return step->is.control == CONTROL_RETURN;
}

static bool overlaps_a_part(const struct flow *flow, struct code_range range)
{
	for (size_t i = 0; i < flow->part_count; i++)
		if (range_holds(range, flow->parts[i].range.start))
			return true;
	return flow_holds(flow, range.start);
}

static int add_part(struct flow *flow, struct code_range range)
{
	struct part part = {.range = range, .first = flow->step_count};
	struct instruction instruction;
	uint64_t offset = 0;

	if (flow->part_count == FLOW_MAX_PARTS) {
		flow->problem = "it is split into too many parts";
		return 0;
	}
	if (overlaps_a_part(flow, range)) {
		flow->problem = "its symbol's size overlaps its cold part";
		return 0;
	}
	while (flow_decode(flow->binary, range, &offset, &instruction)) {
		struct step *step = array_push(flow->steps, flow->step_count);

		if (!step)
			return -ENOMEM;
		step->is = instruction;
		part.count++;
	}
	if (range.size > MAX_PART_BYTES)
		flow->problem = "it has more than 4 MiB of code";
	else if (offset != range.size)
		flow->problem = "its code does not decode";
	flow->parts[flow->part_count++] = part;
	return 0;
}

static bool jumps_back(const struct flow *flow, struct code_range range)
{
	struct code_range body = flow->function->body;
	struct instruction instruction;
	uint64_t offset = 0;

	/* Cold parts are small, and many functions may end in a jump to one large one. */
	while (offset < 4096 && flow_decode(flow->binary, range, &offset, &instruction))
		if (instruction_jumps_directly(&instruction) && instruction.target != body.start &&
		    range_holds(body, instruction.target))
			return true;
	return false;
}

/* A cold part that no symbol ties to the function, or NULL. */
static const struct function *find_part(const struct flow *flow)
{
	for (size_t i = 0; i < flow->step_count; i++) {
		const struct step *step = &flow->steps[i];
		const struct function *other;

		if (!instruction_jumps_directly(&step->is) || !flow_leaves(flow, step) ||
		    binary_in_plt(flow->binary, step->is.target))
			continue;
		other = binary_function_at(flow->binary, step->is.target);
		if (!other || !range_holds(other->body, step->is.target))
			continue;
		if (other->is_part)
			return other;
		/* A guessed depth may be wrong for a tail call, which is to a function's start. */
		if (!other->name && ((step->depth && !step->guessed) ||
				     (step->guessed && step->is.target != other->body.start) ||
				     jumps_back(flow, other->body)))
			return other;
	}
	return NULL;
}

static bool falls_off(const struct flow *flow, const struct part *part)
{
	const struct step *first = &flow->steps[part->first];
	const struct step *last = first + part->count - 1;

	if (!last->reached)
		return false;
	while (last > first && last->is.padding)
		last--;
	/* A call at the very end is one that does not return. */
	return instruction_continues(&last->is) && !instruction_calls(&last->is);
}

static const char *find_problem(const struct flow *flow)
{
	for (size_t i = 0; i < flow->step_count; i++) {
		const struct instruction *is = &flow->steps[i].is;

		if (!flow->steps[i].reached)
			continue;
		if (instruction_jumps_directly(is) && flow_holds(flow, is->target) &&
		    !flow_step_at(flow, is->target))
			return "it jumps into the middle of an instruction";
		if (is->control == CONTROL_CALL && is->target != flow->function->body.start &&
		    range_holds(flow->function->body, is->target))
			return "it calls into its own middle";
	}
	for (size_t i = 0; i < flow->part_count; i++)
		if (falls_off(flow, &flow->parts[i]))
			return "it runs on into the next function";
	return NULL;
}

int flow_build(struct flow *flow, const struct binary *binary, const struct function *function)
{
	int err;

	*flow = (struct flow){.binary = binary, .function = function};
	if (!function->body.size) {
		flow->problem = "its size is unknown";
		return 0;
	}
	err = add_part(flow, function->body);
	if (!err && function->cold.size)
		err = add_part(flow, function->cold);
	while (!err && !flow->problem) {
		const struct function *part;

		err = flow_find_switches(flow);
		if (!err)
			err = flow_walk(flow);
		if (err)
			break;
		part = find_part(flow);
		if (!part) {
			flow->problem = find_problem(flow);
			return 0;
		}
		err = add_part(flow, part->body);
	}
	flow->step_count = 0;
	return err;
}

void flow_free(struct flow *flow)
{
	free(flow->steps);
	free(flow->cases);
}
