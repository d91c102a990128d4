// SPDX-License-Identifier: BSD-2-Clause
#include "base/text.h"
#include "harness.h"

struct run *run_adopt(struct child *child)
{
	struct run *run = calloc(1, sizeof(*run));
	const char *line;

	cr_assert(run);
	run->child = child;
	do {
		line = child_line(child, &child->err);
		cr_assert(line, "`%s` never began to measure:\n%.3000s", child->command,
			  child->err.text);
	} while (!text_after(line, MEASURING));
	return run;
}

struct run *run_start(const char *format, ...)
{
	FORMATTED(words, format);
	int verb_length = (int)strcspn(words, " ");

	return run_adopt(child_start("ktally %.*s --format json%s", verb_length, words,
				     words + verb_length));
}

static bool is_record(json_object *line)
{
	return strcmp(json_object_get_string(printed_member(line, "kind")), "record") == 0;
}

static json_object *read_report(struct run *run)
{
	const char *line = child_line(run->child, &run->child->out);
	json_object **slot;
	json_object *report;

	if (!line)
		return NULL;
	cr_assert(!run->final, "a line follows the final report: %.2000s", line);
	report = printed_parse(line);
	if (json_object_get_boolean(json_object_object_get(report, "final")))
		slot = &run->final;
	else if (is_record(report))
		slot = array_push(run->records, run->record_count);
	else
		slot = array_push(run->intervals, run->interval_count);
	cr_assert(slot);
	*slot = report;
	return report;
}

json_object *run_next_interval(struct run *run)
{
	json_object *report;

	do
		report = read_report(run);
	while (report && is_record(report));
	cr_assert(report && !run->final, "`%s` ended early:\n%s", run->child->command,
		  run->child->err.text);
	return report;
}

size_t run_fence(struct run *run)
{
	int64_t now = clock_ns(CLOCK_REALTIME);

	while (printed_integer(run_next_interval(run), "start_ns") < now)
		continue;
	return run->interval_count;
}

json_object *run_finish(struct run *run, int status)
{
	child_finish(run->child, status);
	while (read_report(run))
		continue;
	cr_assert(run->final, "`%s` printed no final report:\n%s", run->child->command,
		  run->child->err.text);
	return run->final;
}

json_object *run_stop(struct run *run)
{
	kill(run->child->pid, SIGINT);
	return run_finish(run, 0);
}

json_object *run_report(const char *format, ...)
{
	FORMATTED(words, format);

	return run_finish(run_start("%s", words), 0);
}

void run_expect_refusal(int status, const char *mention, const char *command_format, ...)
{
	FORMATTED(command, command_format);
	struct child *child = child_start("%s", command);
	int actual = child_wait(child);
	const char *said = child->err.text;
	int messages = 0;

	for (const char *line; (line = child_line(child, &child->err));)
		messages += !text_after(line, MEASURING);
	cr_expect(actual == status, "`%s` ended with %d, not %d:\n%s", command, actual, status,
		  said);
	cr_expect(messages == 1, "`%s` gave %d messages:\n%.2000s", command, messages, said);
	cr_expect(strcasestr(said, mention), "`%s` does not mention \"%s\":\n%s", command, mention,
		  said);
	cr_expect(child->out.size == 0, "`%s` printed:\n%.2000s", command, child->out.text);
}

/* The build directory may be closed to other users. */
const char *run_as_nobody(uint64_t capabilities)
{
	if (access("ktally", F_OK) != 0)
		child_output("cp \"$(command -v ktally)\" \"$(command -v actor)\" .");
	return sandbox_text("actor nobody %" PRIu64 " exec ./ktally", capabilities);
}

const char *run_diagnosis(json_object *report, const char *check, const char *column)
{
	json_object *row;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		if (strcmp(printed_key(row, "check"), check) == 0)
			break;
	cr_assert(row, "the doctor does not check \"%s\"", check);
	return json_object_get_string(printed_member(printed_member(row, "values"), column)) ?: "";
}

json_object *run_once(const char *format, ...)
{
	FORMATTED(command, format);
	struct child *child = child_start("%s --format json", command);

	child_finish(child, 0);
	return printed_parse(child_line(child, &child->out));
}
