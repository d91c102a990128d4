// SPDX-License-Identifier: BSD-2-Clause
/* CPUs that are offline, or come and go. The guest has four, and boots with the first two. */
#include "harness.h"

static void set_online(int cpu, bool online)
{
	sandbox_write(sandbox_text("/sys/devices/system/cpu/cpu%d/online", cpu), "%d", online);
}

static bool is_hotplug_guest(void)
{
	return sandbox.guest && access("/sys/devices/system/cpu/cpu3/online", W_OK) == 0;
}

static void need_hotplug_guest(void)
{
	if (!is_hotplug_guest())
		cr_skip_test("needs a guest with four CPUs: make test-guests");
}

static void restore_cpus(void)
{
	if (is_hotplug_guest()) {
		set_online(1, true);
		set_online(3, false);
	}
	sandbox_close();
}

TestSuite(guest_hotplug, .init = sandbox_open, .fini = restore_cpus);

Test(guest_hotplug, last_cpu_is_counted_with_a_middle_one_offline)
{
	json_object *report;

	need_hotplug_guest();
	set_online(3, true);
	report = run_report("count --by cpu -e " CALLS " -- actor pin 0 calls 1 pin 3 calls 400");
	expect_calls(report, 1, "cpu=0");
	expect_calls(report, 400, "cpu=3");
	run_expect_refusal(2, "offline", "ktally count -C 2 -- actor say 1 ran");
}

static struct run *start_counting(void)
{
	return run_start("count --cgroup $CG/%s -I 100 -e " CALLS, sandbox_cgroup("web"));
}

static void expect_counted_and_gap_reported(struct run *run, int cpu)
{
	json_object *report;

	run_fence(run);
	child_output("actor pin 0 join web calls 1 pin %d calls 20", cpu);
	report = run_stop(run);
	expect_equal(printed_total(report, CALLS), 21);
	cr_expect_gt(printed_integer(printed_member(report, "lost"), "cpu-hotplug"), 0);
}

Test(guest_hotplug, cpu_that_comes_online_is_measured)
{
	struct run *run;

	need_hotplug_guest();
	run = start_counting();
	set_online(3, true);
	expect_counted_and_gap_reported(run, 3);
}

Test(guest_hotplug, cpu_that_goes_and_comes_back_is_measured)
{
	struct run *run;

	need_hotplug_guest();
	run = start_counting();
	set_online(1, false);
	run_fence(run);
	set_online(1, true);
	expect_counted_and_gap_reported(run, 1);
}

Test(guest_hotplug, cpu_that_is_back_before_the_next_read_is_measured)
{
	struct run *run;

	need_hotplug_guest();
	run = start_counting();
	kill(run->child->pid, SIGSTOP);
	set_online(1, false);
	set_online(1, true);
	kill(run->child->pid, SIGCONT);
	expect_counted_and_gap_reported(run, 1);
}

Test(guest_hotplug, system_calls_are_timed_on_cpus_that_come_and_come_back)
{
	json_object *report;
	struct run *run;

	need_hotplug_guest();
	run = run_start("syscalls --cgroup $CG/%s -I 100 --by cpu -e page-faults",
			sandbox_cgroup("web"));
	child_output("actor pin 1 join web calls 1");
	set_online(1, false);
	run_fence(run);
	set_online(1, true);
	set_online(3, true);
	run_fence(run);
	child_output("actor pin 1 join web calls 20 zeros 50 pin 3 calls 300 zeros 60");
	report = run_stop(run);
	expect_syscalls(report, 21, 0, "syscall=getppid cpu=1");
	expect_syscalls(report, 300, 0, "syscall=getppid cpu=3");
	expect_equal(printed_sum(report, "page-faults", "syscall=pread64"), 110);
}
