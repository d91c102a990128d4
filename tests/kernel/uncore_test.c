// SPDX-License-Identifier: BSD-2-Clause
/* The real open and read of a device's event, on counters of time, which tell of nobody's work. */
#include <math.h>

#include "harness.h"

SANDBOXED_SUITE(uncore);
SANDBOXED_SUITE(guest_pmu_devices);

#ifdef __x86_64__
Test(uncore, time_stamp_counter_agrees_with_the_instruction)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC_RAW);
	uint64_t start = __builtin_ia32_rdtsc();
	json_object *report, *row;
	double ticks, hertz;
	size_t rows = 0;

	if (access("/sys/bus/event_source/devices/msr/events/tsc", F_OK))
		cr_skip_test("this kernel has no msr PMU");
	report = run_report("devices -e msr/tsc,name=tsc/ -d 1");
	ticks = (double)(__builtin_ia32_rdtsc() - start);
	hertz = ticks * SECOND_NS / (double)(clock_ns(CLOCK_MONOTONIC_RAW) - start_ns);
	for (; (row = printed_row_at(report, rows)); rows++) {
		double rate = printed_real(row, "tsc_rate");

		cr_expect(fabs(rate / hertz - 1) < 0.05, "%g Hz, not %g", rate, hertz);
		expect_between(printed_value(row, "tsc"), (int64_t)(0.9 * hertz), (int64_t)ticks);
	}
	expect_equal((int64_t)rows, sysconf(_SC_NPROCESSORS_ONLN));
}
#endif

/* The emulated cycle counter runs at 1 GHz. */
Test(guest_pmu_devices, cycles_of_each_cpu)
{
	json_object *report;
	double rate;

#ifndef __aarch64__
	cr_skip_test("needs the emulated PMU of an arm64 guest: make test-guests");
#endif
	report = run_report("devices -e 'armv8*/cpu_cycles,name=cycles/' -d 0.3");
	rate = printed_real(printed_row(report, "cpu=0"), "cycles_rate");
	cr_expect(fabs(rate / 1e9 - 1) < 0.05, "%g cycles a second", rate);
}
