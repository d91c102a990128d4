/* SPDX-License-Identifier: BSD-2-Clause */
/* Times calls in batches, so that an interruption spoils only one. */
#pragma once

#include <err.h>
#include <stdlib.h>

#include "base/clock.h"

#define BATCH_CALLS 100

static inline int ascending(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

/* Nanoseconds per call in the median batch. */
static inline double time_batches(void (*batch)(void), size_t batches)
{
	int64_t *times = calloc(batches, sizeof(*times)), median_ns;

	if (!times)
		err(1, "calloc");
	for (size_t i = 0; i < batches; i++) {
		int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		batch();
		times[i] = clock_ns(CLOCK_MONOTONIC) - start_ns;
	}
	qsort(times, batches, sizeof(*times), ascending);
	median_ns = times[batches / 2];
	free(times);
	return (double)median_ns / BATCH_CALLS;
}
