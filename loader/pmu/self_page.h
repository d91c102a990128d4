/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading an event from the page that the kernel maps for it, with no system call. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "pmu/perf.h"

/* The CPU's registers, or made-up ones in tests. */
struct self_registers {
	/* `number` is the page's index less one. False if that register holds no plain count. */
	bool (*counter)(uint32_t number, uint64_t *value);
	uint64_t (*clock)(void);
};

/* The kernel starts a counter below 0, and the bits above its width are undefined. */
static inline uint64_t self_sign_extend(uint64_t value, unsigned int width)
{
	unsigned int unused = (64 - width) & 63;

	return (uint64_t)((int64_t)(value << unused) >> unused);
}

/* Nanoseconds since the kernel wrote the page's times. */
static inline uint64_t self_page_age(const volatile struct perf_event_mmap_page *page,
				     uint64_t ticks)
{
	if (page->cap_user_time_short)
		ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
	return page->time_offset +
	       (uint64_t)((unsigned __int128)ticks * page->time_mult >> (page->time_shift & 63));
}

/*
 * Only for the thread that the event counts. False when read() must be used. That includes index 0:
 * it means an event that waits for a counter, but on arm64 also one that is running while
 * kernel.perf_user_access is 0, and then the page is stale.
 *
 * Equal times are not brought up to date, since only their ratio is used.
 */
__attribute__((always_inline)) static inline bool
self_page_read(const volatile struct perf_event_mmap_page *page, struct self_registers registers,
	       struct perf_reading *reading)
{
	uint32_t sequence;

	/* The kernel writes while this thread is interrupted, so only the compiler needs fences. */
	do {
		uint64_t counter, age;
		uint32_t index;

		sequence = page->lock;
		atomic_signal_fence(memory_order_seq_cst);
		index = page->index;
		if (!index || !page->cap_user_rdpmc || !registers.counter(index - 1, &counter))
			return false;
		reading->count =
			(uint64_t)page->offset + self_sign_extend(counter, page->pmc_width);
		reading->enabled = page->time_enabled;
		reading->running = page->time_running;
		if (reading->enabled != reading->running) {
			if (!page->cap_user_time)
				return false;
			age = self_page_age(page, registers.clock());
			reading->enabled += age;
			reading->running += age;
		}
		atomic_signal_fence(memory_order_seq_cst);
	} while (page->lock != sequence);
	return true;
}
