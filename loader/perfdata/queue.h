/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts records in order of time. perf writes each CPU's buffer in turn, and calls that a round. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct queued {
	uint64_t time;
	uint32_t offset;
	uint32_t size;
};

struct queue_bytes {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
};

/* Starts zeroed, but for the first two fields. */
struct queue {
	/* Gets an aligned copy. A non-zero return is passed on. */
	int (*deliver)(void *context, const void *record);
	void *context;

	struct queue_bytes held;
	struct queue_bytes spare;
	struct queued *entries;
	struct queued *scratch;
	size_t count;
	size_t capacity;
	uint64_t latest;
	uint64_t latest_of_last_round;
	bool has_rounds;
};

/* Records of equal time keep their order. A full queue delivers its older half. */
int queue_add(struct queue *queue, uint64_t time, const void *record, size_t size);
/* Delivers what no later round can precede. */
int queue_end_round(struct queue *queue);
int queue_drain(struct queue *queue);
void queue_free(struct queue *queue);
