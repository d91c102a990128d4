// SPDX-License-Identifier: BSD-2-Clause
/* One short test of each way to take stacks in the kernel. These run in every guest. */
#include "profiled.h"

SANDBOXED_SUITE(profile_hooks);

/* An emulator is slow to read the kernel's names and debug information. */
#define CHEAPLY "profile -e cpu-clock -F 199 --user-only --symbols elf"

/* An old kernel gives frame pointers alone, and then only `at_least` is known of a stack. */
static void expect_whole_stacks(json_object *report, const char *at_least)
{
	int64_t heavy = profiled_samples(report, HEAVY_PATH);
	int64_t light = profiled_samples(report, LIGHT_PATH);
	int64_t all = profiled_samples(report, "*;leaf;*");

	expect_between(all, 5, INT64_MAX);
	expect_equal(profiled_samples(report, at_least), all);
	if (strstr(printed_notes(report), "follow frame pointers alone"))
		return;
	expect_between(light, 1, all - 1);
	expect_equal(heavy + light, all);
}

Test(profile_hooks, stack_copies_are_unwound)
{
	expect_whole_stacks(run_report(CHEAPLY " -- busy-static split 400"), "*;leaf;*");
}

Test(profile_hooks, frame_pointer_stacks_are_summed)
{
	expect_whole_stacks(run_report(CHEAPLY " --unwind fp -- bare"), "*;main;split;*leaf;*");
}

Test(profile_hooks, sleep_is_timed_by_stack)
{
	struct run *run = run_start("profile --off-cpu --symbols elf -- busy-fp half 200");
	json_object *report = run_finish(run, 0);
	int64_t slept_ns = profiled_said(run->child->err.text, "asleep");

	expect_between(profiled_weight(report, "*;main;*nanosleep*", NULL), 90 * MILLISECOND_NS,
		       slept_ns);
}

Test(profile_hooks, system_calls_have_named_stacks)
{
	struct run *run =
		run_start("syscalls --only getppid --stacks --symbols elf -- busy-fp calls 5");

	run_finish(run, 0);
	expect_equal(profiled_records(run, "*;main;calls;*syscall;*"), 5);
}
