// SPDX-License-Identifier: BSD-2-Clause
/* --branches: the kernel's branch filters, under perf's names. */
#include <ctype.h>

#include "base/error.h"
#include "base/text.h"
#include "profile/plan_parts.h"

#define BRANCH_COUNTERS (1U << 19) /* newer than the oldest headers that we build with */
/* These say what a record holds, and select no branch. */
#define DETAILS                                                                                    \
	(PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |                              \
	 PERF_SAMPLE_BRANCH_TYPE_SAVE | PERF_SAMPLE_BRANCH_HW_INDEX |                              \
	 PERF_SAMPLE_BRANCH_PRIV_SAVE | BRANCH_COUNTERS)

static const struct {
	const char *names[2];
	uint64_t bit;
} FILTERS[] = {
	{{"user", "u"}, PERF_SAMPLE_BRANCH_USER},
	{{"kernel", "k"}, PERF_SAMPLE_BRANCH_KERNEL},
	{{"hv", "hypervisor"}, PERF_SAMPLE_BRANCH_HV},
	{{"any"}, PERF_SAMPLE_BRANCH_ANY},
	{{"any_call"}, PERF_SAMPLE_BRANCH_ANY_CALL},
	{{"any_ret", "any_return"}, PERF_SAMPLE_BRANCH_ANY_RETURN},
	{{"ind_call"}, PERF_SAMPLE_BRANCH_IND_CALL},
	{{"abort_tx"}, PERF_SAMPLE_BRANCH_ABORT_TX},
	{{"in_tx"}, PERF_SAMPLE_BRANCH_IN_TX},
	{{"no_tx"}, PERF_SAMPLE_BRANCH_NO_TX},
	{{"cond"}, PERF_SAMPLE_BRANCH_COND},
	{{"stack", "call_stack"}, PERF_SAMPLE_BRANCH_CALL_STACK},
	{{"ind_jmp", "ind_jump"}, PERF_SAMPLE_BRANCH_IND_JUMP},
	{{"call"}, PERF_SAMPLE_BRANCH_CALL},
	{{"no_flags"}, PERF_SAMPLE_BRANCH_NO_FLAGS},
	{{"no_cycles"}, PERF_SAMPLE_BRANCH_NO_CYCLES},
	{{"save_type", "type_save"}, PERF_SAMPLE_BRANCH_TYPE_SAVE},
	{{"hw_index"}, PERF_SAMPLE_BRANCH_HW_INDEX},
	{{"priv", "priv_save"}, PERF_SAMPLE_BRANCH_PRIV_SAVE},
	{{"counter", "counters"}, BRANCH_COUNTERS},
};

static int plain(char letter)
{
	return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool plan_same_word(const char *typed, const char *word)
{
	for (; *word && plain(*typed) == plain(*word); word++)
		typed++;
	return !*typed && !*word;
}

static uint64_t find_filter(struct nearest *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(FILTERS); i++) {
		const char *const *names = FILTERS[i].names;

		if (plan_same_word(word->typed, names[0]) ||
		    (names[1] && plan_same_word(word->typed, names[1])))
			return FILTERS[i].bit;
		nearest_offer(word, names[0]);
	}
	return 0;
}

int plan_parse_branches(const struct planner *planner)
{
	const char *rest = planner->options->branches;
	char item[NEAREST_MAX_LENGTH];
	uint64_t filter = 0;

	while (text_next_item(&rest, item, sizeof(item))) {
		struct nearest word = {.typed = item};
		uint64_t bit = find_filter(&word);

		if (!bit && item[0])
			return fail(planner->error, EINVAL,
				    "unknown branch filter \"%s\"%s; use any, any_call, any_ret, "
				    "call, ind_call, ind_jmp, cond or stack, with user or kernel",
				    item, nearest_hint(&word));
		filter |= bit;
	}
	if (!(filter & ~(uint64_t)(PERF_SAMPLE_BRANCH_PLM_ALL | DETAILS)))
		return fail(planner->error, EINVAL,
			    "--branches names no kind of branch; add one, as in any,user");
	planner->plan->branch_filter = filter;
	return 0;
}
