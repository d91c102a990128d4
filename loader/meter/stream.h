/* SPDX-License-Identifier: BSD-2-Clause */
/* The loader's side of bpf/stream.h: from the ring buffer to the caller's sink. */
#pragma once

#include "meter/meter.h"
#include "meter/stream_end.h"
#include "meter/stream_stacks.h"
#include "target/watch.h"

#define STREAM_SHARED_KEYS 8
#define STREAM_MAX_KEYS (STREAM_SHARED_KEYS + 3)

struct stream {
	/* Set by the meter. */
	ktally_record_sink *sink;
	void *sink_context;
	/*
	 * Completes a record that is wanted: its name, its values, the keys after the shared ones
	 * with their count, and its time if that is not when it was made. Returns 0 or -ENOMEM.
	 */
	int (*decode)(struct ktally_meter *meter, const struct record_head *head,
		      const void *payload, size_t payload_size, struct ktally_record *record,
		      struct ktally_field *keys);

	/* Or else this takes every record that is wanted, with or without a sink. */
	int (*take)(struct ktally_meter *meter, const struct record_head *head);

	struct stream_settings settings;
	struct stream_stacks stacks; /* in use if stream_has_stacks() */
	struct ktally_meter *meter;
	const struct watch *watch;
	struct ring_buffer *ring;
	struct stream_end end;
	uint64_t judged_until_ns; /* news of cgroups is complete up to here */
	bool ending;
	bool behind;	    /* the last batch was large, so the next is due at once */
	size_t sent;	    /* to the sink, in this batch */
	size_t taken_bytes; /* from the ring, likewise */
	/* Records that wait to be judged, each after its size. */
	struct packed_labels held;
	uint64_t dropped;
};

static inline bool stream_is_on(const struct stream *stream)
{
	return stream->sink || stream->take;
}

static inline bool stream_has_stacks(const struct stream *stream)
{
	return stream->settings.user_stacks || stream->settings.kernel_stacks;
}

/* Before stream_configure(), for a meter that takes stacks. */
int stream_want_stacks(struct stream *stream, struct ktally_meter *meter,
		       const struct ktally_options *options, bool kernel_too,
		       struct ktally_error *error);

struct stream_memory {
	struct stream_settings *settings;
	struct stream_shared *shared;
};

#define STREAM_MEMORY(skel)                                                                        \
	((struct stream_memory){&(skel)->rodata->stream, &(skel)->bss->stream_shared})

/* Before the programs are loaded. A stream that is not on costs nothing. */
void stream_configure(struct stream *stream, struct programs *programs, struct stream_memory memory,
		      size_t ring_bytes, size_t largest_payload);
int stream_start(struct stream *stream, struct ktally_meter *meter, const struct watch *watch,
		 struct ktally_error *error);
void stream_free(struct stream *stream);

/* Sends the records made until `until_ns` by the kernel's clock. If `ending`, none is held back. */
int stream_poll(struct stream *stream, uint64_t until_ns, bool ending, struct ktally_error *error);

/* For a meter that makes its records itself. The record points into this. */
struct stream_record {
	struct ktally_record record;
	struct ktally_field keys[STREAM_MAX_KEYS];
	char comm[COMM_SIZE + 1];
};

/* Sets the time and the shared keys. */
void stream_begin_record(const struct stream *stream, const struct record_head *head,
			 const struct cgroup *cgroup, struct stream_record *made);
void stream_send(struct stream *stream, const struct ktally_record *record);
/* Ends a batch, if there is one. */
void stream_flush(struct stream *stream);
