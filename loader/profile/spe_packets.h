/* SPDX-License-Identifier: BSD-2-Clause */
/* The packets of Arm's Statistical Profiling Extension. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bits of `present`. */
enum spe_field {
	SPE_PC = 1,
	SPE_TARGET = 2,
	SPE_VIRTUAL = 4,
	SPE_PHYSICAL = 8,
	SPE_LATENCY = 16,
	SPE_ISSUE_LATENCY = 32,
	SPE_TRANSLATION_LATENCY = 64,
	SPE_EVENTS = 128,
	SPE_SOURCE = 256,
	SPE_CONTEXT = 512,
	SPE_OPERATION = 1024,
	SPE_TIMESTAMP = 2048,
};

/* Bits of `events`. */
enum spe_event {
	SPE_L1_MISS = 1 << 3,
	SPE_TLB_WALK = 1 << 5,
	SPE_MISPREDICTED = 1 << 7,
	SPE_LLC_MISS = 1 << 9,
	SPE_REMOTE = 1 << 10,
};

struct spe_record {
	unsigned int present;
	uint64_t pc;
	uint64_t target;
	uint64_t virtual_address;
	uint64_t physical_address;
	uint64_t events;
	uint64_t source;
	uint64_t timestamp; /* in ticks */
	uint32_t context;
	uint32_t latency; /* these three in cycles */
	uint32_t issue_latency;
	uint32_t translation_latency;
	uint8_t operation_class;
	uint8_t operation;
	bool kernel;
};

/* Starts zeroed. It keeps a packet or record that a buffer's end has cut for the next buffer. */
struct spe_decoder {
	struct spe_record record;
	uint8_t partial[16];
	size_t partial_size;
	uint64_t position;
	uint64_t bad_bytes; /* skipped, as no packet starts with them */
};

/* A non-zero return from `visit` ends the walk, and is passed on. */
int spe_decode(struct spe_decoder *decoder, const uint8_t *bytes, size_t size,
	       int (*visit)(void *context, const struct spe_record *record), void *context);

/* "load", "store", "branch" or "other"; NULL if the record does not say. */
const char *spe_operation_name(const struct spe_record *record);
/* Such as "L2" or "remote-memory" on the CPU with that MIDR; NULL if unknown. */
const char *spe_source_name(uint64_t midr, uint64_t source);
/* The name of a bit of `events`, or NULL. */
const char *spe_event_name(unsigned int bit);
