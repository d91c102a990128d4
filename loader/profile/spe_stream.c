// SPDX-License-Identifier: BSD-2-Clause
#include "profile/spe_stream.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NO_THREAD UINT32_MAX /* also what the kernel calls a thread that has been reaped */
#define FULL_MARGIN 128	     /* with less room in a ring, a record may have been dropped */
#define PAGE_TRIES 1000
#define AUX_CUT (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)

/* A moment at which the CPU's thread is known. */
struct spe_turn {
	uint64_t time;
	uint32_t before, after;
};

struct thread_at {
	uint32_t pid, tid;
	uint64_t time;
};

struct switch_record {
	struct perf_event_header header;
	uint32_t other_pid, other_tid;
	struct thread_at own;
};

struct aux_record {
	struct perf_event_header header;
	uint64_t offset, size, flags;
};

struct walk {
	struct spe_stream *stream;
	spe_visit *visit;
	void *context;
};

static int add_turn(struct spe_stream *stream, const struct thread_at *own, uint32_t next)
{
	struct spe_turn *turn = array_push(stream->turns, stream->turn_count);

	if (!turn)
		return -ENOMEM;
	*turn = (struct spe_turn){own->time, stream->gap ? NO_THREAD : own->tid, next};
	stream->gap = false;
	return 0;
}

static int note_switch(void *context, const struct perf_event_header *header)
{
	const struct switch_record *record = (const void *)header;
	const struct thread_at *sample = (const void *)(header + 1);
	struct spe_stream *stream = context;

	stream->gap |= header->type == PERF_RECORD_LOST;
	if (header->type == PERF_RECORD_SAMPLE)
		return add_turn(stream, sample, sample->tid);
	if (header->type == PERF_RECORD_SWITCH_CPU_WIDE &&
	    header->misc & PERF_RECORD_MISC_SWITCH_OUT)
		return add_turn(stream, &record->own, record->other_tid);
	return 0;
}

/* The kernel owns up to a loss only with its next record, so a full ring stands for one. */
static int read_switches(struct spe_stream *stream)
{
	const struct perf_event_mmap_page *page = stream->switches.page;
	bool full = page && __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail >
				    stream->switches.size - FULL_MARGIN;
	int err = perf_ring_drain(&stream->switches, note_switch, stream);

	stream->gap |= full;
	return err;
}

static uint64_t page_time(const volatile struct perf_event_mmap_page *page, uint64_t ticks)
{
	if (page->cap_user_time_short) {
		uint64_t mask = page->time_mask, ahead = (ticks - page->time_cycles) & mask;

		/* A record may be older than the page. */
		ticks = page->time_cycles + (ahead > mask / 2 ? ahead | ~mask : ahead);
	}
	return page->time_zero +
	       (uint64_t)((unsigned __int128)ticks * page->time_mult >> (page->time_shift & 63));
}

/*
 * From the timer's ticks to the clock of perf records. False if the kernel does not say how.
 * Another CPU writes the page, and while the lock is odd, both the flags and the base are off.
 */
static bool to_time(const volatile struct perf_event_mmap_page *page, uint64_t ticks,
		    uint64_t *time)
{
	for (int tries = 0; tries < PAGE_TRIES; tries++) {
		uint32_t sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		bool known = page->cap_user_time_zero;

		*time = page_time(page, ticks);
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (sequence % 2 == 0 && page->lock == sequence)
			return known;
	}
	return false;
}

static bool names_its_thread(const struct spe_stream *stream, const struct spe_record *record)
{
	return record->present & SPE_CONTEXT && !stream->ignores_context;
}

static uint32_t thread_of(const struct spe_stream *stream, const struct spe_record *record)
{
	size_t low = 0, high = stream->turn_count;
	uint64_t time;

	if (names_its_thread(stream, record))
		return record->context;
	if (!high || !(record->present & SPE_TIMESTAMP) || !stream->switches.page ||
	    !to_time(stream->switches.page, record->timestamp, &time))
		return NO_THREAD;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (stream->turns[middle].time <= time)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < stream->turn_count)
		return stream->turns[low].before;
	return stream->gap ? NO_THREAD : stream->turns[low - 1].after;
}

static int deliver(void *context, const struct spe_record *record)
{
	struct walk *walk = context;
	struct spe_stream *stream = walk->stream;
	uint32_t tid = thread_of(stream, record);

	stream->has_context |= names_its_thread(stream, record);
	stream->lost += tid == NO_THREAD;
	return tid == NO_THREAD ? 0 : walk->visit(walk->context, stream->cpu, tid, record);
}

/* The switches come first: all that precede these bytes have been written by now. */
static int decode_until(struct walk *walk, uint64_t head)
{
	struct spe_stream *stream = walk->stream;
	struct perf_event_mmap_page *page = stream->notices.page;
	uint64_t tail = page->aux_tail, bad_bytes = stream->decoder.bad_bytes;
	int err = read_switches(stream);

	while (!err && tail < head) {
		size_t at = tail & (stream->aux_size - 1), room = stream->aux_size - at;
		size_t size = head - tail < room ? head - tail : room;

		err = spe_decode(&stream->decoder, stream->aux + at, size, deliver, walk);
		tail += size;
	}
	stream->lost += stream->decoder.bad_bytes != bad_bytes;
	__atomic_store_n(&page->aux_tail, tail, __ATOMIC_RELEASE);
	return err;
}

static int follow_notice(void *context, const struct perf_event_header *header)
{
	const struct aux_record *notice = (const void *)header;
	struct walk *walk = context;
	struct spe_stream *stream = walk->stream;
	int err;

	stream->lost += header->type == PERF_RECORD_LOST;
	if (header->type != PERF_RECORD_AUX)
		return 0;
	err = decode_until(walk, notice->offset + notice->size);
	stream->lost += (notice->flags & AUX_CUT) != 0;
	stream->lost += (notice->flags & PERF_AUX_FLAG_COLLISION) != 0;
	/* The rest of a cut record never comes. */
	if (err || notice->flags & AUX_CUT)
		stream->decoder = (struct spe_decoder){.position = stream->notices.page->aux_tail};
	return err;
}

/* Bytes whose notice was lost are read too. */
static int read_all(struct walk *walk)
{
	struct perf_ring *notices = &walk->stream->notices;
	uint64_t head = __atomic_load_n(&notices->page->aux_head, __ATOMIC_ACQUIRE);

	return perf_ring_drain(notices, follow_notice, walk) ?: decode_until(walk, head);
}

/*
 * Reading before the flush makes room, without which the hardware would stop again at once. After
 * it, no record can come that is older than the turns that were known before it.
 */
int spe_stream_poll(struct spe_stream *stream, void (*flush)(struct spe_stream *stream),
		    spe_visit *visit, void *context)
{
	struct walk walk = {stream, visit, context};
	int err = read_all(&walk);
	size_t spent = stream->turn_count ? stream->turn_count - 1 : 0;

	if (err)
		return err;
	flush(stream);
	err = read_all(&walk);
	if (!err && spent) {
		stream->turn_count -= spent;
		memmove(stream->turns, stream->turns + spent,
			stream->turn_count * sizeof(*stream->turns));
	}
	return err;
}

void spe_stream_free(struct spe_stream *stream)
{
	free(stream->turns);
	stream->turns = NULL;
	stream->turn_count = 0;
}
