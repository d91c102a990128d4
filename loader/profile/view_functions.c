// SPDX-License-Identifier: BSD-2-Clause
/* The views by function or by line: of samples, of time off the CPU, and of all time. */
#include "profile/view.h"

void view_add_code_keys(const struct folder *folder, struct ktally_report *report)
{
	report_add_key(report, "function", false);
	report_add_key(report, "binary", false);
	report_add_key(report, "file", !folder->options.by_line);
	report_add_key(report, "line", !folder->options.by_line);
	report_add_key(report, "address", true);
}

struct ktally_value *view_set_code_keys(const struct folder *folder, struct ktally_report *report,
					const struct ktally_frame *frame, struct ktally_value *keys)
{
	*keys++ = value_text(frame->function);
	*keys++ = value_text(frame->binary);
	*keys++ = value_text(frame->file);
	*keys++ = value_line(folder->options.by_line ? frame->line : frame->first_line);
	if (frame->function_start)
		*keys = report_address(report, frame->function_start);
	return keys + 1;
}

static void set_keys(const struct folder *folder, struct ktally_report *report,
		     const struct view_subject *subject, struct ktally_value *keys)
{
	view_set_code_keys(folder, report, subject->frame, keys);
}

static const struct view_column sample_columns[] = {
	{"samples", "count", .formula = FORMULA_SELF, .sum = SUM_SAMPLES},
	{"total_samples", "count", .formula = FORMULA_WITH_CALLEES, .sum = SUM_SAMPLES},
	{"self_share", "ratio", .formula = FORMULA_SELF_SHARE, .sum = SUM_WEIGHT},
	{"total_share", "ratio", .formula = FORMULA_SHARE_WITH_CALLEES, .sum = SUM_WEIGHT},
	{"weight", NULL, .formula = FORMULA_SELF, .sum = SUM_WEIGHT},
	{"total_weight", NULL, .formula = FORMULA_WITH_CALLEES, .sum = SUM_WEIGHT},
};

const struct view view_samples = {
	.width = SUM_WEIGHT + 1,
	.by_event = true,
	.columns = sample_columns,
	.column_count = ARRAY_SIZE(sample_columns),
	.main_column = 4,
	.add_keys = view_add_code_keys,
	.set_keys = set_keys,
};

/* Time off the CPU has all but the last. */
static const struct view_column time_columns[] = {
	{"samples", "count", .formula = FORMULA_SELF, .sum = SUM_SAMPLES},
	{"total_samples", "count", .formula = FORMULA_WITH_CALLEES, .sum = SUM_SAMPLES},
	{"self_share", "ratio", .formula = FORMULA_SELF_SHARE, .sum = SUM_WEIGHT},
	{"total_share", "ratio", .formula = FORMULA_SHARE_WITH_CALLEES, .sum = SUM_WEIGHT},
	{"self_ns", "ns", .formula = FORMULA_SELF, .sum = SUM_WEIGHT},
	{"total_ns", "ns", .formula = FORMULA_WITH_CALLEES, .sum = SUM_WEIGHT},
	{"blocked_ns", "ns", .formula = FORMULA_SELF, .sum = SUM_BLOCKED},
	{"cpu_wait_ns", "ns", .formula = FORMULA_SELF, .sum = SUM_WAITING},
	{"running_ns", "ns", .formula = FORMULA_SELF, .sum = SUM_RUNNING},
};

static void measure_time(const struct folder *folder, const struct sample *sample,
			 struct addition *addition)
{
	uint64_t waiting = folder->options.waits_unmeasured ? 0 : sample->waiting_ns;

	addition->key.event = 0; /* all of it is time */
	addition->key.asleep = sample->off_cpu || folder->options.view == VIEW_OFF_CPU;
	if (!addition->key.asleep) {
		addition->sums[SUM_RUNNING] = sample->period;
		return;
	}
	addition->sums[SUM_WAITING] = waiting < sample->period ? waiting : sample->period;
	addition->sums[SUM_BLOCKED] = sample->period - addition->sums[SUM_WAITING];
}

const struct view view_off_cpu = {
	.width = SUM_WAITING + 1,
	.measure = "off-cpu",
	.columns = time_columns,
	.column_count = ARRAY_SIZE(time_columns) - 1,
	.main_column = 4,
	.measure_sample = measure_time,
	.add_keys = view_add_code_keys,
	.set_keys = set_keys,
};

const struct view view_wall = {
	.width = SUM_RUNNING + 1,
	.measure = "wall",
	.columns = time_columns,
	.column_count = ARRAY_SIZE(time_columns),
	.main_column = 4,
	.measure_sample = measure_time,
	.add_keys = view_add_code_keys,
	.set_keys = set_keys,
};
