// SPDX-License-Identifier: BSD-2-Clause
/* ktally and perf stat watch the same processes at the same time, and must agree. */
#include "base/text.h"
#include "harness.h"

#define EVENTS "task-clock,page-faults,context-switches,cpu-migrations"

SANDBOXED_SUITE(count_perf);

/* perf takes orders on stdin and acknowledges them on stdout. */
static struct child *start_perf(pid_t pid)
{
	struct child *perf = child_start("perf stat -x, -e " EVENTS
					 " -p %d -D -1 --control fd:0,1 -o perf-%d.csv",
					 pid, pid);

	actor_send(perf, "enable");
	cr_assert(child_line(perf, &perf->out), "perf did not start: %s", perf->err.text);
	return perf;
}

static double perf_count(pid_t pid, const char *event)
{
	const char *table = sandbox_read("perf-%d.csv", pid);
	const char *line = strstr(table, sandbox_text(",%s,", event));

	cr_assert(line, "no %s in:\n%s", event, table);
	while (line > table && line[-1] != '\n')
		line--;
	return strtod(line, NULL) * (text_after(strchr(line, ','), ",msec,") ? 1e6 : 1);
}

static void expect_agreement(json_object *report, pid_t pid, struct task_figures before)
{
	json_object *row = printed_row(report, "pid=%d", pid);
	int64_t time = (int64_t)perf_count(pid, "task-clock");
	int64_t scheduled = figures_of_task_since(pid, before).cpu_ns;

	expect_equal(printed_value(row, "page-faults"), perf_count(pid, "page-faults"));
	expect_equal(printed_value(row, "context-switches"), perf_count(pid, "context-switches"));
	expect_equal(printed_value(row, "cpu-migrations"), perf_count(pid, "cpu-migrations"));
	/* perf's clock stops during a switch, which is slow in an emulator; the scheduler's runs.
	 */
	expect_between(printed_value(row, "task-clock"), time * 98 / 100 - sandbox.pause_ns,
		       (time > scheduled ? time : scheduled) * 102 / 100 + sandbox.pause_ns);
}

Test(count_perf, each_process_agrees_with_perf_stat)
{
	struct child *actors[2];
	struct child *perfs[2];
	struct task_figures before[2];
	json_object *report;
	struct run *run;

	need_program("perf");
	for (int i = 0; i < 2; i++) {
		actors[i] = actor_start("join %s pin %d", sandbox_cgroup("web"), sandbox.first_cpu);
		actor_settle(actors[i]);
		perfs[i] = start_perf(actors[i]->pid);
		before[i] = figures_of_task(actors[i]->pid);
	}
	run = run_start("count --cgroup $CG/web --by process -e " EVENTS);
	for (int i = 0; i < 2; i++)
		actor_send(actors[i], "repeat %d { faults 200 pin %d burn 15 sleep 1 pin %d }",
			   10 + 5 * i, sandbox.last_cpu, sandbox.first_cpu);
	for (int i = 0; i < 2; i++) {
		actor_await(actors[i]);
		actor_settle(actors[i]);
		kill(perfs[i]->pid, SIGINT);
		/* Its stdin stays open until it has gone: perf takes the end of it for an error. */
		while (child_line(perfs[i], &perfs[i]->err))
			continue;
	}
	report = run_stop(run);
	for (int i = 0; i < 2; i++)
		expect_agreement(report, actors[i]->pid, before[i]);
}
