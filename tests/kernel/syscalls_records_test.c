// SPDX-License-Identifier: BSD-2-Clause
/* Single calls, as --calls streams them. */
#include <errno.h>
#include <sys/syscall.h>

#include "both_hooks.h"

SANDBOXED_SUITE(syscalls_records);

static const char *text_value(json_object *record, const char *name)
{
	return json_object_get_string(
		       json_object_object_get(printed_member(record, "values"), name))
		       ?: "null";
}

TEST_BOTH_HOOKS(syscalls_records, record_has_the_caller_the_arguments_and_the_result)
{
	struct child *actor =
		actor_start("join %s pin %d", sandbox_cgroup("web"), sandbox.last_cpu);
	struct run *run = run_start("syscalls --calls --only close,getppid -p %d", actor->pid);
	pid_t tid = actor_ask(actor,
			      "thread { name worker tid syscall %d,900,901,902,903,904,-1 } reap "
			      "calls 1",
			      SYS_close);
	json_object *record;

	run_stop(run);
	cr_assert_eq(run->record_count, 2);
	record = run->records[0];
	expect_equal(printed_integer(record, "schema"), 1);
	expect_equal(printed_integer(printed_member(record, "key"), "pid"), actor->pid);
	expect_equal(printed_integer(printed_member(record, "key"), "tid"), tid);
	expect_equal(printed_integer(printed_member(record, "key"), "cpu"), sandbox.last_cpu);
	cr_expect_str_eq(printed_key(record, "comm"), "worker");
	cr_expect_str_eq(printed_key(record, "cgroup"), sandbox_text("%s/web", sandbox.cgroup));
	cr_expect_str_eq(printed_key(record, "syscall"), "close");
	for (int i = 0; i < 5; i++)
		expect_equal(printed_value(record, sandbox_text("arg%d", i)), 900 + i);
	cr_expect_str_eq(text_value(record, "arg5"), "18446744073709551615");
	expect_equal(printed_value(record, "result"), -EBADF);
	cr_expect_str_eq(text_value(record, "errno"), "EBADF");
	expect_equal(printed_value(run->records[1], "result"), getpid());
	cr_expect_str_eq(text_value(run->records[1], "errno"), "null");
}

Test(syscalls_records, slower_keeps_the_slow_records_with_their_start_and_cause)
{
	struct child *actor = actor_start("name sleeper");
	struct run *run = run_start("syscalls --calls --slower 150ms --off-cpu -e cs "
				    "--only getppid,clock_nanosleep -p %d",
				    actor->pid);
	int64_t before, after, duration;
	json_object *report, *record;

	actor_do(actor, "calls 500 sleep 1");
	before = clock_ns(CLOCK_REALTIME);
	actor_do(actor, "sleep 200");
	after = clock_ns(CLOCK_REALTIME);
	report = run_stop(run);
	expect_syscalls(report, 500, 0, "syscall=getppid");
	expect_syscalls(report, 2, 0, "syscall=clock_nanosleep");
	expect_no_loss(report);

	cr_assert_eq(run->record_count, 1);
	record = run->records[0];
	duration = printed_value(record, "duration_ns");
	expect_between(duration, 200 * MILLISECOND_NS, after - before);
	/* The kernel's clock is turned into the time of day, which may be slewed meanwhile. */
	expect_between(printed_integer(record, "time_ns"),
		       before - MILLISECOND_NS - sandbox.pause_ns,
		       after - duration + MILLISECOND_NS + sandbox.pause_ns);
	expect_between(printed_value(record, "blocked_ns"), 180 * MILLISECOND_NS, duration);
	expect_equal(printed_value(record, "running_ns") + printed_value(record, "cpu_wait_ns") +
			     printed_value(record, "blocked_ns"),
		     duration);
	cr_expect_geq(printed_value(record, "cs"), 1);
}

Test(syscalls_records, call_that_is_open_at_the_end_has_one_record_and_no_result)
{
	struct child *actor = actor_start("name sleeper");
	struct run *run = run_start("syscalls --calls --only ppoll -I 20 -p %d", actor->pid);
	json_object *report, *record;

	actor_send(actor, "syscall %d,0,0,0,0,8", SYS_ppoll);
	actor_await_call(actor->pid, SYS_ppoll);
	run_fence(run);
	report = run_stop(run);
	cr_assert_eq(run->record_count, 1);
	record = run->records[0];
	cr_expect_str_eq(printed_key(record, "tid"), sandbox_text("%d", actor->pid));
	cr_expect_str_eq(printed_key(record, "comm"), "sleeper");
	cr_expect_str_eq(text_value(record, "result"), "null");
	expect_equal(printed_value(record, "unfinished"), 1);
	expect_equal(printed_value(record, "arg4"), 8);
	expect_equal(printed_value(record, "duration_ns"), printed_total(report, "unfinished_ns"));
}

TEST_BOTH_HOOKS(syscalls_records, stack_holds_the_callers_address)
{
	struct child *actor = actor_start("name caller");
	struct run *run = run_start("syscalls --calls --stacks --only getppid -p %d", actor->pid);
	const char *address;
	json_object *stack;
	int found = 0;

	actor_send(actor, "framed");
	address = child_line(actor, &actor->out);
	actor_await(actor);
	run_stop(run);
	cr_assert_eq(run->record_count, 1);
	stack = printed_member(run->records[0], "stack");
	cr_assert_geq(json_object_array_length(stack), 2);
	/* The caller of libc's frameless syscall() comes between, where the kernel lets it be
	 * found. */
	for (size_t i = 1; i <= 2 && i < json_object_array_length(stack); i++)
		found += !strcmp(json_object_get_string(printed_member(
					 json_object_array_get_idx(stack, i), "address")),
				 address);
	cr_expect_eq(found, 1, "%s", json_object_to_json_string(stack));
}

static size_t records_of(const struct run *run, const char *container)
{
	size_t count = 0;

	for (size_t i = 0; i < run->record_count; i++)
		count += strcmp(printed_key(run->records[i], "container"), container) == 0;
	return count;
}

Test(syscalls_records, containers_are_named_whether_they_start_earlier_or_later)
{
	struct child *early = actor_start_container("ktally-early", "shop/a", "serve");
	const char *script = sandbox_text("repeat 30 { syscall %d }", SYS_getsid);
	struct run *by_cgroup, *by_name;

	actor_await(early);
	by_cgroup = run_start("syscalls --calls --only getsid --by container --cgroup $CG/shop");
	by_name = run_start("syscalls --calls --only getsid --container ktally-late");
	actor_do(early, "repeat 4 { syscall %d }", SYS_getsid);
	child_finish(actor_start_container("ktally-late", "shop/b", script), 0);

	expect_syscalls(run_stop(by_cgroup), 4, 0, "container=ktally-early");
	expect_syscalls(by_cgroup->final, 30, 0, "container=ktally-late");
	expect_equal(records_of(by_cgroup, "ktally-early"), 4);
	expect_equal(records_of(by_cgroup, "ktally-late"), 30);
	expect_syscalls(run_stop(by_name), 30, 0, "syscall=getsid");
	expect_equal(records_of(by_name, "ktally-late"), 30);
	expect_equal(by_name->record_count, 30);
}

Test(syscalls_records, stopped_reader_drops_and_counts_while_the_target_runs_on)
{
	struct child *actor = actor_start("name flood");
	struct run *run =
		run_start("syscalls --calls --stacks --only getppid -o out -p %d", actor->pid);
	json_object *report;
	struct child *last;

	kill(run->child->pid, SIGSTOP);
	actor_do(actor, "calls 300000");
	kill(run->child->pid, SIGCONT);
	kill(run->child->pid, SIGINT);
	child_finish(run->child, 0);
	last = child_start("tail -n 1 out");
	report = printed_parse(child_line(last, &last->out));
	expect_syscalls(report, 300000, 0, "syscall=getppid");
	expect_between(printed_lost(report, "records"), 1, 299999);
	expect_equal(strtoll(child_output("grep -c duration_ns out"), NULL, 10) +
			     printed_lost(report, "records"),
		     300000);
}

static int64_t calls_of_others(json_object *report, const char *column, const char *pid)
{
	return printed_total(report, column) - printed_sum(report, column, "pid=%s", pid);
}

Test(syscalls_records, ktally_leaves_its_own_calls_out_of_the_records)
{
	struct run *run =
		run_start("syscalls --calls --cgroup $CG/" CHILD_CGROUP " --by process -I 20");
	const char *own = sandbox_text("%d", run->child->pid);
	size_t own_records = 0;

	child_output("actor calls 3");
	run_fence(run);
	run_stop(run);
	for (size_t i = 0; i < run->record_count; i++)
		own_records += strcmp(printed_key(run->records[i], "pid"), own) == 0;
	cr_expect_gt(run->record_count, 3);
	expect_equal(own_records, 0);
	expect_equal(calls_of_others(run->final, "calls", own) +
			     calls_of_others(run->final, "unfinished", own),
		     run->record_count);
}
