// SPDX-License-Identifier: BSD-2-Clause
/* Tells the jumps of switch statements from tail calls, and reads their tables. */
#include <errno.h>

#include "base/memory.h"
#include "sites/flow.h"

#define HOIST_REACH 2048 /* how far before a jump its table's address may be loaded */
#define BOUND_REACH 12
#define MAX_CASES 4096
#define READS_PER_STEP 16

/* Case n is at origin + (entry n << shift). */
struct table {
	uint64_t address;
	uint64_t origin;
	uint8_t width;
	uint8_t shift;
	bool is_signed;
};

/* A likely value only: the table's entries have to bear it out. */
static bool address_in(const struct flow *flow, const struct step *step, uint8_t number,
		       uint64_t *address)
{
	for (int i = 0; i < HOIST_REACH && step > flow->steps && number < 32; i++) {
		step--;
		if (step->is.written == 1U << number && flow_loads_address(flow, step, address))
			return true;
	}
	return false;
}

static bool locate_array(const struct flow *flow, const struct step *load, struct table *table)
{
	uint64_t base = 0;

	if (load->is.source != NO_REGISTER && !address_in(flow, load, load->is.source, &base))
		return false;
	table->address = base + load->is.constant;
	table->width = load->is.width;
	table->is_signed |= load->is.is_signed;
	return true;
}

static bool is_element(const struct step *step)
{
	return step && step->is.value == VALUE_ELEMENT;
}

static bool locate_offsets(const struct flow *flow, const struct step *sum, struct table *table)
{
	const struct step *left = flow_definition(flow, sum, sum->is.source);
	const struct step *right = flow_definition(flow, sum, sum->is.addend);
	const struct step *load = is_element(right) ? right : left;

	table->shift = sum->is.shift;
	table->is_signed = sum->is.is_signed;
	if (!address_in(flow, sum, is_element(right) ? sum->is.source : sum->is.addend,
			&table->origin))
		return false;
	if (is_element(load))
		return locate_array(flow, load, table);
	/* Unoptimised code takes more steps to load the entry. */
	table->address = table->origin;
	table->width = 4;
	table->is_signed = true;
	return true;
}

static bool locate_table(const struct flow *flow, const struct step *jump, struct table *table)
{
	const struct step *value = jump;

	if (jump->is.control == CONTROL_JUMP_REGISTER)
		value = flow_definition(flow, jump, jump->is.source);
	if (value && value->is.value == VALUE_SUM)
		return locate_offsets(flow, value, table);
	return is_element(value) && value->is.width == 8 && locate_array(flow, value, table);
}

/* The number of cases that the range check before the jump allows, or 0. */
static uint64_t find_bound(const struct flow *flow, const struct step *step)
{
	bool checked = false;

	for (int i = 0; i < BOUND_REACH && (step = flow_previous(flow, step)); i++) {
		if (checked && step->is.value == VALUE_COMPARE)
			return step->is.constant < MAX_CASES ? step->is.constant + 1 : 0;
		if (checked && step->is.control != CONTROL_NEXT)
			break;
		checked |= step->is.control == CONTROL_BRANCH;
	}
	return 0;
}

static bool read_case(const struct flow *flow, const struct table *table, uint64_t index,
		      uint64_t *target)
{
	struct code_range range = {table->address + index * table->width, table->width};
	const uint8_t *bytes = binary_bytes(flow->binary, range);
	uint64_t entry;

	if (!bytes)
		return false;
	entry = table->is_signed && bytes[table->width - 1] & 0x80 ? UINT64_MAX : 0;
	for (size_t i = table->width; i--;)
		entry = entry << 8 | bytes[i];
	*target = table->origin + (entry << table->shift);
	return true;
}

/* Cases may be in a cold part that is not known yet, and impossible ones at the very end. */
static bool may_be_case(const struct flow *flow, uint64_t target)
{
	const struct function *other = binary_function_at(flow->binary, target);

	return flow_holds(flow, target - 1) || (other && (other->is_part || !other->name));
}

static int read_cases(struct flow *flow, struct step *jump, const struct table *table,
		      size_t *budget)
{
	uint64_t bound = find_bound(flow, jump);
	uint64_t target;

	jump->first_case = flow->case_count;
	for (uint64_t i = 0; i < (bound ? bound : MAX_CASES) && *budget; i++, --*budget) {
		const struct step *step;
		size_t *slot;

		if (!read_case(flow, table, i, &target))
			break;
		/* An array of functions may hold this one. */
		step = target == flow->function->body.start && !table->origin
			       ? NULL
			       : flow_step_at(flow, target);
		if (!step && (flow_holds(flow, target) || !may_be_case(flow, target)))
			break;
		if (!step)
			continue;
		slot = array_push(flow->cases, flow->case_count);
		if (!slot)
			return -ENOMEM;
		*slot = step - flow->steps;
		jump->case_count++;
	}
	return 0;
}

int flow_find_switches(struct flow *flow)
{
	size_t budget = MAX_CASES + flow->step_count * READS_PER_STEP;

	for (size_t i = 0; i < flow->step_count; i++) {
		struct step *jump = &flow->steps[i];
		struct table table = {0};

		if (!instruction_jumps_indirectly(&jump->is))
			continue;
		if (locate_table(flow, jump, &table) && read_cases(flow, jump, &table, &budget))
			return -ENOMEM;
		if (jump->case_count || jump->is.untracked)
			jump->is.control = CONTROL_SWITCH;
	}
	return 0;
}
