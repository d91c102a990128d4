/* SPDX-License-Identifier: BSD-2-Clause */
/* Calls that do not return in the order in which they were made, or at all. */
#pragma once

#include <setjmp.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "script.h"

#define FIBERS 2

static jmp_buf landing;

TIMED long jump_inner(long value)
{
	if (value % 10 == 0)
		longjmp(landing, 1);
	return value;
}

TIMED long jump_middle(long value)
{
	return opaque(jump_inner(value)) + 1;
}

TIMED long jump_outer(long value)
{
	if (setjmp(landing))
		return -1;
	return opaque(jump_middle(value)) + 1;
}

static void step_jumps(long count)
{
	for (long i = 0; i < count; i++)
		sum += jump_outer(i);
}

static ucontext_t scheduler, fibers[FIBERS];
static long fiber_turns;

TIMED long fiber_yield(int fiber)
{
	must(swapcontext(&fibers[fiber], &scheduler) == 0, "swapcontext");
	return fiber + 1;
}

static void fiber_main(int fiber)
{
	for (long i = 0; i < fiber_turns; i++)
		sum += fiber_yield(fiber);
}

/* Each call of fiber_yield() spans one sleep of the scheduler, and overlaps the other fiber's. */
static void step_fibers(long turns)
{
	static char stacks[FIBERS][1 << 16];

	fiber_turns = turns;
	for (int i = 0; i < FIBERS; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof(stacks[i])};
		fibers[i].uc_link = &scheduler;
		makecontext(&fibers[i], (void (*)(void))fiber_main, 1, i);
	}
	for (long turn = 0; turn <= turns; turn++) {
		for (int i = 0; i < FIBERS; i++)
			must(swapcontext(&scheduler, &fibers[i]) == 0, "swapcontext");
		usleep(2000);
	}
}

static void reap(void)
{
	for (int status; wait(&status) > 0;)
		must(status == 0, "a child failed");
}

/* Entered once, and left in two processes. */
TIMED long fn_fork(void)
{
	return opaque(fork());
}

static void step_split(long count)
{
	for (; count > 0; count--)
		if (fn_fork() == 0)
			_exit(0);
	reap();
}

TIMED void fn_quit(long status)
{
	if (status)
		_exit((int)status);
}
