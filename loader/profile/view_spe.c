// SPDX-License-Identifier: BSD-2-Clause
/* Arm SPE records by function, operation and data source. */
#include "profile/view.h"

#define NO_LATENCY "these SPE records hold no latency"
#define NO_EVENTS "these SPE records hold no events"

static const struct view_column columns[] = {
	{"samples", "count", .formula = FORMULA_SELF, .sum = SUM_SAMPLES},
	{"total_samples", "count", .formula = FORMULA_WITH_CALLEES, .sum = SUM_SAMPLES},
	{"self_share", "ratio", .formula = FORMULA_SELF_SHARE, .sum = SUM_SAMPLES},
	{"latency_cycles", "count", FORMULA_SELF, SUM_CYCLES, SUM_TIMED, NO_LATENCY},
	{"mean_latency", "count", FORMULA_MEAN, SUM_CYCLES, SUM_TIMED, NO_LATENCY},
	{"max_latency", "count", FORMULA_MAXIMUM, SUM_MOST_CYCLES, SUM_TIMED, NO_LATENCY},
	{"l1_misses", "count", FORMULA_SELF, SUM_L1_MISSES, SUM_JUDGED, NO_EVENTS},
	{"llc_misses", "count", FORMULA_SELF, SUM_LLC_MISSES, SUM_JUDGED, NO_EVENTS},
	{"tlb_walks", "count", FORMULA_SELF, SUM_TLB_WALKS, SUM_JUDGED, NO_EVENTS},
	{"remote", "count", FORMULA_SELF, SUM_REMOTE, SUM_JUDGED, NO_EVENTS},
	{"mispredicted", "count", FORMULA_SELF, SUM_MISPREDICTED, SUM_JUDGED, NO_EVENTS},
};

static void measure_sample(const struct folder *folder, const struct sample *sample,
			   struct addition *addition)
{
	const struct spe_record *spe = sample->spe;
	uint64_t *sums = addition->sums;

	(void)folder;
	sums[SUM_WEIGHT] = sample->count;
	if (!spe)
		return;
	if (addition->key.stack) {
		addition->key.operation = spe_operation_name(spe);
		addition->key.has_source = (spe->present & SPE_SOURCE) != 0;
		addition->key.source = addition->key.has_source ? spe->source : 0;
	}
	if (spe->present & SPE_LATENCY) {
		sums[SUM_TIMED] = 1;
		sums[SUM_CYCLES] = sums[SUM_MOST_CYCLES] = spe->latency;
	}
	if (spe->present & SPE_EVENTS) {
		sums[SUM_JUDGED] = 1;
		sums[SUM_L1_MISSES] = (spe->events & SPE_L1_MISS) != 0;
		sums[SUM_LLC_MISSES] = (spe->events & SPE_LLC_MISS) != 0;
		sums[SUM_TLB_WALKS] = (spe->events & SPE_TLB_WALK) != 0;
		sums[SUM_REMOTE] = (spe->events & SPE_REMOTE) != 0;
		sums[SUM_MISPREDICTED] = (spe->events & SPE_MISPREDICTED) != 0;
	}
}

struct ktally_value view_spe_source(const struct folder *folder, uint64_t source)
{
	const char *name = spe_source_name(folder->options.midr, source);

	return name ? value_text(name) : value_integer((int64_t)source);
}

static void add_keys(const struct folder *folder, struct ktally_report *report)
{
	view_add_code_keys(folder, report);
	report_add_key(report, "operation", false);
	report_add_key(report, "source", false);
}

static void set_keys(const struct folder *folder, struct ktally_report *report,
		     const struct view_subject *subject, struct ktally_value *keys)
{
	keys = view_set_code_keys(folder, report, subject->frame, keys);
	keys[0] = value_text(subject->cell.operation);
	if (subject->cell.has_source)
		keys[1] = view_spe_source(folder, subject->cell.source);
}

const struct view view_spe = {
	.width = SUM_COUNT,
	.measure = "spe",
	.columns = columns,
	.column_count = ARRAY_SIZE(columns),
	.measure_sample = measure_sample,
	.add_keys = add_keys,
	.set_keys = set_keys,
};
