// SPDX-License-Identifier: BSD-2-Clause
/* wander N: makes N page faults, each at the end of one of 1,024 paths of calls. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PATH_BITS 10
#define PAGES 256

typedef void step(uint64_t path, int depth, volatile char *page);

static step *const steps[16];
static void *volatile sink;

/* Asking for a frame's address makes the compiler keep a frame pointer. */
#define STEP(n)                                                                                    \
	static void step_##n(uint64_t path, int depth, volatile char *page)                        \
	{                                                                                          \
		if (depth < PATH_BITS)                                                             \
			steps[(2 * (n) + (path >> depth & 1)) % 16](path, depth + 1, page);        \
		else                                                                               \
			*page = n;                                                                 \
		sink = __builtin_frame_address(0);                                                 \
	}
#define NAME(n) step_##n,
#define EACH(X)                                                                                    \
	X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)

EACH(STEP)
static step *const steps[16] = {EACH(NAME)};

int main(int argc, char **argv)
{
	size_t page = (size_t)getpagesize(), faults = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	char *pages = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	for (size_t i = 0; i < faults; i++) {
		if (i % PAGES == 0)
			madvise(pages, PAGES * page, MADV_DONTNEED);
		steps[0](i * 0x9e3779b97f4a7c15 >> 32, 0, pages + i % PAGES * page);
	}
	return 0;
}
