/* SPDX-License-Identifier: BSD-2-Clause */
/* What the simulated BlueField-3 does in a second: the right answers of its tests. */
#pragma once

enum block_type {
	LLT,
	LLT_MISS,
	MSS,
	BLOCK_TYPES
};

#define LLT_MHZ 1750
#define MSS_MHZ 1300

/* Neighbouring blocks and events differ by far more than any test's tolerance. */
static inline double events_per_second(enum block_type type, int block, unsigned int event)
{
	return 1e6 * (20 + 3 * type + 5 * block + 17 * (event % 7) + event / 10.0);
}
