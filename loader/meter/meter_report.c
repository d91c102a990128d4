// SPDX-License-Identifier: BSD-2-Clause
#include "meter/meter_report.h"

#include "base/error.h"
#include "stacks/spaces.h"

/* A slip in a name would otherwise look like an idle container. */
static void note_unmatched(const struct target *target, struct ktally_report *report)
{
	size_t unmatched = 0;
	const char *first = NULL;

	for (size_t i = 0; target->selectors.cgroups && i < target->selectors.count; i++) {
		const struct selector *selector = &target->selectors.items[i];

		if (!selector_is_task(selector) && !target->cgroups.matched[i] && !unmatched++)
			first = selector->label;
	}
	if (first)
		report_add_note(
			report,
			arena_format(&report->arena,
				     "nothing has matched \"%s\"%s so far; check the name with "
				     "\"ktally list containers\" or \"ktally count --by cgroup\"",
				     first, unmatched > 1 ? " or some other targets" : ""));
}

int meter_make_report(struct ktally_meter *meter, enum ktally_span span, int64_t end_ns,
		      const struct ktally_report *devices, struct ktally_report **out,
		      struct ktally_error *error)
{
	bool total = span == KTALLY_TOTAL;
	int64_t paused_ns = meter->paused_ns - (total ? 0 : meter->paused_at_interval_ns);
	struct ktally_report *report = report_create(meter->type->kind);

	if (!report)
		return fail_memory(error);
	report->final = total;
	report->start_ns = total ? meter->start_ns : meter->interval_start_ns;
	report->end_ns = end_ns;
	if (!meter->type->show)
		ledger_add_keys(&meter->ledger, report);
	meter->type->describe(meter, report);
	metric_set_describe(&meter->metrics, &meter->target.topology, devices, report);
	if (!meter->devices_only)
		note_unmatched(&meter->target, report);
	losses_show(report, &meter->lost, total ? &meter->lost_at_reset : &meter->lost_at_interval);
	if (meter->type->show)
		meter->type->show(meter, report, span);
	else if (!report->arena.failed && ledger_show(&meter->ledger, report, span))
		report->arena.failed = true;
	if (devices)
		device_feed_fill(&meter->metrics, devices, report);
	if (report->arena.failed) {
		ktally_report_free(report);
		return fail_memory(error);
	}
	metric_set_compute(&meter->metrics, report, end_ns - report->start_ns - paused_ns);
	if (meter->type->review)
		meter->type->review(meter, report);
	if (meter->spaces)
		spaces_add_notes(meter->spaces, report);
	if (!total) {
		meter->interval_start_ns = end_ns;
		meter->paused_at_interval_ns = meter->paused_ns;
		meter->lost_at_interval = meter->lost;
	}
	return report_finish(report, out, error);
}
