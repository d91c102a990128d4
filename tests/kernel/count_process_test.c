// SPDX-License-Identifier: BSD-2-Clause
/* Commands, processes and threads as targets. */
#include "harness.h"

SANDBOXED_SUITE(count_process);

Test(count_process, command_is_measured_with_threads_and_descendants)
{
	json_object *report = run_report("count -e " CALLS " -- actor calls 1 thread { calls 20 } "
					 "fork { fork { exec actor calls 300 } reap } reap");

	expect_calls(report, 321, "special=null");
	expect_equal(printed_total(report, CALLS), 321);
}

Test(count_process, command_is_measured_from_its_exec)
{
	json_object *report = run_report("count -e syscalls:sys_enter_execve,"
					 "syscalls:sys_exit_execve -- actor exec actor exit 0");

	/* The first exec was entered before there was a command, and is left by it. */
	expect_equal(printed_total(report, "syscalls:sys_exit_execve") -
			     printed_total(report, "syscalls:sys_enter_execve"),
		     1);
}

Test(count_process, command_leaves_its_neighbours_out)
{
	struct child *neighbour = actor_start("pin %d", sandbox.last_cpu);
	struct run *run =
		run_start("count -e " CALLS " -- actor pin %d busy calls 77", sandbox.last_cpu);

	actor_do(neighbour, "repeat 20 { calls 100 sleep 1 }");
	expect_equal(printed_total(run_finish(run, 0), CALLS), 77);
}

Test(count_process, pid_covers_old_threads_new_threads_and_later_children)
{
	struct child *actor = actor_start("thread { await calls 1 } fork { await calls 50000 }");
	struct run *run = run_start("count -p %d -e " CALLS, actor->pid);

	actor_do(actor, "release 2 calls 20 thread { calls 300 } "
			"fork { fork { calls 4000 } reap } reap");
	expect_calls(run_stop(run), 4321, "target=%d", actor->pid);
}

Test(count_process, run_ends_when_the_last_process_has)
{
	struct child *first = actor_start("name first");
	struct child *second = actor_start("name second");
	struct run *run = run_start("count -p %d,%d -I 20 -e " CALLS, first->pid, second->pid);
	json_object *report;

	actor_do(first, "calls 11");
	child_finish(first, 0);
	run_fence(run);
	actor_do(second, "calls 22");
	child_finish(second, 0);
	report = run_finish(run, 0);
	expect_calls(report, 11, "target=%d", first->pid);
	expect_calls(report, 22, "target=%d", second->pid);
}

Test(count_process, tid_is_that_thread_alone)
{
	struct child *actor = actor_start("thread { await calls 1000 }");
	pid_t tid = actor_ask(actor, "thread { tid await calls 64 thread { calls 2000 } "
				     "fork { calls 4000 } reap }");
	struct run *run = run_start("count -t %d -e " CALLS, tid);

	actor_do(actor, "calls 8000 release 2 reap");
	expect_calls(run_finish(run, 0), 64, "target=%d", tid);
}

Test(count_process, short_lived_processes_each_have_a_named_row)
{
	json_object *report =
		run_report("count --by process -e " CALLS
			   " -- actor repeat 100 { fork { name mayfly calls 3 } reap }");

	expect_equal(printed_count(report, "comm=mayfly"), 100);
	expect_equal(printed_sum(report, CALLS, "comm=mayfly"), 300);
	expect_calls(report, 0, "comm=actor");
}

Test(count_process, faults_switches_and_migrations_equal_the_kernels)
{
	struct child *actor = actor_start("pin %d", sandbox.first_cpu);
	int64_t steal = figures_steal(sandbox.first_cpu);
	struct task_figures figures;
	json_object *report;
	struct run *run;

	actor_settle(actor);
	figures = figures_of_task(actor->pid);
	run = run_start("count -p %d", actor->pid);
	actor_do(actor, "faults 3000 repeat 10 { pin %d pin %d } burn 300", sandbox.last_cpu,
		 sandbox.first_cpu);
	actor_settle(actor);
	figures = figures_of_task_since(actor->pid, figures);
	report = run_stop(run);
	expect_between(figures.faults, 3000, 3030);
	expect_equal(printed_total(report, "page-faults"), figures.faults);
	expect_equal(printed_total(report, "context-switches"), figures.switches);
	expect_equal(printed_total(report, "cpu-migrations"),
		     sandbox.first_cpu == sandbox.last_cpu ? 0 : 20);
	expect_cpu_time(printed_total(report, "task-clock"), figures.cpu_ns,
			figures_stolen_ns(sandbox.first_cpu, steal));
}

Test(count_process, pids_are_the_callers_inside_and_outside_a_namespace)
{
	struct child *actor = actor_start("isolate join %s", sandbox_cgroup("box"));
	pid_t outer =
		(pid_t)strtol(sandbox_read("%s/box/cgroup.procs", sandbox.directory), NULL, 10);
	struct run *outside = run_start("count -p %d --by process -e " CALLS, outer);
	struct run *inside = run_adopt(child_start(
		"actor enter %d tid exec ktally count -p 1 --by process --format json -e " CALLS,
		outer));
	const char *inner_ktally = child_line(inside->child, &inside->child->out);
	pid_t inner_child = actor_ask(actor, "calls 500 fork { name offspring tid calls 30 } reap");
	json_object *report = run_stop(outside);

	expect_calls(report, 500, "pid=%d", outer);
	expect_calls(report, 30, "comm=offspring");
	expect_equal(printed_count(report, "pid=%d", inner_child), 0);

	child_output("actor enter %d exec sh -c 'kill -INT %s'", outer, inner_ktally);
	report = run_finish(inside, 0);
	expect_calls(report, 500, "pid=1");
	expect_calls(report, 30, "pid=%d comm=offspring", inner_child);
}

Test(count_process, command_is_measured_inside_a_pid_namespace)
{
	struct run *run = run_adopt(child_start("actor isolate exec ktally count --format json "
						"--by thread -e " CALLS " -- actor tid calls 90"));
	const char *pid = child_line(run->child, &run->child->err);

	expect_calls(run_finish(run, 0), 90, "pid=%s tid=%s comm=actor", pid, pid);
}
