// SPDX-License-Identifier: BSD-2-Clause
/* The records in the order of the file: perf's own take effect, and the kernel's are queued. */
#include <stdlib.h>
#include <zstd_errors.h>

#include "perfdata/recording.h"

#define HEADER_SIZE sizeof(struct perf_event_header)
#define UNPACKED_BYTES ((size_t)256 << 10)
#define AUXTRACE_BODY_SIZE 40
#define UPDATE_OF_NAME 2
#define LOST_TO_A_FILTER (1U << 15)
#define AUX_GAP (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION)
/* So many headers in a row have to make sense before damage counts as over. */
#define CONVINCING_RECORDS 3

static struct perf_event_header header_at(const uint8_t *bytes)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	return header;
}

static bool makes_sense(struct perf_event_header header)
{
	return header.type && header.type < TOOL_TYPE_LIMIT && header.size >= HEADER_SIZE;
}

static void damaged(struct recording *recording, const char *what)
{
	recording_damaged(recording, recording->record_position, what);
}

static void count_loss(struct recorded_losses *lost, struct perf_event_header header,
		       struct cursor body, const struct origin *origin)
{
	uint64_t first = cursor_u64(&body), second = cursor_u64(&body);

	if (header.type == PERF_RECORD_LOST)
		lost->announced += second;
	else if (header.type == PERF_RECORD_THROTTLE)
		lost->throttles++;
	else if (header.type == PERF_RECORD_AUX)
		lost->aux_gaps += !!(cursor_u64(&body) & AUX_GAP);
	else if (header.misc & LOST_TO_A_FILTER)
		return;
	else if (origin->time) /* the sums that perf adds have none */
		lost->by_hardware += first;
	else
		lost->summed += first;
}

static int queue_sample(struct recording *recording, const uint8_t *record, size_t size)
{
	struct sample_fields fields;
	bool ordered;

	if (!fields_before_counts(&recording->attrs, record, &fields)) {
		damaged(recording, "a sample fits no event");
		return 0;
	}
	/* If other records have no time, the order of the file is all there is to go by. */
	ordered = recording->attrs.events[0]->attr.sample_id_all;
	return queue_add(&recording->queue, ordered ? fields.origin.time : 0, record, size);
}

static int take_kernel_record(struct recording *recording, const uint8_t *record)
{
	struct perf_event_header header = header_at(record);
	struct origin origin;

	switch (header.type) {
	case PERF_RECORD_SAMPLE:
		return queue_sample(recording, record, header.size);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_AUX:
		fields_of_other(&recording->attrs, record, &origin);
		count_loss(&recording->lost, header, record_body(record), &origin);
		return 0;
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		if (fields_of_other(&recording->attrs, record, &origin))
			return queue_add(&recording->queue, origin.time, record, header.size);
		damaged(recording, "a record is too short for its kind");
		return 0;
	default:
		return 0;
	}
}

static int take_attr(struct recording *recording, struct cursor body)
{
	struct cursor attr = body;
	uint32_t size;

	cursor_u32(&attr);
	size = cursor_u32(&attr) ?: PERF_ATTR_SIZE_VER0;
	attr = (struct cursor){.at = cursor_take(&body, size, 1), .left = size};
	if (attr.at && size >= PERF_ATTR_SIZE_VER0)
		return attrs_add(&recording->attrs, attr, body, recording->error);
	damaged(recording, "an event's description makes no sense");
	return 0;
}

static void take_update(struct attrs *attrs, struct cursor body)
{
	uint64_t kind = cursor_u64(&body), id = cursor_u64(&body);

	if (kind == UPDATE_OF_NAME)
		attrs_name(attrs_find(attrs, id), cursor_text(&body, body.left));
}

static void flush_sink(struct recording *recording)
{
	if (recording->unflushed)
		recording->sink(recording->sink_context, NULL);
	recording->unflushed = false;
}

/* Any record that is complete in itself. */
static int take_record(struct recording *recording, const uint8_t *record)
{
	struct perf_event_header header = header_at(record);
	struct cursor body = record_body(record);
	uint64_t feature;
	int err;

	switch (header.type) {
	case TOOL_ATTR:
		return take_attr(recording, body);
	case TOOL_BUILD_ID:
		return feature_take_build_ids(recording,
					      (struct cursor){.at = record, .left = header.size});
	case TOOL_FINISHED_ROUND:
		err = queue_end_round(&recording->queue);
		flush_sink(recording);
		return err;
	case TOOL_AUXTRACE_INFO:
		spe_take_info(recording, body);
		return 0;
	case TOOL_EVENT_UPDATE:
		take_update(&recording->attrs, body);
		return 0;
	case TOOL_TIME_CONV:
		spe_take_clock(recording, body);
		return 0;
	case TOOL_FEATURE:
		feature = cursor_u64(&body);
		return feature_take(recording, feature, body);
	default:
		return take_kernel_record(recording, record);
	}
}

static int take_unpacked(struct recording *recording)
{
	struct unpacker *unpacker = &recording->unpacker;
	size_t done = 0;
	int err = 0;

	while (!err && unpacker->size - done >= HEADER_SIZE) {
		struct perf_event_header header = header_at(unpacker->bytes + done);

		unpacker->broken = !makes_sense(header);
		if (unpacker->broken || header.size > unpacker->size - done)
			break;
		err = take_record(recording, unpacker->bytes + done);
		done += header.size;
	}
	unpacker->size -= done;
	memmove(unpacker->bytes, unpacker->bytes + done, unpacker->size);
	return err;
}

/* All compressed records form one stream, and a record may span several. */
static int unpack(struct recording *recording, struct cursor body, bool has_size)
{
	struct unpacker *unpacker = &recording->unpacker;
	uint64_t size = has_size ? cursor_u64(&body) : body.left;
	ZSTD_inBuffer in = {body.at, size < body.left ? size : body.left, 0};
	bool more = true;
	int err = 0;

	if (unpacker->broken)
		return 0;
	if (!unpacker->stream) {
		unpacker->stream = ZSTD_createDStream();
		unpacker->bytes = malloc(UNPACKED_BYTES);
	}
	if (!unpacker->stream || !unpacker->bytes)
		return -ENOMEM;
	while (!err && more && !unpacker->broken) {
		ZSTD_outBuffer out = {unpacker->bytes, UNPACKED_BYTES, unpacker->size};
		size_t result = ZSTD_decompressStream(unpacker->stream, &out, &in);

		/* The window is allocated here, at the start of each frame. */
		if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
			return -ENOMEM;
		more = in.pos < in.size || out.pos == out.size;
		unpacker->size = out.pos;
		err = take_unpacked(recording);
		unpacker->broken |= ZSTD_isError(result);
	}
	if (unpacker->broken)
		damaged(recording, "the compressed records cannot be unpacked from here on");
	return err;
}

/* Two kinds of record are followed by bytes that their size does not count. */
static int take_with_payload(struct recording *recording, struct perf_event_header header)
{
	struct source *source = &recording->source;
	struct cursor body = record_body(source_bytes(source));
	bool is_trace = header.type == TOOL_AUXTRACE;
	uint8_t kept[AUXTRACE_BODY_SIZE] = {0};
	uint64_t left;
	int err = 0;

	memcpy(kept, body.at, body.left < sizeof(kept) ? body.left : sizeof(kept));
	left = is_trace ? cursor_u64(&body) : cursor_u32(&body);
	source_advance(source, header.size);
	while (!err && left) {
		size_t size = source_fill(source, 1);

		if (!size) {
			recording_damaged(recording, source->position, "it ends inside a trace");
			recording->data_end = 0;
			break;
		}
		size = size < left ? size : left;
		if (is_trace)
			err = spe_take_data(recording,
					    (struct cursor){.at = kept, .left = sizeof(kept)},
					    source_bytes(source), size);
		source_advance(source, size);
		left -= size;
	}
	return err;
}

static bool is_convincing(struct recording *recording)
{
	struct source *source = &recording->source;
	size_t at = 0;

	for (int i = 0; i < CONVINCING_RECORDS; i++) {
		size_t have = source_fill(source, at + HEADER_SIZE);
		struct perf_event_header header;

		if (have < at + HEADER_SIZE)
			return at && have == at;
		header = header_at(source_bytes(source) + at);
		if (!makes_sense(header) || (header.type < TOOL_ATTR && header.size % 8))
			return false;
		at += header.size;
	}
	return true;
}

static void skip_damage(struct recording *recording)
{
	struct source *source = &recording->source;

	/* What was skipped may have been part of the compressed stream. */
	recording->unpacker.broken |= !!recording->unpacker.stream;
	do
		source_advance(source, 1);
	while (source_fill(source, 1) && !is_convincing(recording));
}

/* Returns 1 at the end. */
static int scan_one(struct recording *recording)
{
	struct source *source = &recording->source;
	struct perf_event_header header;
	const uint8_t *record;

	recording->record_position = source->position;
	if (source_fill(source, HEADER_SIZE) < HEADER_SIZE)
		return 1;
	header = header_at(source_bytes(source));
	if (!makes_sense(header)) {
		damaged(recording, "a record's header makes no sense");
		skip_damage(recording);
		return 0;
	}
	if (source_fill(source, header.size) < header.size)
		return 1;
	if (header.type == TOOL_AUXTRACE || header.type == TOOL_TRACING_DATA)
		return take_with_payload(recording, header);
	record = source_bytes(source);
	source_advance(source, header.size);
	if (header.type == TOOL_COMPRESSED || header.type == TOOL_COMPRESSED2)
		return unpack(recording, record_body(record), header.type == TOOL_COMPRESSED2);
	return take_record(recording, record);
}

int scan_records(struct recording *recording)
{
	struct source *source = &recording->source;
	int err;

	do
		err = scan_one(recording);
	while (!err);
	if (err < 0)
		return err;
	if (source->failure)
		damaged(recording, strerror(source->failure));
	else if (source_fill(source, 1) || source->position < recording->data_end)
		damaged(recording, "it is cut short");
	else if (recording->unpacker.size && !recording->unpacker.broken)
		damaged(recording, "the compressed records are cut short");
	err = queue_drain(&recording->queue);
	flush_sink(recording);
	return err;
}
