/* SPDX-License-Identifier: BSD-2-Clause */
/* The event names that mean the same on every machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What selects an event in perf_event_attr. */
struct event_code {
	uint32_t type;
	uint64_t config[3];
};

struct generic_event {
	char name[32];
	const char *alias; /* or NULL */
	char description[96];
	struct event_code code;
};

/* A hardware, cache or software name, in any of perf's spellings and any case. */
bool generic_find(const char *name, struct event_code *code);
/* "r1a8" or "r0x1a8". */
bool generic_parse_raw(const char *name, uint64_t *config);

/* Fills in each event once, under its usual name. `*cursor` starts at 0. */
bool generic_next(size_t *cursor, struct generic_event *event);
