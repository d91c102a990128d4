/* SPDX-License-Identifier: BSD-2-Clause */
/* One block of the bfperf hwmon device: a directory of counters that start and stop together. */
#pragma once

#include <stdint.h>

#include "devices/driver.h"

#define BLOCK_MAX_COUNTERS 32
#define BLOCK_REASON_SIZE 300
#define COUNTER_RANGE 0x1p32

/* What a file held before ktally wrote to it. */
struct saved_setting {
	bool changed;
	uint32_t value;
};

struct block_counter {
	int64_t event; /* -1 for the clock */
	struct saved_setting saved;
	int64_t last;
};

/* A cell gets the weighted sum of some counters. */
struct block_tap {
	struct cell *cell;
	uint32_t counters; /* a bit each */
	double weight;
	bool raw; /* not scaled up for the time that a restart takes */
};

struct block {
	const char *name;
	const char *type; /* the name without its number */
	const char *path;
	size_t capacity;
	bool has_enable; /* the others count all the time, in wide counters */
	double hz;	 /* if not 0, counter 0 counts this clock */

	bool claimed;
	int enable_fd;
	struct saved_setting saved_enable;
	struct saved_setting saved_count_clock;
	char refusal[BLOCK_REASON_SIZE]; /* why it cannot be used at all, or empty */

	struct block_counter counters[BLOCK_MAX_COUNTERS];
	size_t counter_count;
	struct block_tap *taps;
	size_t tap_count;

	bool counting;
	int64_t switched_ns;
	int64_t sampled_ns;
	double fastest; /* the most that any counter is thought to gain in a second */
};

/* Settings: bluefield_block.c. Every write is read back, as a refused one may report success. */

/* Stops the block and sets up its clock, once. On failure `refusal` says why. */
bool block_claim(struct block *block);
/*
 * The counter that counts `event`, a number or an upper-case name, or a negative errno and a
 * reason. -EINVAL means that the block has no such event.
 */
int block_count_event(struct block *block, const char *event, char reason[BLOCK_REASON_SIZE]);
/* Switching on clears the counters. Follow it with block_is_switched(). */
void block_switch(const struct block *block, bool on);
bool block_is_switched(const struct block *block, bool on);
void block_restore(struct block *block);

/* Counting: bluefield_count.c. */

/* All in one window. */
void blocks_start(struct block *blocks, size_t count);
void blocks_stop(struct block *blocks, size_t count);
/* Returns within how many milliseconds it must be called again. */
int blocks_sample(struct block *blocks, size_t count);

enum counter_step {
	STEP_GOOD,
	STEP_LATE,   /* it may have wrapped, and look right all the same */
	STEP_BROKEN, /* it is full, or has gone back */
};

/* Whether `now - last` is what a 32-bit counter gained, given that it gained at most `most`. */
enum counter_step counter_judge(int64_t last, int64_t now, double most);
