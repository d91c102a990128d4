/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS ((int64_t)1000000)
#define SECOND_NS ((int64_t)1000000000)

/* BPF programs read CLOCK_MONOTONIC; reports carry CLOCK_REALTIME. */
static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_NS + now.tv_nsec;
}
