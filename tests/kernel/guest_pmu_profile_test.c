// SPDX-License-Identifier: BSD-2-Clause
/* Sampling on the arm64 guest's emulated PMU, where every instruction takes one cycle. */
#include <sys/utsname.h>

#include "harness.h"

#define LOOP "-- actor loop 100000000"
#define PERIOD "1000000"
#define STRETCHES 100
/* The emulator raises an overflow of instructions only at the next timer tick. */
#define LONG_LOOP "--period 20000000 -- actor loop 200000000"
#define LONG_STRETCHES 10

static void open_on_emulated_pmu(void)
{
	struct utsname system;

	sandbox_open();
	uname(&system);
	if (!sandbox.guest || strcmp(system.machine, "aarch64") != 0)
		cr_skip_test("needs the emulated PMU of an arm64 guest: make test-guests");
}

TestSuite(guest_pmu_profile, .init = open_on_emulated_pmu, .fini = sandbox_close);

static int64_t samples_in_loop(json_object *report)
{
	return printed_sum(report, "samples", "function=step_loop");
}

/* The kernel's work for each sample is not in the loop, but counts towards the next period. */
static void expect_every_stretch(json_object *report, int64_t stretches)
{
	int64_t samples = samples_in_loop(report);

	cr_log_info("%" PRId64 " samples", samples);
	expect_between(samples, stretches * 9 / 10, stretches * 11 / 10);
}

Test(guest_pmu_profile, cycles_are_the_default)
{
	json_object *report = run_report("profile --period " PERIOD " " LOOP);

	cr_expect_null(strstr(printed_notes(report), "cpu-clock"), "%s", printed_notes(report));
	expect_every_stretch(report, STRETCHES);
	run_expect_refusal(125, "no branch records", "ktally profile --branches any -- true");
}

Test(guest_pmu_profile, when_keeps_stretches_that_pass)
{
	expect_every_stretch(
		run_report("profile --symbols elf --user-only --when 'cpi>0.5' " LONG_LOOP),
		LONG_STRETCHES);
	expect_every_stretch(
		run_report("profile --symbols elf --user-only --when 'cpi<2' " LONG_LOOP),
		LONG_STRETCHES);
}

Test(guest_pmu_profile, when_drops_the_others)
{
	json_object *report = run_report(
		"profile --symbols elf --user-only --when 'cpi>2' --period " PERIOD " " LOOP);

	cr_expect_eq(printed_sum(report, "samples", "*"), 0);
}
