// SPDX-License-Identifier: BSD-2-Clause
/* The rule for each address of a binary: what its tables say or leave out, looked up once. */
#include <stdlib.h>
#include <string.h>

#include "stacks/unwind_rule.h"
#include "symbols/tables.h"

#define FIRST_BITS 6
#define MAX_BITS 18 /* 12 MiB; when that is half full, it starts again */
#define ENTRY_CODE_BYTES 128

struct slot {
	uint64_t key; /* the address plus 1, or 0 */
	struct rule rule;
};

struct unwind_table {
	struct slot *slots;
	unsigned int bits;
	size_t count;
	const struct binary *binary;
	struct cfi cfi;
	bool judged;
	bool keeps_frames;
};

static bool code_is(const struct binary *binary, uint64_t address, const void *code, size_t size)
{
	const uint8_t *found = binary_code(binary, (struct code_range){address, size});

	return found && !memcmp(found, code, size);
}

/* Whether it is at the call of rt_sigreturn, or the byte before, where a handler "returns". */
static bool is_sigreturn(const struct binary *binary, uint64_t address)
{
	static const uint8_t x86_64[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
	static const uint32_t arm64[] = {0xd2801168, 0xd4000001};

	if (binary->machine == MACHINE_ARM64)
		return code_is(binary, (address + 1) & ~3ULL, arm64, sizeof(arm64)) ||
		       code_is(binary, address - 4, arm64, sizeof(arm64));
	return code_is(binary, address + 1, x86_64, sizeof(x86_64)) ||
	       code_is(binary, address, x86_64, sizeof(x86_64)) ||
	       code_is(binary, address - 7, x86_64, sizeof(x86_64));
}

/* Go's assembly has a suffix in the symbol table, and none in its own. */
static bool is_in_runtime(const struct function *function, const char *const *names)
{
	const char *name = function->name;

	if (!name || strncmp(name, "runtime.", 8))
		return false;
	for (name += 8; *names; names++) {
		size_t length = strlen(*names);

		if (!strncmp(name, *names, length) &&
		    (!name[length] || !strcmp(name + length, ".abi0")))
			return true;
	}
	return false;
}

/* Go's tables tell neither where a stack ends nor where the stack pointer moves to another. */
static struct rule go_rule(struct unwind_table *table, const struct function *function,
			   uint64_t address)
{
	static const char *const outermost[] = {"goexit", "mstart", "rt0_go",
						"mcall",  "clone",  NULL};
	static const char *const switching[] = {"systemstack", "morestack", "asmcgocall",
						"cgocallback", "nanotime1", "walltime",
						NULL};
	struct rule rule = {0};

	if (is_in_runtime(function, outermost))
		rule.kind = RULE_OUTERMOST;
	else if (!is_in_runtime(function, switching))
		rule = cfi_rule(&table->cfi, table->binary, address, NULL);
	rule.go = true;
	return rule;
}

struct rule rule_frameless(enum machine machine)
{
	struct rule rule = {.kind = RULE_OFFSETS, .cfa_register = abi_of(machine)->stack};

	if (machine == MACHINE_X86_64) {
		rule.cfa_offset = 8;
		rule.saved[PRESERVED_RETURN] = -8;
	}
	return rule;
}

static struct rule make_rule(struct unwind_table *table, uint64_t address)
{
	const struct binary *binary = table->binary;
	const struct function *function = binary_function_at(binary, address);
	struct rule rule;

	/* Where these have a table at all, it may leave out the interrupted pc. */
	if (is_sigreturn(binary, address))
		return (struct rule){.kind = RULE_SIGRETURN, .signal = true};
	if (function && function->go)
		return go_rule(table, function, address);
	rule = cfi_rule(&table->cfi, binary, address, NULL);
	if (rule.kind == RULE_NONE && binary_in_plt(binary, address))
		rule = rule_frameless(binary->machine);
	if (binary->machine == MACHINE_ARM64)
		rule_mend_arm64(&rule, binary, address, function ? function->body.start : 0);
	rule.at_entry =
		rule.kind == RULE_NONE && address - binary->image.header.e_entry < ENTRY_CODE_BYTES;
	return rule;
}

static struct slot *slot_for(struct slot *slots, unsigned int bits, uint64_t key)
{
	size_t at = key * 0x9e3779b97f4a7c15 >> (64 - bits);

	while (slots[at].key && slots[at].key != key)
		at = (at + 1) & (((size_t)1 << bits) - 1);
	return &slots[at];
}

static void forget_rules(struct unwind_table *table)
{
	for (size_t i = 0; i < (size_t)1 << table->bits; i++) {
		rule_release(&table->slots[i].rule);
		table->slots[i].key = 0;
	}
	table->count = 0;
}

static void make_room(struct unwind_table *table)
{
	size_t capacity = (size_t)1 << table->bits;
	struct slot *slots;

	if (table->count < capacity / 2)
		return;
	slots = table->bits < MAX_BITS ? calloc(2 * capacity, sizeof(*slots)) : NULL;
	if (!slots) {
		forget_rules(table);
		return;
	}
	table->bits++;
	for (size_t i = 0; i < capacity; i++)
		if (table->slots[i].key)
			*slot_for(slots, table->bits, table->slots[i].key) = table->slots[i];
	free(table->slots);
	table->slots = slots;
}

const struct rule *unwind_table_rule(struct unwind_table *table, uint64_t address)
{
	uint64_t key = address + 1;
	struct slot *slot = slot_for(table->slots, table->bits, key);

	/* The last address of all has no key, and gets the RULE_NONE of an empty slot. */
	if (slot->key == key)
		return &slot->rule;
	make_room(table);
	slot = slot_for(table->slots, table->bits, key);
	*slot = (struct slot){key, make_rule(table, address)};
	table->count++;
	return &slot->rule;
}

const struct binary *unwind_table_binary(const struct unwind_table *table)
{
	return table->binary;
}

const char *unwind_table_problem(const struct unwind_table *table)
{
	return table->cfi.problem;
}

bool unwind_table_keeps_frames(struct unwind_table *table)
{
	if (!table->judged)
		table->keeps_frames = binary_keeps_frames(table->binary, &table->cfi);
	table->judged = true;
	return table->keeps_frames;
}

struct unwind_table *unwind_table_create(struct binary *binary)
{
	struct unwind_table *table = malloc(sizeof(*table));
	struct slot *slots = calloc(1 << FIRST_BITS, sizeof(*slots));

	if (!table || !slots) {
		free(table);
		free(slots);
		return NULL;
	}
	*table = (struct unwind_table){.slots = slots, .bits = FIRST_BITS, .binary = binary};
	return table;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	forget_rules(table);
	cfi_close(&table->cfi);
	free(table->slots);
	free(table);
}
