// SPDX-License-Identifier: BSD-2-Clause
/* A program in which nothing unwinds or handles signals, so that its functions get trampolines. */
#include <stdlib.h>

#define TIMED __attribute__((noinline))

static volatile long sink;

TIMED static void fn_inner(void)
{
	sink++;
}

TIMED static void fn_outer(void)
{
	fn_inner();
	fn_inner();
	sink++;
}

TIMED static void fn_endless(long from)
{
	sink = from;
	while (sink)
		;
}

/* Makes that many calls of fn_outer; with a second argument, then never returns. */
int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		fn_outer();
	if (argc > 2)
		fn_endless(argc);
	return 0;
}
