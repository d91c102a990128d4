/* SPDX-License-Identifier: BSD-2-Clause */
/* The counters of a BlueField-3, and the attributes that Linux's mlxbf-pmc gives them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "traffic.h"

#define PAGE_BYTES 4096
#define MAX_COUNTERS 16
#define BLOCKS_PER_TYPE 8

struct block {
	enum block_type type;
	int number;
	char name[16];
	bool enabled;
	uint32_t count_clock;
	unsigned int events[MAX_COUNTERS];
	double counts[MAX_COUNTERS]; /* not cut to 32 bits */
	int64_t counted_ns;	     /* the counts are as of then */
	int64_t enabled_ns;
	int64_t stopped_ns;
	int64_t read_ns;
};

struct chip {
	unsigned int llt_mask;
	unsigned int mss_mask;
	unsigned int counters;
	unsigned int llt_mhz;
	unsigned int mss_mhz;
	unsigned int traffic; /* multiplies events_per_second() */
	unsigned int saturate;
	struct block blocks[BLOCK_TYPES * BLOCKS_PER_TYPE];
	int block_count;
};

enum attribute_kind {
	DEVICE_NAME,
	EVENT_LIST,
	EVENT,
	COUNTER,
	ENABLE,
	COUNT_CLOCK,
	CLOCK_COUNT,
	CLOCK_WINDOW,
	TIMES,
};

struct attribute {
	enum attribute_kind kind;
	struct block *block;
	unsigned int index; /* of the counter, or of the clock */
};

/* The first clocks of clock_measure; the others drive no block. */
enum {
	LLT_CLOCK,
	MSS_CLOCK
};

void chip_make_blocks(struct chip *chip);
/* Brings all counts up to now, so that a rate can change. */
void chip_advance(struct chip *chip);
/* Returns the length of the text. */
int chip_show(struct chip *chip, const struct attribute *attribute, char page[PAGE_BYTES]);
/* Returns 0 or a negative errno. */
int chip_store(struct chip *chip, const struct attribute *attribute, const char *text);
