// SPDX-License-Identifier: BSD-2-Clause
/* Which system calls are counted, for whom, and in which row. */
#include <stdio.h>
#include <sys/syscall.h>

#include "both_hooks.h"

SANDBOXED_SUITE(syscalls_count);

/* Whether joining a thread takes a futex call is a race, so that one is left out. */
static void expect_same_as_strace(const char *command)
{
	struct child *table;
	json_object *report;
	int64_t total = 0;

	need_program("strace");
	child_output("strace -f -c -U name,calls,errors -o table %s", command);
	report = run_report("syscalls -- %s", command);
	table = child_start("grep -v -e ^syscall -e ^- -e ^total -e ^futex table");
	for (const char *line; (line = child_line(table, &table->out));) {
		int length = (int)strcspn(line, " ");
		char *rest;
		int64_t calls = strtoll(line + length, &rest, 10), errors = strtoll(rest, NULL, 10);
		json_object *row = printed_row(report, "syscall=%.*s", length, line);

		cr_expect(printed_value(row, "calls") == calls &&
				  printed_value(row, "errors") == errors,
			  "strace has \"%s\", ktally %s", line, json_object_to_json_string(row));
		total += calls;
	}
	cr_expect_gt(total, 10);
	expect_equal(printed_total(report, "calls") - printed_sum(report, "calls", "syscall=futex"),
		     total);
	expect_no_loss(report);
}

Test(syscalls_count, strace_agrees_on_a_dynamic_program)
{
	expect_same_as_strace("dd if=/dev/zero of=/dev/null bs=1 count=500 status=none");
}

/* A traced task is woken even by signals that it ignores, so SIGCHLD is masked. */
Test(syscalls_count, strace_agrees_on_threads_forks_execs_and_signals)
{
	expect_same_as_strace(sandbox_text(
		"actor mask %d catch %d repeat 3 { thread { calls 100 syscall %d,999 } } reap "
		"repeat 4 { fork { calls 7 raise %d fork { exec actor calls 9 } reap } } vfork "
		"reap "
		"repeat 20 { raise %d } exec actor zeros 3 sleep 1",
		SIGCHLD, SIGUSR1, SYS_close, SIGUSR1, SIGUSR1));
}

static int64_t in_intervals(const struct run *run, int64_t low_ns, int64_t high_ns)
{
	int64_t calls = 0;

	for (size_t i = 0; i < run->interval_count; i++)
		if (printed_count(run->intervals[i], "syscall=getppid"))
			calls += printed_histogram(
				printed_row(run->intervals[i], "syscall=getppid"), low_ns, high_ns);
	return calls;
}

Test(syscalls_count, intervals_of_four_threads_add_up_exactly)
{
	/* An emulated CPU spans more intervals with fewer calls. */
	int64_t burst = sandbox.guest ? 1000 : 25000;
	struct run *run = run_start("syscalls -I 100 --hist -- actor repeat 4 { thread { repeat 10 "
				    "{ calls %" PRId64 " sleep 25 } } } reap",
				    burst);
	json_object *report = run_finish(run, 0);
	json_object *row = printed_row(report, "syscall=getppid");
	const char *const columns[] = {"calls", "errors", "total_ns"};

	cr_expect_geq(run->interval_count, 3);
	expect_syscalls(report, 40 * burst, 0, "syscall=getppid");
	expect_equal(printed_histogram(row, 0, INT64_MAX), 40 * burst);
	for (size_t column = 0; column < ARRAY_SIZE(columns); column++) {
		int64_t sum = 0;

		for (size_t i = 0; i < run->interval_count; i++)
			sum += printed_sum(run->intervals[i], columns[column], "*");
		expect_equal(sum, printed_total(report, columns[column]));
	}
	for (int64_t ns = 1; ns < SECOND_NS; ns += ns / 32 + 1)
		cr_assert_eq(in_intervals(run, ns, ns), printed_histogram(row, ns, ns),
			     "the bucket of %" PRId64 " ns", ns);
	expect_no_loss(report);
}

Test(syscalls_count, later_grandchild_is_counted_and_a_sibling_is_not)
{
	struct run *run = run_start("syscalls --cgroup $CG/%s --by cgroup", sandbox_cgroup("shop"));
	json_object *report;

	child_output("actor join %s calls 10000 join %s calls 5000",
		     sandbox_cgroup("shop/web/worker"), sandbox_cgroup("shop2"));
	report = run_stop(run);
	expect_syscalls(report, 10000, 0, "syscall=getppid cgroup=$CG/shop/web/worker");
	expect_equal(printed_count(report, "syscall=getppid"), 1);
}

Test(syscalls_count, thread_is_selected_alone_and_a_process_with_its_children)
{
	struct child *actor = actor_start("name boss");
	struct run *thread = run_start("syscalls -t %d", actor->pid);
	struct run *process = run_start("syscalls -p %d --by thread", actor->pid);
	pid_t worker = actor_ask(actor, "calls 1 thread { name worker tid calls 20 } reap");
	pid_t fork = actor_ask(actor, "fork { tid calls 300 } reap");
	json_object *report = run_stop(process);

	expect_syscalls(report, 1, 0, "syscall=getppid tid=%d", actor->pid);
	expect_syscalls(report, 20, 0, "syscall=getppid tid=%d comm=worker", worker);
	expect_syscalls(report, 300, 0, "syscall=getppid pid=%d", fork);
	expect_syscalls(run_stop(thread), 1, 0, "syscall=getppid");
}

Test(syscalls_count, overlapping_targets_count_once_in_the_total)
{
	json_object *report = run_report(
		"syscalls --only getppid --cgroup $CG/shop --cgroup $CG/%s --by target -- "
		"actor join shop calls 1 join shop/web calls 20",
		sandbox_cgroup("shop/web"));

	expect_syscalls(report, 21, 0, "syscall=getppid target=$CG/shop");
	expect_syscalls(report, 20, 0, "syscall=getppid target=$CG/shop/web");
	expect_equal(printed_total(report, "calls"), 21);
}

TEST_BOTH_HOOKS(syscalls_count, errors_are_split_by_errno)
{
	json_object *report = run_report(
		"syscalls -- actor repeat 5 { syscall %d,999,0,0 } repeat 3 { syscall %d,0,0,0 } "
		"syscall %d,0,%d",
		SYS_lseek, SYS_lseek, SYS_dup3, 900);
	json_object *row = printed_row(report, "syscall=lseek");

	expect_syscalls(report, 8, 8, "syscall=lseek");
	expect_equal(printed_errno(row, "EBADF"), 5);
	expect_equal(printed_errno(row, "ESPIPE"), 3);
	expect_equal(json_object_object_length(printed_member(row, "errnos")), 2);
	expect_syscalls(report, 1, 0, "syscall=dup3");
	expect_equal(json_object_object_length(
			     printed_member(printed_row(report, "syscall=dup3"), "errnos")),
		     0);
}

static json_object *count_only(const char *list)
{
	return run_report("syscalls --only %s -- actor calls 7 zeros 1 syscall %d,-1 syscall 999",
			  list, SYS_listen);
}

Test(syscalls_count, only_takes_names_and_numbers)
{
	json_object *report = count_only("getppid,pread64,999");

	expect_syscalls(report, 7, 0, "syscall=getppid");
	expect_syscalls(report, 1, 0, "syscall=pread64");
	expect_syscalls(report, 1, 1, "syscall=999");
	expect_equal(printed_count(report, "*"), 3);
}

Test(syscalls_count, only_takes_classes)
{
	json_object *report = count_only("%net");

	expect_syscalls(report, 1, 1, "syscall=listen");
	expect_equal(printed_count(report, "*"), 1);
	report = count_only("%file,getppid");
	expect_syscalls(report, 1, 0, "syscall=openat");
	expect_syscalls(report, 1, 0, "syscall=execve");
	expect_syscalls(report, 7, 0, "syscall=getppid");
	expect_equal(printed_count(report, "syscall=listen"), 0);
}

Test(syscalls_count, only_suggests_the_name_for_a_slip)
{
	run_expect_refusal(2, "openat", "ktally syscalls --only read,opneat -- actor say 1 ran");
	run_expect_refusal(2, "%file", "ktally syscalls --only %%fiel -- actor say 1 ran");
}

Test(syscalls_count, call_belongs_to_the_cpu_on_which_it_ended)
{
	const char *script = sandbox_text("actor pin %d calls 100 pin %d calls 7",
					  sandbox.first_cpu, sandbox.last_cpu);
	json_object *report;

	need_two_cpus();
	report = run_report("syscalls --by cpu -- %s", script);
	expect_syscalls(report, 100, 0, "syscall=getppid cpu=%d", sandbox.first_cpu);
	expect_syscalls(report, 7, 0, "syscall=getppid cpu=%d", sandbox.last_cpu);
	expect_syscalls(report, 1, 0, "syscall=sched_setaffinity cpu=%d", sandbox.last_cpu);
	report = run_report("syscalls -C %d -- %s", sandbox.last_cpu, script);
	expect_syscalls(report, 7, 0, "syscall=getppid");
	expect_syscalls(report, 1, 0, "syscall=sched_setaffinity");
}

static void expect_overflow_to_add_up(json_object *report, int64_t truth)
{
	json_object *other = printed_row(report, "special=other");

	cr_expect_gt(printed_value(other, "calls"), 0);
	expect_equal(printed_sum(report, "calls", "*"), truth);
	expect_equal(printed_total(report, "calls"), truth);
	expect_equal(printed_lost(report, "max-rows"), printed_value(other, "calls"));
	expect_equal(printed_histogram(other, 0, INT64_MAX), printed_value(other, "calls"));
}

Test(syscalls_count, overflow_of_processes_goes_to_the_other_row)
{
	json_object *report =
		run_report("syscalls --max-rows 8 --by process --only getppid --hist -- "
			   "actor repeat 40 { fork { await calls 100 } } release 40 reap");

	expect_between(printed_count(report, "special=null"), 1, 8);
	expect_overflow_to_add_up(report, 4000);
}

TEST_BOTH_HOOKS(syscalls_count, overflow_of_the_kernels_table_keeps_calls_and_errors)
{
	const char *script = "actor repeat 2 { unassigned 2000 }";
	json_object *roomy = run_report("syscalls -- %s", script);
	json_object *report = run_report("syscalls --max-rows 8 --hist -- %s", script);

	expect_no_loss(roomy);
	expect_overflow_to_add_up(report, printed_total(roomy, "calls"));
	expect_equal(printed_total(report, "errors"), printed_total(roomy, "errors"));
}

/* Far more keys than a CPU has cells, so that each is evicted on every round. */
TEST_BOTH_HOOKS(syscalls_count, evicted_cells_lose_nothing)
{
	json_object *report = run_report(
		"syscalls --hist --off-cpu -- actor thread { pin %d repeat 3 { unassigned 1200 } } "
		"pin %d repeat 3 { unassigned 1200 } reap",
		sandbox.first_cpu, sandbox.last_cpu);
	json_object *row;
	int right = 0;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		right += strtol(printed_key(row, "syscall"), NULL, 10) >= 1000 &&
			 printed_value(row, "calls") == 6 && printed_errno(row, "ENOSYS") == 6 &&
			 printed_histogram(row, printed_value(row, "min_ns"),
					   printed_value(row, "max_ns")) == 6 &&
			 printed_value(row, "total_ns") >= 6 * printed_value(row, "min_ns") &&
			 printed_value(row, "total_ns") <= 6 * printed_value(row, "max_ns");
	expect_equal(right, 1200);
	expect_no_loss(report);
}

Test(syscalls_count, pids_are_the_callers_inside_and_outside_a_namespace)
{
	struct child *actor = actor_start("isolate join %s", sandbox_cgroup("box"));
	pid_t outer =
		(pid_t)strtol(sandbox_read("%s/box/cgroup.procs", sandbox.directory), NULL, 10);
	const char *options = "--by process --calls --only getppid";
	struct run *outside = run_start("syscalls -p %d %s", outer, options);
	struct run *inside = run_adopt(child_start(
		"actor enter %d tid exec ktally syscalls -p 1 --format json %s", outer, options));
	const char *inner_ktally = child_line(inside->child, &inside->child->out);

	actor_do(actor, "calls 5");
	expect_syscalls(run_stop(outside), 5, 0, "pid=%d", outer);
	child_output("actor enter %d exec sh -c 'kill -INT %s'", outer, inner_ktally);
	expect_syscalls(run_finish(inside, 0), 5, 0, "pid=1");
	cr_assert(outside->record_count == 5 && inside->record_count == 5);
	cr_expect_str_eq(printed_key(outside->records[0], "tid"), sandbox_text("%d", outer));
	cr_expect_str_eq(printed_key(inside->records[0], "tid"), "1");
	cr_expect_str_eq(printed_key(inside->records[0], "pid"), "1");
}

Test(syscalls_count, pid_namespace_that_hides_open_calls_is_reported)
{
	json_object *report = run_once("actor isolate exec ktally syscalls -d 10ms --cgroup $CG/%s",
				       sandbox_cgroup("web"));

	cr_expect_gt(printed_lost(report, "open-calls"), 0);
}

Test(syscalls_count, fallbacks_give_the_same_answers)
{
	struct run *run = run_start(
		"syscalls --fallback %s --off-cpu -e page-faults --calls --stacks --by thread "
		"--only getppid,pread64,close -- actor calls 30 zeros 50 syscall %d,999",
		sandbox_fallbacks("probe-read,prealloc,counter-read,no-registers"), SYS_close);
	json_object *report = run_finish(run, 0);

	expect_syscalls(report, 30, 0, "syscall=getppid comm=actor");
	expect_syscalls(report, 2, 1, "syscall=close");
	expect_equal(printed_sum(report, "page-faults", "syscall=pread64"), 50);
	cr_assert_eq(run->record_count, 33);
	expect_equal(printed_value(run->records[32], "arg0"), 999);
	run_expect_refusal(125, "BPF", "ktally syscalls --fallback no-bpf -- actor say 1 ran");
}

Test(syscalls_count, only_with_an_exclamation_mark_takes_all_others)
{
	json_object *report = count_only("!getppid,%net");

	expect_equal(printed_count(report, "syscall=getppid"), 0);
	expect_equal(printed_count(report, "syscall=listen"), 0);
	expect_syscalls(report, 1, 1, "syscall=999");
}

Test(syscalls_count, text_points_out_a_call_that_hangs)
{
	struct child *actor = actor_start("calls 1");

	actor_settle(actor);
	cr_expect(strstr(child_output("ktally syscalls -p %d -d 20ms", actor->pid),
			 "longest unfinished: read "));
}
