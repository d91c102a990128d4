// SPDX-License-Identifier: BSD-2-Clause
/* A row per taken branch. */
#include <errno.h>

#include "profile/view.h"

#define NO_PREDICTION "these branch records do not say what was mispredicted"
#define NO_CYCLES "these branch records hold no cycle counts"

static const struct view_column columns[] = {
	{"branches", "count", .formula = FORMULA_SELF, .sum = SUM_SAMPLES},
	{"share", "ratio", .formula = FORMULA_SELF_SHARE, .sum = SUM_SAMPLES},
	{"mispredicted", "count", FORMULA_SELF, SUM_MISPREDICTED, SUM_JUDGED, NO_PREDICTION},
	{"mispredict_rate", "ratio", FORMULA_MEAN, SUM_MISPREDICTED, SUM_JUDGED, NO_PREDICTION},
	{"cycles", "count", FORMULA_SELF, SUM_CYCLES, SUM_TIMED, NO_CYCLES},
	{"mean_cycles", "count", FORMULA_MEAN, SUM_CYCLES, SUM_TIMED, NO_CYCLES},
};

static uint64_t address_in_binary(const struct step *step)
{
	uint64_t address = step->site->frames[0]->binary_address;

	return address || step->mapping ? address : step->address;
}

int view_measure_branch(struct folder *folder, const struct sample *sample,
			const struct perf_branch_entry *entry, struct addition *addition)
{
	const struct raw_stack *raw = &sample->stack;
	struct step ends[2];

	if (spaces_locate(folder->options.spaces, raw->pid, raw->time_ns, entry->to, &ends[0]) ||
	    spaces_locate(folder->options.spaces, raw->pid, raw->time_ns, entry->from, &ends[1]))
		return -ENOMEM;
	*addition = (struct addition){
		.key.stack = stack_store_hold(&folder->store, ends, ARRAY_SIZE(ends), false),
		.key.event = (uint32_t)sample->event,
		.key.from = address_in_binary(&ends[1]),
		.key.to = address_in_binary(&ends[0]),
		.sums[SUM_SAMPLES] = 1,
		.sums[SUM_WEIGHT] = 1,
		.sums[SUM_JUDGED] = entry->mispred || entry->predicted,
		.sums[SUM_MISPREDICTED] = entry->mispred,
		.sums[SUM_TIMED] = entry->cycles != 0,
		.sums[SUM_CYCLES] = entry->cycles,
	};
	return addition->key.stack ? 0 : -ENOMEM;
}

static void add_keys(const struct folder *folder, struct ktally_report *report)
{
	static const char *const names[] = {"from_function", "to_function", "from_binary",
					    "to_binary",     "from",	    "to"};
	static const char *const annotations[] = {"from_file", "from_line", "to_file", "to_line"};

	(void)folder;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		report_add_key(report, names[i], false);
	for (size_t i = 0; i < ARRAY_SIZE(annotations); i++)
		report_add_key(report, annotations[i], true);
}

static void set_keys(const struct folder *folder, struct ktally_report *report,
		     const struct view_subject *subject, struct ktally_value *keys)
{
	const struct ktally_frame *from = subject->from_frame, *to = subject->frame;

	(void)folder;
	*keys++ = value_text(from->function);
	*keys++ = value_text(to->function);
	*keys++ = value_text(from->binary);
	*keys++ = value_text(to->binary);
	*keys++ = report_address(report, subject->cell.from);
	*keys++ = report_address(report, subject->cell.to);
	*keys++ = value_text(from->file);
	*keys++ = value_line(from->line);
	*keys++ = value_text(to->file);
	*keys = value_line(to->line);
}

const struct view view_branches = {
	.width = SUM_CYCLES + 1,
	.measure = "branches",
	.by_event = true,
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.add_keys = add_keys,
	.set_keys = set_keys,
};
