/* SPDX-License-Identifier: BSD-2-Clause */
#include "support/random.h"

/* The SplitMix64 algorithm: every output bit is usable, so callers may take remainders. */
uint64_t random_next(uint64_t *state)
{
	*state += 0x9e3779b97f4a7c15ULL;

	uint64_t mixed = *state;

	mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebULL;
	return mixed ^ (mixed >> 31);
}
