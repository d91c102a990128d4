/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Two callers of one leaf, at 3:1. Each runs once, for its share of the thread's CPU time, so
 * neither other load nor the rhythm of the sampling timer can shift the split.
 */
#pragma once

#ifdef __clang__
#define SEPARATE __attribute__((noinline, used))
#else
#define SEPARATE __attribute__((noipa, used))
#endif
#define MILLISECOND_NS 1000000L
#define TURNS 200000

static long cpu_ns(void);

/* It needs no frame, and has none. */
static SEPARATE void leaf(long turns)
{
	while (turns--)
		__asm__ volatile("");
}

static SEPARATE void heavy(long until_ns)
{
	while (cpu_ns() < until_ns)
		leaf(TURNS);
}

static SEPARATE void light(long until_ns)
{
	while (cpu_ns() < until_ns)
		leaf(TURNS + 1);
}

static SEPARATE void split(long ms)
{
	heavy(cpu_ns() + ms * MILLISECOND_NS * 3 / 4);
	light(cpu_ns() + ms * MILLISECOND_NS / 4);
}
