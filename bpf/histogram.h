/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Log-linear buckets, for the kernel and the loader alike. Range 0 holds 0 to 15 exactly. Each
 * later range is one power of two in 16 equal buckets, so a bucket's middle is within 1/32 of its
 * values.
 */
#pragma once

#include "target_types.h"

#define BUCKET_BITS 4
#define RANGE_BUCKETS (1 << BUCKET_BITS)
#define RANGES 48 /* the last ends at 26 days, and takes what is longer */
#define LONGEST_NS ((1ULL << (RANGES + BUCKET_BITS - 1)) - 1)

/* Range * RANGE_BUCKETS + bucket. BPF has no instruction for the highest bit. */
static inline __attribute__((always_inline)) __u32 histogram_index(__u64 ns)
{
	__u32 shift = 0;

	if (ns > LONGEST_NS)
		ns = LONGEST_NS;
	for (__u32 step = 32; step; step /= 2) {
		/* Arithmetic, not a branch: neither a CPU nor the verifier has to guess. */
		__u32 move = (__u32)(-(ns >> (step + BUCKET_BITS)) >> 63) * step;

#ifdef __bpf__
		asm volatile("" : "+r"(move));
#endif
		ns >>= move;
		shift += move;
	}
	return shift * RANGE_BUCKETS + (__u32)ns;
}

/* The least value of a bucket; for the index after the last, one more than LONGEST_NS. */
static inline __u64 histogram_low(__u32 index)
{
	__u32 range = index / RANGE_BUCKETS;

	return range ? (__u64)(RANGE_BUCKETS + index % RANGE_BUCKETS) << (range - 1) : index;
}
