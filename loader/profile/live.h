/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the profile meter share. */
#pragma once

#include "meter/bpf_meter.h"
#include "profile/folder.h"
#include "profile_types.h"

struct live_profile {
	struct bpf_meter bpf;
	struct folder *folder;
	size_t sleep_event; /* its index in the folder */
	struct dict sleepers;
	struct dict threads; /* whose SPE records are wanted */
};

static inline const struct profile_record *profile_record_of(const struct record_head *head)
{
	return (const struct profile_record *)(head + 1);
}

/* Sends a sample to the sink, if there is one. Returns 0 or -ENOMEM, like all that follow. */
int live_send(struct live_profile *live, const struct record_head *head,
	      const struct sample *sample, const struct walk *walk);
/* From the stream, or from the kernel's table. */
int live_take_sample(struct live_profile *live, const struct record_head *head, bool from_hook);

int sleepers_begin(struct live_profile *live, const struct record_head *head);
int sleepers_end(struct live_profile *live, const struct record_head *head);
/* Charges each sleep up to that time, for a read. If `ending`, that is also the end of it. */
int sleepers_settle(struct live_profile *live, uint64_t until_ns, bool ending);
void sleepers_free(struct live_profile *live);

struct spe_reader;

int spe_threads_name(struct live_profile *live, const struct record_head *head);
/* Takes the records of the threads that were named. */
int spe_threads_poll(struct live_profile *live, struct spe_reader *reader, uint64_t period,
		     struct ktally_error *error);
