/* SPDX-License-Identifier: BSD-2-Clause */
/* The loader's side of bpf/stream.h: from the ring buffer to the caller's sink. */
#pragma once

#include "meter/meter.h"
#include "stream_types.h"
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

	struct stream_settings settings;
	struct ktally_meter *meter;
	const struct watch *watch;
	struct ring_buffer *ring;
	uint64_t judged_until_ns; /* news of cgroups is complete up to here */
	bool ending;
	bool behind; /* the last batch was large, so the next is due at once */
	size_t sent; /* in this batch */
	/* Records that wait to be judged, each after its size. */
	struct packed_labels held;
	uint64_t dropped;
};

/* Before the programs are loaded. Without a sink the stream costs nothing. */
void stream_configure(struct stream *stream, struct programs *programs,
		      struct stream_settings *in_kernel, size_t ring_bytes);
int stream_start(struct stream *stream, struct ktally_meter *meter, const struct watch *watch,
		 struct ktally_error *error);
void stream_free(struct stream *stream);

/* Sends the records made until `until_ns` by the kernel's clock. If `ending`, none is held back. */
int stream_poll(struct stream *stream, uint64_t until_ns, bool ending, struct ktally_error *error);
