// SPDX-License-Identifier: BSD-2-Clause
/* One short test of each way to take stacks in the kernel. These run in every guest. */
#include "profiled.h"

SANDBOXED_SUITE(profile_hooks);

static void expect_whole_stacks(json_object *report)
{
	int64_t heavy = profiled_samples(report, HEAVY_PATH);
	int64_t light = profiled_samples(report, LIGHT_PATH);

	expect_between(light, 1, heavy);
	expect_equal(heavy + light, profiled_samples(report, "*;leaf;*"));
}

Test(profile_hooks, stack_copies_are_unwound)
{
	json_object *report = run_report("profile -e cpu-clock -F 199 -- busy-static split 400");

	/* A kernel on which BPF cannot copy a stack says so. */
	if (strstr(printed_notes(report), "follow frame pointers alone"))
		expect_between(profiled_samples(report, "*;leaf;*"), 10, INT64_MAX);
	else
		expect_whole_stacks(report);
}

Test(profile_hooks, frame_pointer_stacks_are_summed)
{
	expect_whole_stacks(run_report("profile -e cpu-clock -F 199 --unwind fp -- bare"));
}

Test(profile_hooks, sleep_is_timed_by_stack)
{
	struct run *run = run_start("profile --off-cpu -- busy-fp half 200");
	json_object *report = run_finish(run, 0);
	int64_t slept_ns = profiled_said(run->child->err.text, "asleep");

	expect_between(profiled_weight(report, "*;main;*nanosleep*", NULL), 90 * MILLISECOND_NS,
		       slept_ns);
}

Test(profile_hooks, system_calls_have_named_stacks)
{
	struct run *run = run_start("syscalls --only getppid --stacks -- busy-fp calls 5");

	run_finish(run, 0);
	expect_equal(profiled_records(run, "*;main;calls;*syscall;*"), 5);
}
