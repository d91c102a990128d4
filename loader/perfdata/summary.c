// SPDX-License-Identifier: BSD-2-Clause
/* The report of a recording that has been read to its end. */
#include <inttypes.h>

#include "meter/losses.h"
#include "perfdata/recording.h"

#define note(report, ...) report_add_note(report, arena_format(&(report)->arena, __VA_ARGS__))

static void add_losses(const struct recording *recording, struct ktally_report *report)
{
	const struct recorded_losses *lost = &recording->lost;
	struct losses ours = {0}, none = {0};

	report_add_loss(report, "records",
			lost->announced > lost->summed ? lost->announced : lost->summed,
			"perf's buffers overflowed; record with a larger -m or a lower rate");
	report_add_loss(report, "samples", lost->by_hardware,
			"the CPU dropped samples; record at a lower rate");
	report_add_loss(report, "trace-gaps", lost->aux_gaps,
			"the hardware trace has gaps; record with a larger -m or a longer period");
	report_add_loss(report, "damaged", lost->damaged + !!spe_bad_bytes(&recording->aux),
			"parts of the file could not be read; copy or record it again");
	ours.counts[LOST_ROWS] = recording->ledger.folded + folder_lost(recording->folder);
	losses_show(report, &ours, &none);
}

static bool names_are_unchecked(const struct recording *recording)
{
	return recording->provenance.other_host && !recording->provenance.has_build_ids &&
	       !recording->root && recording->samples &&
	       recording->spaces_options.symbols != SYMBOLS_NONE;
}

static void add_notes(const struct recording *recording, struct ktally_report *report)
{
	const struct recorded_losses *lost = &recording->lost;
	uint64_t bad_bytes = spe_bad_bytes(&recording->aux);

	if (lost->damaged)
		note(report, "the file is truncated or damaged %s; what is whole is shown",
		     lost->first_damage);
	if (bad_bytes)
		note(report, "the SPE trace is damaged: %" PRIu64 " bytes belong to no packet",
		     bad_bytes);
	if (recording->aux.skipped_bytes)
		note(report,
		     "%" PRIu64 " bytes of a hardware trace other than Arm SPE were skipped; turn "
		     "them into samples with \"perf inject --itrace\"",
		     recording->aux.skipped_bytes);
	if (lost->throttles)
		note(report,
		     "the kernel paused sampling %" PRIu64 " times, as its rate was too high",
		     lost->throttles);
	if (lost->late_news)
		note(report,
		     "%" PRIu64
		     " mappings were recorded far out of order, so some samples may lack "
		     "their function",
		     lost->late_news);
	if (recording->foreign_arch[0])
		note(report,
		     "this was recorded on %s; only x86-64 and arm64 code is named and unwound",
		     recording->foreign_arch);
	if (names_are_unchecked(recording))
		note(report, "this was recorded on another host without build ids, so names from "
			     "this machine's files may be wrong; give that host's with --root");
	if (recording->lacks_cpu && recording->target.keys.by[KEY_CPU])
		note(report, "these samples do not name their CPU; record with --sample-cpu");
	if (!recording->samples)
		note(report, "the recording has no samples");
}

int summary_make(struct recording *recording, struct ktally_report **out)
{
	struct ktally_report *report;
	int err = samples_prepare(recording) ?: samples_announce_events(recording);

	if (err)
		return err;
	report = report_create("report");
	if (!report)
		return -ENOMEM;
	report->final = true;
	report->start_ns = (int64_t)recording->first_time + recording->epoch_ns;
	report->end_ns = (int64_t)recording->last_time + recording->epoch_ns;
	ledger_add_keys(&recording->ledger, report);
	folder_describe(recording->folder, report);
	add_losses(recording, report);
	add_notes(recording, report);
	if (report->arena.failed || ledger_show(&recording->ledger, report, KTALLY_TOTAL)) {
		ktally_report_free(report);
		return -ENOMEM;
	}
	folder_review(recording->folder, report);
	spaces_add_notes(recording->spaces, report);
	return report_finish(report, out, recording->error);
}
