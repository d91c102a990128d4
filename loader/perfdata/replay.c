// SPDX-License-Identifier: BSD-2-Clause
/* The kernel's records in order of time. */
#include "base/clock.h"
#include "perfdata/recording.h"
#include "stacks/news.h"

/* A process is still sampled for a moment after the news of its exit. */
#define AFTERLIFE_NS ((uint64_t)SECOND_NS)

static int pass_on(struct recording *recording, const struct perf_event_header *record)
{
	return spaces_take_record(recording->spaces, record, recording->now);
}

static int take_comm(struct recording *recording, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
	const char *comm = cursor_text(&body, body.left);
	struct thread *thread;

	if (!comm)
		return 0;
	thread = threads_obtain(&recording->threads, pid, tid);
	if (!thread)
		return -ENOMEM;
	strncpy(thread->comm, comm, sizeof(thread->comm) - 1);
	/* Whichever thread calls exec goes on alone, with the id of the first. */
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		thread->ended = false;
		thread->living = 1;
	}
	return pass_on(recording, record);
}

static int take_fork_or_exit(struct recording *recording, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	struct thread *thread;
	struct {
		uint32_t pid, parent_pid, tid, parent_tid;
	} task;

	cursor_copy(&body, &task, sizeof(task));
	if (body.overrun)
		return 0;
	if (record->type == PERF_RECORD_FORK) {
		if (!threads_fork(&recording->threads, task.pid, task.tid, task.parent_tid))
			return -ENOMEM;
		/* perf makes these up for processes that ran before it; their mappings follow. */
		return record->misc & PERF_RECORD_MISC_FORK_EXEC ? 0 : pass_on(recording, record);
	}
	thread = threads_obtain(&recording->threads, task.pid, task.tid);
	if (!thread)
		return -ENOMEM;
	/* A hardware trace may come long after its process has gone. */
	if (!threads_end(thread) || recording->aux.is_spe)
		return 0;
	spaces_exit(recording->spaces, thread->pid, recording->now);
	if (recording->now - recording->forgotten > 2 * AFTERLIFE_NS) {
		recording->forgotten = recording->now - AFTERLIFE_NS;
		spaces_forget(recording->spaces, recording->forgotten);
	}
	return 0;
}

static int take_news(struct recording *recording, const struct perf_event_header *record)
{
	struct origin origin;

	fields_of_other(&recording->attrs, record, &origin);
	if (origin.time > recording->now)
		recording->now = origin.time;
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		recording->provenance.has_build_ids |=
			record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
		recording->lost.late_news += origin.time && origin.time < recording->now;
		return pass_on(recording, record);
	case PERF_RECORD_COMM:
		return take_comm(recording, record);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return take_fork_or_exit(recording, record);
	default:
		return spe_take_switch(recording, record, &origin);
	}
}

int replay_record(void *recording, const void *record)
{
	const struct perf_event_header *header = record;
	int err = samples_prepare(recording);

	if (err)
		return err;
	if (header->type == PERF_RECORD_SAMPLE)
		return samples_take(recording, header);
	if (header->type == QUEUED_SPE)
		return spe_replay(recording, record);
	return take_news(recording, header);
}
