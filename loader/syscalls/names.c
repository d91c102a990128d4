// SPDX-License-Identifier: BSD-2-Clause
#include "syscalls/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

#ifdef __aarch64__
#define OURS(x86_64, ia32, x32, arm64, arm) arm64, arm, -1
static const char *const abi_names[ABI_COUNT] = {"arm64", "arm"};
#else
#define OURS(x86_64, ia32, x32, arm64, arm) x86_64, ia32, x32
static const char *const abi_names[ABI_COUNT] = {"x86_64", "i386", "x32"};
#endif

enum {
	IS_FILE = 1 << 0,
	IS_DESC = 1 << 1,
	IS_NET = 1 << 2,
	IS_PROCESS = 1 << 3,
	IS_SIGNAL = 1 << 4,
	IS_IPC = 1 << 5,
	IS_MEMORY = 1 << 6,
	IS_STAT = 1 << 7,
	IS_CLOCK = 1 << 8,
	IS_CREDS = 1 << 9,
	IS_IO = 1 << 10,
	IS_SYNC = 1 << 11,
};

/* In the order of their bits. */
static const char *const class_names[] = {
	"%file",   "%desc", "%net",   "%process", "%signal", "%ipc",
	"%memory", "%stat", "%clock", "%creds",	  "%io",     "%sync",
};

static const struct known_call {
	const char *name;
	int numbers[ABI_COUNT];
	unsigned int classes;
} calls[] = {
#define CALL(name, a, b, c, d, e, classes) {name, {OURS(a, b, c, d, e)}, classes},
#include "syscalls/table.h"
#undef CALL
};

/* Slot 0 takes the calls that an ABI lacks, and 32-bit Arm's private calls come last. */
#define PLAIN_NUMBERS 576
#define ARM_PRIVATE 0xf0000
#define ARM_PRIVATE_NUMBERS 8
#define SLOT(number) (1 + (number) % ARM_PRIVATE + (number) / ARM_PRIVATE * PLAIN_NUMBERS)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverride-init"
static const char *const names_by_slot[SLOT(ARM_PRIVATE + ARM_PRIVATE_NUMBERS)][ABI_COUNT] = {
#define PLACE(name, native, compat, x32)                                                           \
	[SLOT(native)][ABI_NATIVE] = (name), [SLOT(compat)][ABI_COMPAT] = (name),                  \
	[SLOT(x32)][ABI_X32] = (name),
#define PLACE_ALL(name, ...) PLACE(name, __VA_ARGS__)
#define CALL(name, a, b, c, d, e, classes) PLACE_ALL(name, OURS(a, b, c, d, e))
#include "syscalls/table.h"
#undef CALL
};
#pragma GCC diagnostic pop

const char *syscall_abi_name(enum syscall_abi abi)
{
	return abi < ABI_COUNT ? abi_names[abi] : NULL;
}

const char *syscall_name(enum syscall_abi abi, uint32_t number)
{
	bool has_slot = number < PLAIN_NUMBERS || number - ARM_PRIVATE < ARM_PRIVATE_NUMBERS;

	return abi < ABI_COUNT && has_slot ? names_by_slot[SLOT(number)][abi] : NULL;
}

int syscall_number(enum syscall_abi abi, const char *name)
{
	for (size_t i = 0; abi < ABI_COUNT && i < ARRAY_SIZE(calls); i++)
		if (strcmp(calls[i].name, name) == 0)
			return calls[i].numbers[abi];
	return -1;
}

static bool exists_here(const struct known_call *call)
{
	return call->numbers[ABI_NATIVE] >= 0 || call->numbers[ABI_COMPAT] >= 0 ||
	       call->numbers[ABI_X32] >= 0;
}

static void name_classes(unsigned int classes, char *text, size_t size)
{
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(class_names) && used < size; i++)
		if (classes >> i & 1)
			used += (size_t)snprintf(text + used, size - used, "%s%s", used ? " " : "",
						 class_names[i]);
}

int syscall_walk(int (*visit)(void *context, const struct syscall_description *call), void *context)
{
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(calls); i++) {
		struct syscall_description call = {.name = calls[i].name};

		if (!exists_here(&calls[i]))
			continue;
		memcpy(call.numbers, calls[i].numbers, sizeof(call.numbers));
		name_classes(calls[i].classes, call.classes, sizeof(call.classes));
		err = visit(context, &call);
	}
	return err;
}

static bool add_number(__u64 *set, int abi, long number)
{
	long bit = (long)abi * FILTERED_NUMBERS + number % FILTERED_NUMBERS;

	if (number < 0 || number >= FILTERED_NUMBERS)
		return false;
	set[bit / 64] |= 1ULL << bit % 64;
	return true;
}

static bool add_call(__u64 *set, const struct known_call *call)
{
	bool added = false;

	for (int abi = 0; abi < ABI_COUNT; abi++)
		added |= add_number(set, abi, call->numbers[abi]);
	return added;
}

static int add_class(__u64 *set, const char *item, struct ktally_error *error)
{
	const char *name = strcasecmp(item, "%network") == 0 ? "%net" : item;
	struct nearest nearest = {.typed = item};
	char known[96] = "";

	for (size_t bit = 0; bit < ARRAY_SIZE(class_names); bit++) {
		nearest_offer(&nearest, class_names[bit]);
		if (strcasecmp(name, class_names[bit]) != 0)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			if (calls[i].classes >> bit & 1)
				add_call(set, &calls[i]);
		return 0;
	}
	nearest_offer(&nearest, "%network");
	name_classes(~0U, known, sizeof(known));
	return fail(error, EINVAL, "unknown class of system calls \"%s\"%s; there are %s", item,
		    nearest_hint(&nearest), known);
}

static int refuse_name(const char *item, struct ktally_error *error)
{
	struct nearest nearest = {.typed = item};

	if (syscall_number(ABI_COMPAT, item) >= FILTERED_NUMBERS)
		return fail(error, EINVAL,
			    "cannot select \"%s\": only numbers below %d can be filtered; measure "
			    "all system calls to see it",
			    item, FILTERED_NUMBERS);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (exists_here(&calls[i]))
			nearest_offer(&nearest, calls[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(class_names); i++)
		nearest_offer(&nearest, class_names[i]);
	return fail(error, EINVAL, "%s \"%s\"%s; see \"ktally list syscalls\"",
		    text_is_glob(item) ? "no system call matches" : "unknown system call", item,
		    nearest_hint(&nearest));
}

static int add_names(__u64 *set, const char *item, struct ktally_error *error)
{
	bool is_glob = text_is_glob(item), added = false;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (is_glob ? text_matches(item, calls[i].name)
			    : strcasecmp(item, calls[i].name) == 0)
			added |= add_call(set, &calls[i]);
	return added ? 0 : refuse_name(item, error);
}

static int add_item(__u64 *set, const char *item, struct ktally_error *error)
{
	char *end;
	long number = strtol(item, &end, 10);

	if (item[0] == '%')
		return add_class(set, item, error);
	if (!isdigit((unsigned char)item[0]) || *end)
		return add_names(set, item, error);
	if (!add_number(set, ABI_NATIVE, number))
		return fail(error, EINVAL,
			    "cannot select system call %s: only numbers below %d can be filtered",
			    item, FILTERED_NUMBERS);
	return 0;
}

int syscall_set_parse(__u64 set[SYSCALL_SET_WORDS], const char *text, struct ktally_error *error)
{
	char item[NEAREST_MAX_LENGTH];
	bool any = false;

	while (text_next_item(&text, item, sizeof(item))) {
		int err = item[0] ? add_item(set, item, error) : 0;

		if (err)
			return err;
		any |= item[0] != '\0';
	}
	if (!any)
		return fail(error, EINVAL,
			    "the list of system calls is empty; try \"read,write\" or \"%%file\"");
	return 0;
}
