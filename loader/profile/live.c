// SPDX-License-Identifier: BSD-2-Clause
#include "profile/live.h"

int live_send(struct live_profile *live, const struct record_head *head,
	      const struct sample *sample, const struct walk *walk)
{
	struct stream *stream = &live->bpf.stream;
	const struct cgroup *cgroup = NULL;
	struct stream_record made;
	int err = 0;

	if (!stream->sink)
		return 0;
	if (head->owner.cgroup)
		err = cgroups_find(&live->bpf.meter.target.cgroups, head->owner.cgroup, &cgroup);
	stream_begin_record(stream, head, cgroup, &made);
	err = err
		      ?: folder_fill_record(live->folder, sample, walk, &made.record,
					    made.keys + STREAM_SHARED_KEYS);
	if (!err)
		stream_send(stream, &made.record);
	return err;
}

int live_take_sample(struct live_profile *live, const struct record_head *head, bool from_hook)
{
	const struct profile_record *record = profile_record_of(head);
	struct stream_stacks *stacks = &live->bpf.stream.stacks;
	const struct sample sample = {
		.event = record->event,
		.count = record->sample.count,
		.period = record->sample.period,
		.stack = {.pid = head->owner.pid, .time_ns = head->made_ns},
		.branches =
			head->payload_size > sizeof(*record) ? (const void *)(record + 1) : NULL,
		.branch_count = record->branch_count,
	};
	int err = stream_stacks_walk(stacks, head, from_hook);

	err = err
		      ?: folder_add(live->folder, &live->bpf.meter.ledger, &record->owner, &sample,
				    stacks->walk);
	return err ?: live_send(live, head, &sample, stacks->walk);
}
