// SPDX-License-Identifier: BSD-2-Clause
/* Calls with odd numbers, calls that return twice or never, and calls that are never entered. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "both_hooks.h"

#ifdef __x86_64__
#define NATIVE "x86_64"
#define COMPAT "i386"
#else
#define NATIVE "arm64"
#define COMPAT "arm"
#endif

SANDBOXED_SUITE(syscalls_corners);

static int64_t unfinished(json_object *report, const char *name)
{
	return printed_sum(report, "unfinished", "syscall=%s", name);
}

Test(syscalls_corners, unassigned_numbers_are_their_own_names)
{
	json_object *report = run_report(
		"syscalls -- actor repeat 3 { syscall 999 } syscall -5 syscall 100000 calls 1");

	expect_syscalls(report, 3, 3, "syscall=999 abi=" NATIVE);
	expect_equal(printed_errno(printed_row(report, "syscall=999"), "ENOSYS"), 3);
	expect_syscalls(report, 1, 1, "syscall=-5");
	expect_syscalls(report, 1, 1, "syscall=100000");
	expect_syscalls(report, 1, 0, "syscall=getppid abi=" NATIVE);
}

/* It calls getppid, close(200) and exit(0), which are 64, 6 and 1 in both 32-bit tables. */
static void write_32_bit_program(const char *path)
{
	enum {
		BASE = 0x100000
	};
	struct image {
		Elf32_Ehdr file;
		Elf32_Phdr segment;
		uint32_t code[8];
	} image = {
		.file = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
			 .e_type = ET_EXEC,
			 .e_version = EV_CURRENT,
			 .e_entry = BASE + offsetof(struct image, code),
			 .e_phoff = sizeof(Elf32_Ehdr),
			 .e_phentsize = sizeof(Elf32_Phdr),
			 .e_phnum = 1},
		.segment = {.p_type = PT_LOAD,
			    .p_vaddr = BASE,
			    .p_filesz = sizeof(image),
			    .p_memsz = sizeof(image),
			    .p_flags = PF_R | PF_X},
	};
#ifdef __x86_64__
	static const char code[] = "\xb8\x40\0\0\0\xcd\x80"
				   "\xb8\x06\0\0\0\xbb\xc8\0\0\0\xcd\x80"
				   "\xb8\x01\0\0\0\x31\xdb\xcd\x80";

	image.file.e_machine = EM_386;
#else
	static const uint32_t code[] = {0xe3a07040, 0xef000000, 0xe3a07006, 0xe3a000c8,
					0xef000000, 0xe3a07001, 0xe3a00000, 0xef000000};

	image.file.e_machine = EM_ARM;
	image.file.e_flags = EF_ARM_EABI_VER5;
#endif
	int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);

	memcpy(image.code, code, sizeof(code));
	cr_assert(write(file, &image, sizeof(image)) == sizeof(image));
	close(file);
}

static void need_32_bit_calls(void)
{
	write_32_bit_program("small");
	if (child_wait(child_start("./small")) != 0)
		cr_skip_test("this machine runs no 32-bit programs");
}

TEST_BOTH_HOOKS(syscalls_corners, program_of_32_bits_has_its_own_table)
{
	json_object *report;
	struct run *run;

	need_32_bit_calls();
	run = run_start("syscalls --calls -- ./small");
	report = run_finish(run, 0);
	expect_syscalls(report, 1, 0, "syscall=execve abi=" NATIVE);
	expect_syscalls(report, 1, 0, "syscall=getppid abi=" COMPAT);
	expect_syscalls(report, 1, 1, "syscall=close abi=" COMPAT);
	expect_equal(unfinished(report, "exit"), 1);
	cr_assert_eq(run->record_count, 4);
	expect_equal(printed_value(run->records[2], "arg0"), 200);
	expect_equal(printed_value(run->records[2], "result"), -EBADF);
}

#ifdef __x86_64__
TEST_BOTH_HOOKS(syscalls_corners, int80_and_x32_from_64_bit_code_have_their_own_tables)
{
	json_object *report;
	struct run *run;

	need_32_bit_calls();
	/* The kernel ignores the upper halves of the registers. */
	run = run_start("syscalls --calls --only close,getppid,semget -- actor "
			"int80 6,0x700000064,0x700000065,102,103,104,0x700000069 int80 64 calls 2 "
			"repeat 3 { syscall %d }",
			__X32_SYSCALL_BIT | SYS_getppid);
	report = run_finish(run, 0);
	expect_syscalls(report, 1, 1, "syscall=close abi=i386");
	expect_syscalls(report, 1, 0, "syscall=getppid abi=i386");
	expect_syscalls(report, 2, 0, "syscall=getppid abi=x86_64");
	expect_equal(printed_sum(report, "calls", "syscall=getppid abi=x32"), 3);
	cr_assert_eq(run->record_count, 7);
	cr_expect_str_eq(printed_key(run->records[0], "abi"), "i386");
	expect_equal(printed_value(run->records[0], "result"), -EBADF);
	for (int i = 0; i < 6; i++)
		expect_equal(printed_value(run->records[0], sandbox_text("arg%d", i)), 100 + i);
}
#endif

static void interrupt(const struct child *actor, long call)
{
	actor_await_call(actor->pid, call);
	kill(actor->pid, SIGUSR1);
	for (int turns = 0;
	     figures_after(sandbox_read("/proc/%d/status", actor->pid), "ShdPnd:") != 0;)
		sandbox_retry(&turns, "a signal to be taken");
}

Test(syscalls_corners, signals_restart_calls_and_return_without_errors)
{
	struct child *actor = actor_start("catch %d", SIGUSR1);
	struct run *run = run_start("syscalls -p %d", actor->pid);
	json_object *report;

	actor_do(actor, "repeat 10 { raise %d }", SIGUSR1);
	interrupt(actor, SYS_read);
	/* This handler's return has the sleep's EINTR for its result. */
	actor_send(actor, "sleep 600000");
	interrupt(actor, SYS_clock_nanosleep);
	actor_await(actor);
	report = run_stop(run);
	expect_syscalls(report, 12, 0, "syscall=rt_sigreturn");
	expect_equal(printed_count(report, "syscall=-1"), 0);
	expect_equal(printed_errno(printed_row(report, "syscall=read"), "ERESTARTSYS"), 1);
	expect_equal(printed_errno(printed_row(report, "syscall=clock_nanosleep"),
				   "ERESTART_RESTARTBLOCK"),
		     1);
}

static int64_t clones(json_object *report)
{
	return printed_sum(report, "calls", "syscall=clone") +
	       printed_sum(report, "calls", "syscall=clone3") +
	       printed_sum(report, "calls", "syscall=vfork");
}

TEST_BOTH_HOOKS(syscalls_corners, forks_return_once_and_exits_never)
{
	json_object *report = run_report(
		"syscalls -- actor repeat 3 { fork { } } repeat 2 { vfork } thread { } reap");
	json_object *exits = printed_row(report, "syscall=exit_group");
	const char *const undefined[] = {"mean_ns", "min_ns", "p50_ns", "p999_ns", "max_ns"};

	expect_equal(clones(report), 6);
	expect_syscalls(report, 1, 0, "syscall=execve");
	expect_syscalls(report, 0, 0, "syscall=exit_group");
	expect_equal(unfinished(report, "exit_group"), 6);
	expect_equal(unfinished(report, "exit"), 1);
	expect_equal(printed_total(report, "unfinished"), 7);
	expect_equal(printed_value(exits, "total_ns"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(undefined); i++)
		cr_expect(printed_is_null(exits, undefined[i]), "%s", undefined[i]);
}

Test(syscalls_corners, exec_from_a_second_thread_is_one_call_and_cuts_the_leaders_short)
{
	struct child *actor = actor_start("name leader");
	struct run *run = run_start("syscalls -p %d", actor->pid);
	json_object *report;

	actor_send(actor, "thread { sleep 300 exec actor calls 40 } syscall %d", SYS_ppoll);
	child_finish(actor, 0);
	report = run_finish(run, 0);
	expect_equal(printed_sum(report, "calls", "syscall=execve") -
			     printed_sum(report, "errors", "syscall=execve"),
		     1);
	expect_equal(unfinished(report, "execve"), 0);
	expect_syscalls(report, 40, 0, "syscall=getppid");
	expect_syscalls(report, 0, 0, "syscall=ppoll");
	expect_equal(unfinished(report, "ppoll"), 1);
}

Test(syscalls_corners, call_of_a_killed_task_is_unfinished)
{
	struct child *actor = actor_start("name victim");
	struct run *run = run_start("syscalls -p %d", actor->pid);
	json_object *report;

	actor_send(actor, "sleep 600000");
	actor_await_call(actor->pid, SYS_clock_nanosleep);
	kill(actor->pid, SIGKILL);
	child_finish(actor, -SIGKILL);
	report = run_finish(run, 0);
	expect_syscalls(report, 0, 0, "syscall=clock_nanosleep");
	expect_equal(unfinished(report, "clock_nanosleep"), 1);
}

TEST_BOTH_HOOKS(syscalls_corners, calls_that_a_filter_refuses_are_counted_without_a_time)
{
	json_object *report = run_report(
		"syscalls -- actor catch %d filter %d %u filter %d %u filter %d %u calls 5 "
		"fork { calls 2 } thread { calls 1 } reap repeat 3 { syscall %d } syscall %d",
		SIGSYS, SYS_getppid, SECCOMP_RET_ERRNO | EACCES, SYS_getsid, SECCOMP_RET_TRAP,
		SYS_getpgid, SECCOMP_RET_ERRNO, SYS_getsid, SYS_getpgid);
	json_object *refused = printed_row(report, "syscall=getppid");

	expect_syscalls(report, 8, 8, "syscall=getppid");
	expect_equal(printed_errno(refused, "EACCES"), 8);
	cr_expect(printed_is_null(refused, "total_ns") && printed_is_null(refused, "max_ns"));
	expect_syscalls(report, 3, 3, "syscall=getsid");
	expect_equal(printed_errno(printed_row(report, "syscall=getsid"), "SIGSYS"), 3);
	expect_syscalls(report, 3, 0, "syscall=rt_sigreturn");
	expect_syscalls(report, 1, 0, "syscall=getpgid");
	expect_equal(clones(report), 2);
}

Test(syscalls_corners, refused_calls_do_not_dilute_the_times_of_their_row)
{
	json_object *report =
		run_report("syscalls --off-cpu --hist --only clock_nanosleep -- actor sleep 20 "
			   "filter %d %u repeat 9 { sleep 20 }",
			   SYS_clock_nanosleep, SECCOMP_RET_ERRNO | EPERM);
	json_object *row = printed_row(report, "syscall=clock_nanosleep");

	expect_syscalls(report, 10, 9, "syscall=clock_nanosleep");
	cr_expect_geq(printed_value(row, "total_ns"), 20 * MILLISECOND_NS);
	expect_equal(printed_value(row, "mean_ns"), printed_value(row, "total_ns"));
	expect_equal(printed_value(row, "min_ns"), printed_value(row, "total_ns"));
	expect_equal(printed_value(row, "p50_ns"), printed_value(row, "total_ns"));
	expect_equal(printed_histogram(row, 0, INT64_MAX), 1);
}

/* `before` and `after` are readings of the clock around the start of a call, and its end. */
static void expect_open_for(json_object *report, const char *name, const int64_t before[2],
			    const int64_t after[2])
{
	json_object *row = printed_row(report, "syscall=%s", name);

	expect_equal(printed_value(row, "calls"), 0);
	expect_equal(printed_value(row, "total_ns"), 0);
	expect_equal(printed_value(row, "unfinished"), 1);
	expect_between(printed_value(row, "unfinished_ns"), after[0] - before[1],
		       after[1] - before[0]);
}

TEST_BOTH_HOOKS(syscalls_corners, calls_blocked_before_the_start_and_from_the_middle_are_unfinished)
{
	struct child *actor = actor_start("name sleeper");
	int64_t start[2], middle[2], end[2];
	json_object *report;
	struct run *run;

	actor_await_call(actor_ask(actor, "thread { tid sleep 600000 }"), SYS_clock_nanosleep);
	start[0] = clock_ns(CLOCK_MONOTONIC);
	run = run_start("syscalls -p %d -I 100", actor->pid);
	start[1] = clock_ns(CLOCK_MONOTONIC);
	run_fence(run);
	middle[0] = clock_ns(CLOCK_MONOTONIC);
	actor_send(actor, "syscall %d", SYS_ppoll);
	actor_await_call(actor->pid, SYS_ppoll);
	middle[1] = clock_ns(CLOCK_MONOTONIC);
	run_fence(run);
	expect_equal(unfinished(run_next_interval(run), "ppoll"), 1);
	end[0] = clock_ns(CLOCK_MONOTONIC);
	report = run_stop(run);
	end[1] = clock_ns(CLOCK_MONOTONIC);

	expect_open_for(report, "clock_nanosleep", start, end);
	expect_open_for(report, "ppoll", middle, end);
	cr_expect_leq(printed_sum(report, "unfinished_ns", "syscall=clock_nanosleep"),
		      printed_duration_ns(report) * 101 / 100 + sandbox.pause_ns);
	/* The read that awaited the script began before the run, and ended in it. */
	expect_equal(unfinished(report, "read"), 1);
	cr_expect_lt(printed_sum(report, "max_ns", "syscall=read"), middle[1] - middle[0]);
}

Test(syscalls_corners, without_registers_a_note_owns_up_to_earlier_calls)
{
	struct child *actor = actor_start("name sleeper");
	json_object *report;

	actor_await_call(actor->pid, SYS_read);
	report = run_report("syscalls -p %d -d 20ms --fallback %s", actor->pid,
			    sandbox_fallbacks("no-registers"));
	expect_equal(printed_total(report, "unfinished"), 0);
	expect_contains(printed_notes(report), "in flight at the start");
}

Test(syscalls_corners, times_are_right_inside_a_time_namespace)
{
	struct child *actor = actor_start("name sleeper");
	int64_t before = clock_ns(CLOCK_REALTIME);
	json_object *report;
	struct run *run;

	need_program("unshare");
	run = run_adopt(
		child_start("unshare -T --monotonic 100000 -f ktally syscalls --format json "
			    "--calls --only clock_nanosleep,ppoll -p %d -d 0.5",
			    actor->pid));
	actor_send(actor, "sleep 10 syscall %d", SYS_ppoll);
	report = run_finish(run, 0);
	expect_syscalls(report, 1, 0, "syscall=clock_nanosleep");
	expect_between(printed_sum(report, "unfinished_ns", "syscall=ppoll"), 1,
		       printed_duration_ns(report));
	cr_assert_eq(run->record_count, 2);
	for (size_t i = 0; i < run->record_count; i++)
		expect_between(printed_integer(run->records[i], "time_ns"), before,
			       clock_ns(CLOCK_REALTIME));
}

Test(syscalls_corners, perf_hooks_are_on_perf_events_and_leave_them_to_others)
{
	const char *forced = sandbox_fallbacks("perf-hooks");
	struct child *actor = actor_start("name caller");
	struct run *counter = run_start(
		"count -e raw_syscalls:sys_enter,raw_syscalls:sys_exit -p %d", actor->pid);
	struct run *timer = run_start("syscalls --fallback %s -p %d", forced, actor->pid);
	json_object *counts;

	expect_contains(child_output("grep -rh link_type /proc/%d/fdinfo", timer->child->pid),
			"perf");
	actor_do(actor, "calls 1000");
	expect_syscalls(run_stop(timer), 1000, 0, "syscall=getppid");
	counts = run_stop(counter);
	expect_between(printed_total(counts, "raw_syscalls:sys_enter"), 1000, 1100);
	expect_between(printed_total(counts, "raw_syscalls:sys_exit"), 1000, 1100);
	cr_expect_str_eq(run_diagnosis(run_once("ktally doctor --fallback %s", forced),
				       "system call hooks", "status"),
			 "fallback");
}

Test(syscalls_corners, perf_hooks_out_of_reach_leave_the_raw_ones_and_a_note)
{
	const char *ktally = run_as_nobody(1ULL << CAP_BPF | 1ULL << CAP_PERFMON);
	json_object *report;

	cr_assert_eq(mount("none", "/sys/kernel/tracing", "tmpfs", 0, NULL), 0);
	report = run_finish(
		run_adopt(child_start("%s syscalls --format json --fallback %s -- ./actor calls 30",
				      ktally, sandbox_fallbacks("perf-hooks"))),
		0);
	expect_syscalls(report, 30, 0, "syscall=getppid");
	expect_contains(printed_notes(report), "perf-hooks cannot be had");
	expect_contains(printed_notes(report), "tracefs");
}
