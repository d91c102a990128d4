// SPDX-License-Identifier: BSD-2-Clause
#include "timed.h"

json_object *timed_row(json_object *report, const char *function)
{
	return printed_row(report, "function=%s", function);
}

const char *timed_path(const char *name)
{
	const char *actor = child_output("sh -c 'command -v actor'");

	return sandbox_text("%.*s/%s", (int)(strrchr(actor, '/') - actor), actor, name);
}

json_object *timed_report(const char *command, const char *arguments_format, ...)
{
	FORMATTED(words, arguments_format);
	struct child *alone = child_start("%s", command);
	struct child *timed;
	char *line;

	child_finish(alone, TIMED_STATUS);
	timed = child_start("ktally funcs --format json -o report %s -- %s", words, command);
	child_finish(timed, TIMED_STATUS);
	cr_expect_str_eq(timed->out.text, alone->out.text, "`%s` printed %s instead of %s",
			 timed->command, timed->out.text, alone->out.text);
	line = (char *)sandbox_read("report");
	return printed_parse(strsep(&line, "\n"));
}

struct run *timed_run(const char *command, const char *arguments_format, ...)
{
	FORMATTED(words, arguments_format);
	struct run *run = run_start("funcs %s -- %s", words, command);

	run_finish(run, TIMED_STATUS);
	return run;
}

struct child *timed_start(const char *format, ...)
{
	FORMATTED(command, format);
	struct child *program = child_start("%s", command);

	actor_await(program);
	return program;
}

void timed_finish(struct child *program, const char *command)
{
	struct child *alone = child_start("%s", command);

	child_finish(alone, TIMED_STATUS);
	child_finish(program, TIMED_STATUS);
	cr_expect_str_eq(program->out.text + program->out.taken, alone->out.text);
}

json_object *timed_expect_once_probed(struct run *run, struct child *program, const char *step)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + sandbox.patience_ms * MILLISECOND_NS / 4;
	int64_t made = 1000, counted = 0;
	json_object *report;
	size_t first;

	do {
		cr_assert(clock_ns(CLOCK_MONOTONIC) < deadline, "`%s` never saw a call:\n%s",
			  run->child->command, run->child->err.text);
		actor_do(program, "%s 1", step);
		made++;
	} while (printed_sum(run_next_interval(run), "calls", "*") == 0);
	first = run_fence(run);
	actor_do(program, "%s 1000", step);
	report = run_stop(run);
	for (size_t i = first; i < run->interval_count; i++)
		counted += printed_sum(run->intervals[i], "calls", "*");
	expect_equal(counted, 1000);
	if (printed_lost(report, "late-probes") == 0)
		expect_equal(printed_total(report, "calls"), made);
	return report;
}
