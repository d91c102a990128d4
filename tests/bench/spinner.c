// SPDX-License-Identifier: BSD-2-Clause
/*
 * spinner CPU SECONDS: spins at the ends of many call paths, and prints the share of that time
 * which interrupts took from it. That is its slowdown, and does not depend on the machine's speed.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "place.h"

#define DEPTH 8
#define SPIN_NS 100000
#define SHORTEST_GAP_NS 1000
#define LONGEST_GAP_NS 300000 /* more is another task, or the hypervisor */

struct times {
	int64_t spun_ns;
	int64_t taken_ns;
};

static __attribute__((noinline)) void spin(struct times *times)
{
	int64_t start = clock_ns(CLOCK_MONOTONIC), last = start;

	while (last - start < SPIN_NS) {
		int64_t now = clock_ns(CLOCK_MONOTONIC), gap = now - last;

		if (gap < LONGEST_GAP_NS) {
			times->spun_ns += gap;
			times->taken_ns += gap > SHORTEST_GAP_NS ? gap : 0;
		}
		last = now;
	}
}

static void descend(struct times *times, unsigned int path, int depth);

#define FORK(name, bytes)                                                                          \
	static __attribute__((noinline)) void name(struct times *times, unsigned int path,         \
						   int depth)                                      \
	{                                                                                          \
		volatile char locals[bytes];                                                       \
		locals[0] = 0;                                                                     \
		descend(times, path, depth);                                                       \
		locals[1] = locals[0];                                                             \
	}

FORK(left, 128)
FORK(right, 256)

static void descend(struct times *times, unsigned int path, int depth)
{
	if (!depth)
		spin(times);
	else
		(path & 1 ? left : right)(times, path >> 1, depth - 1);
}

int main(int argc, char **argv)
{
	struct times times = {0};
	int64_t end_ns;

	if (argc != 3)
		return 2;
	pin_thread((int)strtol(argv[1], NULL, 10));
	end_ns = clock_ns(CLOCK_MONOTONIC) + (int64_t)(strtod(argv[2], NULL) * SECOND_NS);
	for (unsigned int path = 0; clock_ns(CLOCK_MONOTONIC) < end_ns; path++)
		descend(&times, path, DEPTH);
	fprintf(stderr, "spinner %f %f\n", (double)times.taken_ns / (double)times.spun_ns,
		(double)clock_ns(CLOCK_MONOTONIC) / SECOND_NS);
	return 0;
}
