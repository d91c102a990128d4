// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/perf_ring.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int perf_ring_map(struct perf_ring *ring, int fd, size_t pages)
{
	size_t page_size = (size_t)getpagesize();
	void *memory =
		mmap(NULL, (pages + 1) * page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return -errno;
	*ring = (struct perf_ring){.page = memory, .size = pages * page_size};
	return 0;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->size + (size_t)getpagesize());
	free(ring->wrapped);
	*ring = (struct perf_ring){0};
}

static const struct perf_event_header *record_at(struct perf_ring *ring, uint64_t position)
{
	const char *data = (const char *)ring->page + getpagesize();
	size_t at = position & (ring->size - 1), room = ring->size - at;
	const struct perf_event_header *record = (const void *)(data + at);

	if (record->size <= room)
		return record;
	if (!ring->wrapped)
		ring->wrapped = malloc(UINT16_MAX);
	if (!ring->wrapped)
		return NULL;
	memcpy(ring->wrapped, record, room);
	memcpy((char *)ring->wrapped + room, data, record->size - room);
	return ring->wrapped;
}

int perf_ring_drain(struct perf_ring *ring,
		    int (*visit)(void *context, const struct perf_event_header *record),
		    void *context)
{
	uint64_t head, tail;
	int err = 0;

	if (!ring->page)
		return 0;
	head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	for (tail = ring->page->data_tail; !err && tail != head;) {
		const struct perf_event_header *record = record_at(ring, tail);

		if (!record)
			return -ENOMEM;
		err = visit(context, record);
		tail += record->size;
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	return err;
}
