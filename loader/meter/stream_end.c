// SPDX-License-Identifier: BSD-2-Clause
#include "meter/stream_end.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

/* Of the ring's file. Each of the first two starts with a position. */
enum page {
	READERS_PAGE,
	WRITERS_PAGE,
	FIRST_DATA_PAGE,
};

static size_t page_offset(enum page page)
{
	return page * (size_t)getpagesize();
}

static uint64_t position(const char *pages, enum page page)
{
	return __atomic_load_n((const uint64_t *)(pages + page_offset(page)), __ATOMIC_ACQUIRE);
}

/* A record has its length from the moment that it is begun. Our programs discard none. */
static int give_up(struct stream_end *end, uint64_t from, uint64_t until, uint64_t *lost)
{
	char *data = mmap(NULL, end->ring_bytes, PROT_READ, MAP_SHARED, end->ring_fd,
			  (off_t)page_offset(FIRST_DATA_PAGE));
	uint64_t left = 0;

	if (data == MAP_FAILED)
		return -errno;
	for (uint64_t at = from; at < until; left++) {
		const uint32_t *head = (const void *)(data + (at & (end->ring_bytes - 1)));
		uint32_t length = __atomic_load_n(head, __ATOMIC_RELAXED) & ~BPF_RINGBUF_BUSY_BIT;

		at += (BPF_RINGBUF_HDR_SZ + length + 7) & ~7U;
	}
	munmap(data, end->ring_bytes);
	*lost += left - end->given_up;
	end->given_up = left;
	return 0;
}

static int drain_until(struct stream_end *end, const char *pages, uint64_t until, uint64_t *lost)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + end->patience_ns;

	for (;;) {
		/* Asked first, so that the last look comes after it however long we were away. */
		int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		int taken = end->consume(end->context);
		uint64_t reached = position(pages, READERS_PAGE);

		if (taken < 0)
			return taken;
		if (reached >= until)
			return 0;
		/* One writer is waited for only once. */
		if (now_ns >= deadline_ns || end->given_up)
			return give_up(end, reached, until, lost);
		usleep(WRITER_LOOK_US);
	}
}

int stream_end_drain(struct stream_end *end, uint64_t *lost)
{
	size_t size = page_offset(FIRST_DATA_PAGE);
	char *pages = mmap(NULL, size, PROT_READ, MAP_SHARED, end->ring_fd, 0);
	int err;

	if (pages == MAP_FAILED)
		return -errno;
	err = drain_until(end, pages, position(pages, WRITERS_PAGE), lost);
	munmap(pages, size);
	return err;
}
