// SPDX-License-Identifier: BSD-2-Clause
/* Makes a known number of page faults under each of two callers, with frame pointers or without. */
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
#define PAGES 200
#define STRIDE 65536

static volatile char *pages;
static void *volatile sink;

/* Asking for a frame's address makes the compiler keep a frame pointer. */
#define FAMILY(name, frame)                                                                        \
	KEPT static void name##_touch(size_t first, size_t count)                                  \
	{                                                                                          \
		for (size_t i = first; i < first + count; i++)                                     \
			pages[i * STRIDE] = 1;                                                     \
		if (count > PAGES) /* on arm64, only a function that calls has a frame */          \
			getpid();                                                                  \
		sink = frame;                                                                      \
	}                                                                                          \
	KEPT static void name##_often(size_t count)                                                \
	{                                                                                          \
		name##_touch(0, count);                                                            \
		sink = frame;                                                                      \
	}                                                                                          \
	KEPT static void name##_seldom(size_t count)                                               \
	{                                                                                          \
		name##_touch(PAGES - count, count);                                                \
		sink = frame;                                                                      \
	}

FAMILY(framed, __builtin_frame_address(0))
FAMILY(bare, NULL)

int main(int argc, char **argv)
{
	void (*volatile often)(size_t) = bare_often, (*volatile seldom)(size_t) = bare_seldom;

	if (argc > 1 && !strcmp(argv[1], "framed")) {
		often = framed_often;
		seldom = framed_seldom;
	}
	pages = mmap(NULL, (size_t)PAGES * STRIDE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return 1;
	madvise((void *)pages, (size_t)PAGES * STRIDE, MADV_NOHUGEPAGE);
	/* The child has no mappings of its own in a recording. */
	if (!fork()) {
		seldom(PAGES / 4);
		_exit(0);
	}
	often(PAGES * 3 / 4);
	return wait(NULL) < 0;
}
