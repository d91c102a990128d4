// SPDX-License-Identifier: BSD-2-Clause
/* Hooks that are preempted or interrupted. Most of these bite only on a guest with KERNEL=sid. */
#include <sys/mount.h>
#include <sys/syscall.h>

#include "timed.h"

#define JIT "/proc/sys/net/core/bpf_jit_enable"

/* A setting of the guest's that a test has changed. */
static const char *changed, *former;

static void change(const char *path, const char *before, const char *value)
{
	changed = path;
	former = before;
	sandbox_write(path, "%s", value);
}

static void restore(void)
{
	if (changed)
		sandbox_write(changed, "%s", former);
	sandbox_close();
}

TestSuite(guest_preempt, .init = sandbox_open, .fini = restore);

static void start_timers(void)
{
	need_guest();
	actor_start("pin %d thread { realtime 1 repeat 1000000 { sleep 1 } }", sandbox.last_cpu);
}

static void choose_model(const char *model)
{
	const char *path = "/sys/kernel/debug/sched/preempt", *models, *mode;

	need_guest();
	cr_assert_eq(mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL), 0);
	models = sandbox_read("%s", path);
	if (!strstr(models, model))
		cr_skip_test("this kernel lacks that model of preemption");
	mode = strchr(models, '(');
	cr_assert(mode);
	change(path, sandbox_text("%.*s", (int)strcspn(mode + 1, ")"), mode + 1), model);
}

/* Whatever runs on the last CPU is preempted every millisecond, also in the kernel. */
static void start_preempting(void)
{
	choose_model("full");
	start_timers();
}

/* The threads' last calls, which never return, are counted by a hook of their own. */
static void expect_exact_calls_of_four_threads(void)
{
	json_object *report = run_report("syscalls --only getppid,exit -- actor pin %d repeat 4 { "
					 "thread { calls 10000 } } reap",
					 sandbox.last_cpu);

	expect_syscalls(report, 40000, 0, "syscall=getppid");
	expect_equal(printed_sum(report, "unfinished", "syscall=exit"), 4);
	expect_no_loss(report);
}

Test(guest_preempt, system_calls_of_threads_that_share_a_cpu_are_exact_if_lazy)
{
	choose_model("lazy");
	expect_exact_calls_of_four_threads();
}

Test(guest_preempt, system_calls_of_threads_that_share_a_cpu_are_exact_if_full)
{
	start_preempting();
	expect_exact_calls_of_four_threads();
}

/* More keys than cells, so that there are shared rows to fetch while the target runs. */
Test(guest_preempt, system_calls_are_exact_while_ktally_itself_is_preempted)
{
	json_object *report;

	start_preempting();
	report = run_finish(
		run_adopt(child_start("taskset -c %d ktally syscalls --format json -I 200 --top 1 "
				      "-- actor repeat 8 { unassigned 1200 sleep 50 }",
				      sandbox.last_cpu)),
		0);
	expect_between(printed_total(report, "errors"), 9600, 9605);
	expect_no_loss(report);
}

static json_object *time_threads(const char *options, int calls)
{
	return timed_report(
		sandbox_text("taskset -c %d subject-pie threads %d", sandbox.last_cpu, calls),
		"%s subject-pie:fn_leaf subject-pie:fn_framed", options);
}

Test(guest_preempt, functions_of_threads_that_share_a_cpu_are_exact)
{
	json_object *report;

	start_preempting();
	report = time_threads("", 2000);
	expect_timed(report, "fn_leaf", 8000, 0);
	expect_timed(report, "fn_framed", 8000, 0);
}

/* The run ends while a real-time task holds up all threads, some of them inside a probe. */
Test(guest_preempt, each_call_that_is_counted_has_its_record_or_a_loss)
{
	struct child *subject, *hog;
	json_object *report;
	struct run *run;

	choose_model("full");
	hog = actor_start("pin %d realtime 2", sandbox.last_cpu);
	subject = child_start("taskset -c %d %s serve 0", sandbox.last_cpu,
			      timed_path("subject-pie"));
	actor_await(subject);
	run = run_start("funcs %s:fn_leaf --stacks --symbols none --unwind dwarf -p %d",
			timed_path("subject-pie"), subject->pid);
	start_timers();
	actor_send(subject, "threads 1000000000");
	usleep(200 * 1000);
	actor_send(hog, "burn 800");
	kill(run->child->pid, SIGINT);
	actor_await(hog);
	kill(subject->pid, SIGKILL);
	report = run_finish(run, 0);
	expect_between(printed_total(report, "calls") - (int64_t)run->record_count, 0,
		       printed_lost(report, "records"));
}

Test(guest_preempt, function_gets_no_events_of_the_task_that_preempted_it)
{
	json_object *report;

	start_preempting();
	actor_start("pin %d thread { realtime 1 repeat 1000000 { sleep 1 calls 1 } }",
		    sandbox.last_cpu);
	report = time_threads("-e " CALLS, 2000);
	expect_timed(report, "fn_leaf", 8000, 0);
	expect_equal(printed_total(report, CALLS), 0);
}

Test(guest_preempt, system_call_gets_no_events_of_the_task_that_preempted_it)
{
	json_object *report;

	start_preempting();
	actor_start("pin %d thread { realtime 1 repeat 1000000 { sleep 1 calls 1 } }",
		    sandbox.last_cpu);
	report = run_report("syscalls --only getpid -e " CALLS
			    " -- actor pin %d repeat 10000 { syscall %d }",
			    sandbox.last_cpu, SYS_getpid);
	expect_equal(printed_total(report, "calls"), 10000);
	expect_equal(printed_total(report, CALLS), 0);
}

Test(guest_preempt, tracepoint_in_an_interrupt_spares_the_record_being_made)
{
	json_object *report;

	start_timers();
	report = run_report("trace timer:hrtimer_expire_entry " CALLS " -- actor pin %d calls 3000",
			    sandbox.last_cpu);
	expect_equal(printed_value(printed_row(report, "tracepoint=" CALLS), "records"), 3000);
}

Test(guest_preempt, programs_that_keep_their_stack_load_without_the_jit)
{
	need_guest();
	change(JIT, "1", "0");
	expect_timed(time_threads("", 10), "fn_leaf", 40, 0);
}
