// SPDX-License-Identifier: BSD-2-Clause
/* Arm SPE traces in a recording: their records become samples, with a time and a thread. */
#include <stdlib.h>

#include "perfdata/recording.h"

#define AUX_KIND_SPE 4
#define FIRST_INFO_SIZE 16 /* later versions start with their number */
#define MAX_BUFFERS 65536
#define MAX_SWITCHES_PER_CPU ((size_t)1 << 20)

struct queued_spe {
	struct perf_event_header header;
	uint32_t tid; /* of the buffer */
	uint32_t cpu;
	uint64_t time; /* 0 if unknown */
	struct spe_record record;
};

struct buffer {
	struct recording *recording;
	uint32_t tid;
	uint32_t cpu;
	struct spe_decoder decoder;
};

struct turn {
	uint64_t since;
	uint32_t tid;
};

/* Who ran on a CPU. A trace is written when its buffer fills, long after the switches in it. */
struct turns {
	struct turn *items;
	size_t count;
};

void spe_take_info(struct recording *recording, struct cursor body)
{
	struct aux_trace *aux = &recording->aux;

	aux->is_spe = (uint32_t)cursor_u64(&body) == AUX_KIND_SPE;
	if (!aux->is_spe)
		return;
	if (body.left <= FIRST_INFO_SIZE) {
		aux->pmu_type = cursor_u64(&body);
		return;
	}
	cursor_take(&body, 2, sizeof(uint64_t)); /* version and size */
	aux->pmu_type = cursor_u64(&body);
	cursor_take(&body, 4, sizeof(uint64_t)); /* CPUs; the first one's magic, number and size */
	recording->folder_options.midr = cursor_u64(&body) ?: recording->folder_options.midr;
}

void spe_take_clock(struct recording *recording, struct cursor body)
{
	struct tick_clock *clock = &recording->aux.clock;
	uint8_t has_zero_and_is_short[2];

	cursor_copy(&body, clock, offsetof(struct tick_clock, cycles));
	clock->cycles = cursor_u64(&body);
	clock->mask = cursor_u64(&body);
	cursor_copy(&body, has_zero_and_is_short, sizeof(has_zero_and_is_short));
	if (!has_zero_and_is_short[1]) {
		clock->cycles = 0;
		clock->mask = UINT64_MAX;
	}
	if (clock->shift >= 64)
		clock->multiplier = 0;
}

static uint64_t time_of(const struct tick_clock *clock, const struct spe_record *record)
{
	uint64_t ticks = clock->cycles + ((record->timestamp - clock->cycles) & clock->mask), time;

	if (!clock->multiplier || !(record->present & SPE_TIMESTAMP))
		return 0;
	time = clock->zero +
	       (uint64_t)((unsigned __int128)ticks * clock->multiplier >> clock->shift);
	return time < LATEST_TIME ? time : 0;
}

static int queue_record(void *context, const struct spe_record *record)
{
	const struct buffer *buffer = context;
	struct queue *queue = &buffer->recording->queue;
	struct queued_spe queued = {
		.header.type = QUEUED_SPE,
		.tid = buffer->tid,
		.cpu = buffer->cpu,
		.time = time_of(&buffer->recording->aux.clock, record),
		.record = *record,
	};

	return queue_add(queue, queued.time ?: queue->latest, &queued, sizeof(queued));
}

int spe_take_data(struct recording *recording, struct cursor body, const uint8_t *bytes,
		  size_t size)
{
	struct aux_trace *aux = &recording->aux;
	struct buffer *buffer;
	uint32_t index;

	if (!aux->is_spe) {
		aux->skipped_bytes += size;
		return 0;
	}
	if (recording->folder_options.view == VIEW_BRANCHES)
		return 0;
	cursor_take(&body, 3, sizeof(uint64_t)); /* size, offset and reference */
	index = cursor_u32(&body) % MAX_BUFFERS;
	aux->decoders.value_size = sizeof(*buffer);
	buffer = dict_obtain(&aux->decoders, &index, sizeof(index), NULL);
	if (!buffer)
		return -ENOMEM;
	buffer->recording = recording;
	buffer->tid = cursor_u32(&body);
	buffer->cpu = cursor_u32(&body);
	return spe_decode(&buffer->decoder, bytes, size, queue_record, buffer);
}

static uint32_t next_thread(const struct perf_event_header *record, const struct origin *origin)
{
	struct cursor body = record_body(record);
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (record->type != PERF_RECORD_ITRACE_START && !leaves)
		return origin->tid;
	if (record->type == PERF_RECORD_SWITCH)
		return NO_ID;
	cursor_u32(&body); /* the process */
	return cursor_u32(&body);
}

int spe_take_switch(struct recording *recording, const struct perf_event_header *record,
		    const struct origin *origin)
{
	struct dict *switches = &recording->aux.switches;
	uint32_t tid = next_thread(record, origin);
	struct turns *turns;
	struct turn *turn;

	if (!recording->aux.is_spe || origin->cpu == NO_ID || tid == NO_ID)
		return 0;
	if (tid == origin->tid && !threads_obtain(&recording->threads, origin->pid, tid))
		return -ENOMEM;
	switches->value_size = sizeof(*turns);
	turns = dict_obtain(switches, &origin->cpu, sizeof(origin->cpu), NULL);
	if (!turns)
		return -ENOMEM;
	if (turns->count && turns->items[turns->count - 1].tid == tid)
		return 0;
	if (turns->count == MAX_SWITCHES_PER_CPU) {
		turns->count /= 2;
		memcpy(turns->items, turns->items + turns->count, turns->count * sizeof(*turn));
	}
	turn = array_push(turns->items, turns->count);
	if (!turn)
		return -ENOMEM;
	*turn = (struct turn){.since = recording->now, .tid = tid};
	return 0;
}

static uint32_t thread_of(const struct recording *recording, const struct queued_spe *queued)
{
	const struct turns *turns;
	size_t low = 0;

	if (queued->record.present & SPE_CONTEXT)
		return queued->record.context;
	turns = dict_find(&recording->aux.switches, &queued->cpu, sizeof(queued->cpu));
	for (size_t high = turns ? turns->count : 0; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (turns->items[middle].since <= (queued->time ?: recording->now))
			low = middle + 1;
		else
			high = middle;
	}
	return low ? turns->items[low - 1].tid : queued->tid;
}

static struct recorded_event *spe_event(struct recording *recording)
{
	struct aux_trace *aux = &recording->aux;

	for (size_t i = 0; !aux->event && i < recording->attrs.count; i++)
		if (recording->attrs.events[i]->attr.type == aux->pmu_type)
			aux->event = recording->attrs.events[i];
	if (!aux->event)
		aux->event = attrs_find(&recording->attrs, 0);
	return aux->event;
}

int spe_replay(struct recording *recording, const void *bytes)
{
	const struct queued_spe *queued = bytes;
	const struct spe_record *record = &queued->record;
	const struct thread *thread =
		threads_obtain(&recording->threads, NO_ID, thread_of(recording, queued));
	struct origin origin = {.event = spe_event(recording), .cpu = queued->cpu};
	struct sample sample = {.count = 1, .spe = record};

	if (!thread)
		return -ENOMEM;
	if (!origin.event) {
		recording_damaged(recording, recording->record_position, "a trace has no event");
		return 0;
	}
	origin.pid = thread->pid;
	origin.tid = thread->tid;
	origin.time = queued->time ?: recording->now;
	sample.period = origin.event->attr.freq ? 1 : (uint32_t)origin.event->attr.sample_period ?: 1;
	sample.stack = (struct raw_stack){
		.pid = origin.pid,
		.time_ns = origin.time,
		.kernel = &record->pc,
		.kernel_depth = record->kernel,
		.user = {.machine = recording->spaces_options.machine,
			 .chain = &record->pc,
			 .chain_depth = !record->kernel},
	};
	return samples_add(recording, &origin, &sample);
}

uint64_t spe_bad_bytes(const struct aux_trace *aux)
{
	uint64_t sum = 0;

	for (const struct buffer *buffer = dict_first(&aux->decoders); buffer;
	     buffer = dict_next(buffer))
		sum += buffer->decoder.bad_bytes;
	return sum;
}

void spe_free(struct aux_trace *aux)
{
	for (struct turns *turns = dict_first(&aux->switches); turns; turns = dict_next(turns))
		free(turns->items);
	dict_clear(&aux->switches);
	dict_clear(&aux->decoders);
}
