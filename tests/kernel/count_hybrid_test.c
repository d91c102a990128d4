// SPDX-License-Identifier: BSD-2-Clause
/*
 * A CPU with two kinds of core, made up in the sandbox's own view of sysfs. Both have an event
 * "work", which is the actor's calls on the first CPU and page faults on the last.
 */
#include <sys/mount.h>

#include "harness.h"

#define PMUS "/sys/bus/event_source/devices"
#define SOFTWARE 1
#define TRACEPOINT 2
#define PAGE_FAULTS 2

SANDBOXED_SUITE(count_hybrid);

static void make_pmu(const char *name, int cpu, int type, long config)
{
	sandbox_mkdir(sandbox_text(PMUS "/%s/events", name));
	sandbox_mkdir(sandbox_text(PMUS "/%s/format", name));
	sandbox_write(sandbox_text(PMUS "/%s/type", name), "%d\n", type);
	sandbox_write(sandbox_text(PMUS "/%s/cpus", name), "%d\n", cpu);
	sandbox_write(sandbox_text(PMUS "/%s/format/event", name), "config:0-31\n");
	sandbox_write(sandbox_text(PMUS "/%s/events/work", name), "event=%#lx\n", config);
}

Test(count_hybrid, each_kind_of_core_counts_its_own_event_and_the_total_sums_them)
{
	const char *calls =
		sandbox_read("/sys/kernel/tracing/events/syscalls/sys_enter_getppid/id");
	json_object *report;
	int64_t faults;

	need_two_cpus();
	cr_assert(mount("pmus", PMUS, "tmpfs", 0, NULL) == 0);
	make_pmu("cpu_core", sandbox.first_cpu, TRACEPOINT, strtol(calls, NULL, 10));
	make_pmu("cpu_atom", sandbox.last_cpu, SOFTWARE, PAGE_FAULTS);
	report = run_report("count --by cpu -e work,cpu_core/work/ -- actor "
			    "pin %d calls 100 faults 500 pin %d calls 7000 faults 2000",
			    sandbox.first_cpu, sandbox.last_cpu);
	faults = printed_sum(report, "work", "cpu=%d", sandbox.last_cpu);
	expect_between(faults, 2000, 2100);
	expect_equal(printed_sum(report, "work", "cpu=%d", sandbox.first_cpu), 100);
	expect_equal(printed_total(report, "work"), 100 + faults);
	expect_equal(printed_total(report, "cpu_core/work/"), 100);
	cr_expect_eq(printed_coverage(printed_member(report, "total"), "work"), 1);
	expect_equal(json_object_object_length(printed_member(report, "lost")), 0);
}
