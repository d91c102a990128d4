/* SPDX-License-Identifier: BSD-2-Clause */
/* The instructions that read a counter and the clock in user mode, for each architecture. */
#pragma once

#include "pmu/self_page.h"

#if defined(__x86_64__)

#define SELF_ACCESS_CONFIG1 0U /* mapping the page is the request */

/* Intel's top-down registers hold fractions, and the kernel clears them behind the page's back. */
#define TOPDOWN_METRICS (1U << 29)
#define TOPDOWN_SLOTS (1U << 30 | 3)

static inline bool self_read_counter(uint32_t number, uint64_t *value)
{
	uint32_t low, high;

	if (number & TOPDOWN_METRICS || number == TOPDOWN_SLOTS)
		return false;
	__asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
	*value = (uint64_t)high << 32 | low;
	return true;
}

static inline uint64_t self_read_clock(void)
{
	return __builtin_ia32_rdtsc();
}

#elif defined(__aarch64__)

/*
 * The "rdpmc" bit. The "long" bit is left to the user: most cores refuse the two together, and a
 * 32-bit counter loses nothing, as the kernel moves each overflow into the page's offset.
 */
#define SELF_ACCESS_CONFIG1 2U

#define CYCLE_COUNTER 31

/* A register's name is part of the instruction. */
#define READ_CASE(number, name)                                                                    \
	case number:                                                                               \
		__asm__ volatile("mrs %0, " name : "=r"(*value));                                  \
		return true;
#define EVENT_CASE(number) READ_CASE(number, "pmevcntr" #number "_el0")
#define EVENT_CASES(a, b, c, d, e)                                                                 \
	EVENT_CASE(a) EVENT_CASE(b) EVENT_CASE(c) EVENT_CASE(d) EVENT_CASE(e)

static inline bool self_read_counter(uint32_t number, uint64_t *value)
{
	switch (number) {
		EVENT_CASES(0, 1, 2, 3, 4)
		EVENT_CASES(5, 6, 7, 8, 9)
		EVENT_CASES(10, 11, 12, 13, 14)
		EVENT_CASES(15, 16, 17, 18, 19)
		EVENT_CASES(20, 21, 22, 23, 24)
		EVENT_CASES(25, 26, 27, 28, 29)
		EVENT_CASE(30)
		READ_CASE(CYCLE_COUNTER, "pmccntr_el0")
	default:
		return false;
	}
}

static inline uint64_t self_read_clock(void)
{
	uint64_t ticks;

	/* Without the barrier, the clock could be read before the page is. */
	__asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

#else
#error "ktally runs on x86-64 and arm64"
#endif

#define SELF_REGISTERS ((struct self_registers){self_read_counter, self_read_clock})
