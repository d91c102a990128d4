// SPDX-License-Identifier: BSD-2-Clause
/* The whole machine as the target. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "harness.h"

#define ID "fedcba9876543210fedcba9876543210fedcba9876543210fedcba9876543210"

SANDBOXED_SUITE(guest_machine);

Test(guest_machine, default_is_a_row_for_each_container_or_unit)
{
	json_object *report;
	struct run *run;

	need_guest();
	run = run_start("count -e " CALLS);
	child_output("actor join %s calls 1 join %s calls 20 join %s calls 300",
		     sandbox_cgroup("web.service/a"), sandbox_cgroup("web.service/b"),
		     sandbox_cgroup("docker-" ID ".scope"));
	report = run_stop(run);
	expect_calls(report, 21, "unit=web.service");
	expect_calls(report, 300, "container=fedcba987654");
}

static void expect_time_to_fill(json_object *report, int64_t cpus)
{
	int64_t capacity = cpus * printed_duration_ns(report);

	expect_between(printed_sum(report, "task-clock", "*"), capacity * 97 / 100,
		       capacity + cpus * sandbox.pause_ns);
}

Test(guest_machine, rows_and_idle_fill_every_cpu_and_the_total_leaves_idle_out)
{
	const char *const columns[] = {"task-clock", "context-switches", "page-faults"};
	json_object *report;

	need_guest();
	report = run_report("count -a -- actor burn 200 faults 500 sleep 800");
	expect_time_to_fill(report, sysconf(_SC_NPROCESSORS_ONLN));
	cr_expect_gt(printed_sum(report, "task-clock", "special=idle"), 500 * MILLISECOND_NS);
	cr_expect_gt(printed_total(report, "task-clock"), 190 * MILLISECOND_NS);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		expect_equal(printed_total(report, columns[i]),
			     printed_sum(report, columns[i], "special=null"));
}

Test(guest_machine, cpu_list_limits_the_machine)
{
	json_object *report;

	need_guest();
	need_two_cpus();
	report = run_report("count -a -C %d --by cpu -e task-clock," CALLS
			    " -- actor pin %d calls 5000 pin %d calls 70 sleep 1000",
			    sandbox.last_cpu, sandbox.first_cpu, sandbox.last_cpu);
	expect_time_to_fill(report, 1);
	expect_calls(report, 70, "cpu=%d special=null", sandbox.last_cpu);
	expect_equal(printed_count(report, "cpu=%d", sandbox.first_cpu), 0);
}

static int occurrences(const char *text, const char *part)
{
	int count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

Test(guest_machine, intervals_are_redrawn_in_place_on_a_terminal_only)
{
	struct winsize size = {.ws_row = 40, .ws_col = 160};
	const char *screen = "";
	struct child *child;
	char chunk[4096];
	int terminal;

	need_guest();
	sandbox_mkdir("/run/pts");
	cr_assert(mount("devpts", "/run/pts", "devpts", 0, NULL) == 0);
	terminal = open("/run/pts/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
	cr_assert(terminal >= 0 && unlockpt(terminal) == 0 && !ioctl(terminal, TIOCSWINSZ, &size));
	setenv("TERM", "xterm", 1);
	child = child_start("ktally count -I 100 -d 0.5 >/run/pts/0");
	for (ssize_t got; (got = read(terminal, chunk, sizeof(chunk))) > 0;)
		screen = sandbox_text("%s%.*s", screen, (int)got, chunk);
	child_finish(child, 0);
	cr_expect_geq(occurrences(screen, "task-clock"), 3, "%s", screen);
	cr_expect_geq(occurrences(screen, "\033["), 2, "%s", screen);
	cr_expect_null(strchr(child_output("ktally count -I 100 -d 0.3"), '\033'));
}

Test(guest_machine, system_calls_of_the_whole_machine_are_timed)
{
	json_object *report;
	struct run *run;

	need_guest();
	run = run_start("syscalls --by unit --off-cpu");
	child_output("actor join %s calls 20 join %s calls 300", sandbox_cgroup("web.service"),
		     sandbox_cgroup("db.service"));
	report = run_stop(run);
	expect_syscalls(report, 20, 0, "syscall=getppid unit=web.service");
	expect_syscalls(report, 300, 0, "syscall=getppid unit=db.service");
	expect_equal(printed_total(report, "calls"), printed_sum(report, "calls", "*"));
	/* Kernel threads make no calls, whatever their saved registers look like. */
	expect_between(printed_total(report, "unfinished"), 1, 30);
}
