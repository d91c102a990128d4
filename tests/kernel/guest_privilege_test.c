// SPDX-License-Identifier: BSD-2-Clause
/* What works without root, at each level of kernel.perf_event_paranoid. */
#include <linux/capability.h>
#include <sys/resource.h>

#include "harness.h"

#define PARANOIA "/proc/sys/kernel/perf_event_paranoid"
#define DEBIAN_PARANOIA 3
#define BPF_AND_PERFMON (1ULL << CAP_BPF | 1ULL << CAP_PERFMON)
#define EVENTS "task-clock,page-faults,page-faults:k,context-switches"

static void restore_paranoia(void)
{
	if (sandbox.guest)
		sandbox_write(PARANOIA, "%d", DEBIAN_PARANOIA);
	sandbox_close();
}

TestSuite(guest_privilege, .init = sandbox_open, .fini = restore_paranoia);

static void set_paranoia(int level)
{
	need_guest();
	sandbox_write(PARANOIA, "%d", level);
}

static json_object *count_work(struct child *actor, uint64_t capabilities, const char *target)
{
	struct run *run = run_adopt(child_start("%s count --format json -e " EVENTS " %s",
						run_as_nobody(capabilities), target));
	json_object *report;

	actor_do(actor, "fork { faults 800 burn 20 repeat 5 { sleep 1 } } reap");
	report = run_stop(run);
	expect_between(printed_total(report, "task-clock"), 19 * MILLISECOND_NS,
		       printed_duration_ns(report));
	return report;
}

static json_object *count_cgroup_with_capabilities(void)
{
	/* Before Linux 5.11, maps count as locked memory. */
	const struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};
	json_object *report;

	cr_assert(setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0);
	report = count_work(actor_start("join %s", sandbox_cgroup("web")), BPF_AND_PERFMON,
			    "--cgroup $CG/web");
	cr_expect_geq(printed_total(report, "context-switches"), 5);
	return report;
}

Test(guest_privilege, two_capabilities_are_enough)
{
	set_paranoia(2);
	expect_between(printed_total(count_cgroup_with_capabilities(), "page-faults"), 800, 900);
}

Test(guest_privilege, debians_paranoia_leaves_two_capabilities_what_needs_no_perf_event)
{
	set_paranoia(DEBIAN_PARANOIA);
	expect_contains(expect_unmeasured(count_cgroup_with_capabilities(), "page-faults"),
			"kernel.perf_event_paranoid=2");
}

Test(guest_privilege, missing_capability_is_named)
{
	set_paranoia(2);
	run_expect_refusal(125, "lacks CAP_PERFMON;", "%s count -d 0.1 --cgroup $CG",
			   run_as_nobody(1ULL << CAP_BPF));
	run_expect_refusal(125, "lacks CAP_BPF;", "%s count -d 0.1 --cgroup $CG",
			   run_as_nobody(1ULL << CAP_PERFMON));
}

/* The exec makes it a process that its new owner may look at. */
static json_object *count_own_process(void)
{
	struct child *actor;

	run_as_nobody(0);
	actor = actor_start("nobody 0 exec ./actor");
	return count_work(actor, 0, sandbox_text("-p %d", actor->pid));
}

static json_object *count_own_command(void)
{
	return run_finish(run_adopt(child_start("%s count --format json -e " EVENTS
						" -- ./actor faults 800 repeat 5 { sleep 1 }",
						run_as_nobody(0))),
			  0);
}

Test(guest_privilege, user_counts_user_mode_and_is_told_so)
{
	set_paranoia(2);
	json_object *reports[] = {count_own_command(), count_own_process()};

	for (size_t i = 0; i < ARRAY_SIZE(reports); i++) {
		expect_between(printed_total(reports[i], "page-faults"), 800, 900);
		expect_contains(expect_unmeasured(reports[i], "context-switches"), "paranoid=1");
		expect_unmeasured(reports[i], "page-faults:k");
		expect_contains(printed_notes(reports[i]), "plain perf events");
		expect_contains(printed_notes(reports[i]), "user mode only");
	}
}

Test(guest_privilege, user_counts_the_kernel_too_where_that_is_allowed)
{
	set_paranoia(1);
	json_object *reports[] = {count_own_command(), count_own_process()};

	for (size_t i = 0; i < ARRAY_SIZE(reports); i++) {
		expect_between(printed_total(reports[i], "page-faults"), 800, 900);
		expect_between(printed_total(reports[i], "page-faults:k"), 0, 50);
		cr_expect_geq(printed_total(reports[i], "context-switches"), 5);
		expect_contains(printed_notes(reports[i]), "plain perf events");
		cr_expect_null(strstr(printed_notes(reports[i]), "user mode only"));
	}
}

Test(guest_privilege, user_is_refused_the_process_of_another)
{
	set_paranoia(1);
	run_expect_refusal(125, "not yours", "%s count -d 0.1 -p %d", run_as_nobody(0),
			   actor_start("name roots")->pid);
}

Test(guest_privilege, debians_paranoia_gives_a_user_one_message)
{
	set_paranoia(DEBIAN_PARANOIA);
	run_expect_refusal(125, "kernel.perf_event_paranoid=2", "%s count -- ./actor say 1 ran",
			   run_as_nobody(0));
}
