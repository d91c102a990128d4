// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/queue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES ((size_t)256 << 20)
#define MOST_BYTES_WITHOUT_ROUNDS ((size_t)32 << 20)

static size_t padded(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static bool append(struct queue_bytes *to, struct queued *entry, const void *record)
{
	size_t needed = to->size + padded(entry->size);

	if (needed > to->capacity) {
		uint8_t *larger = realloc(to->bytes, 2 * needed);

		if (!larger)
			return false;
		to->bytes = larger;
		to->capacity = 2 * needed;
	}
	memcpy(to->bytes + to->size, record, entry->size);
	entry->offset = (uint32_t)to->size;
	to->size = needed;
	return true;
}

static size_t run_end(const struct queue *queue, size_t start)
{
	size_t end = start + (start < queue->count);

	while (end < queue->count && queue->entries[end - 1].time <= queue->entries[end].time)
		end++;
	return end;
}

static void merge(struct queue *queue, size_t start, size_t middle, size_t end)
{
	const struct queued *from = queue->entries;

	for (size_t left = start, right = middle, to = start; to < end; to++) {
		bool take_left =
			right == end || (left < middle && from[left].time <= from[right].time);

		queue->scratch[to] = from[take_left ? left++ : right++];
	}
}

/* Each CPU's records are already in order, so merging those runs beats qsort(), and is stable. */
static void sort(struct queue *queue)
{
	while (run_end(queue, 0) < queue->count) {
		struct queued *merged = queue->scratch;

		for (size_t start = 0, end; start < queue->count; start = end) {
			size_t middle = run_end(queue, start);

			end = run_end(queue, middle);
			merge(queue, start, middle, end);
		}
		queue->scratch = queue->entries;
		queue->entries = merged;
	}
}

static int keep_from(struct queue *queue, size_t first)
{
	struct queue_bytes kept;

	queue->spare.size = 0;
	for (size_t i = first; i < queue->count; i++) {
		struct queued entry = queue->entries[i];

		if (!append(&queue->spare, &entry, queue->held.bytes + entry.offset))
			return -ENOMEM;
		queue->entries[i - first] = entry;
	}
	queue->count -= first;
	kept = queue->spare;
	queue->spare = queue->held;
	queue->held = kept;
	return 0;
}

/* Delivers the oldest records, as far as both limits allow. */
static int flush(struct queue *queue, uint64_t until, size_t most_bytes)
{
	size_t done = 0;

	sort(queue);
	for (size_t bytes = 0; done < queue->count && bytes < most_bytes; done++) {
		const struct queued *entry = &queue->entries[done];
		int err;

		if (entry->time > until)
			break;
		err = queue->deliver(queue->context, queue->held.bytes + entry->offset);
		if (err)
			return err;
		bytes += padded(entry->size);
	}
	return done ? keep_from(queue, done) : 0;
}

static bool grow(struct queue *queue)
{
	size_t capacity = 2 * queue->capacity + 1024;
	struct queued *entries = reallocarray(queue->entries, capacity, sizeof(*entries));

	if (!entries)
		return false;
	queue->entries = entries;
	free(queue->scratch);
	queue->scratch = reallocarray(NULL, capacity, sizeof(*entries));
	if (queue->scratch)
		queue->capacity = capacity;
	return queue->scratch;
}

int queue_add(struct queue *queue, uint64_t time, const void *record, size_t size)
{
	struct queued entry = {.time = time, .size = (uint32_t)size};

	if ((queue->count == queue->capacity && !grow(queue)) ||
	    !append(&queue->held, &entry, record))
		return -ENOMEM;
	queue->entries[queue->count++] = entry;
	if (time > queue->latest)
		queue->latest = time;
	if (queue->held.size < (queue->has_rounds ? MOST_BYTES : MOST_BYTES_WITHOUT_ROUNDS))
		return 0;
	return flush(queue, UINT64_MAX, queue->held.size / 2);
}

int queue_end_round(struct queue *queue)
{
	uint64_t until = queue->latest_of_last_round;

	queue->has_rounds = true;
	queue->latest_of_last_round = queue->latest;
	return flush(queue, until, SIZE_MAX);
}

int queue_drain(struct queue *queue)
{
	return flush(queue, UINT64_MAX, SIZE_MAX);
}

void queue_free(struct queue *queue)
{
	free(queue->held.bytes);
	free(queue->spare.bytes);
	free(queue->entries);
	free(queue->scratch);
}
