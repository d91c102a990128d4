// SPDX-License-Identifier: BSD-2-Clause
#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "message.h"
#include "parse.h"

#define DEFAULT_TEXT_ROWS 30

bool output_has_format(const struct request *request, const char *format)
{
	return !strcasecmp(request->format ? request->format : "text", format);
}

bool output_is_text(const struct request *request)
{
	return output_has_format(request, "text");
}

bool output_ends_with_report(const struct request *request)
{
	return output_has_format(request, "perfetto") || output_has_format(request, "perf");
}

bool output_is_stdout(const struct request *request)
{
	return !request->output || !strcmp(request->output, "-") ||
	       !strcmp(request->output, "/dev/stdout");
}

static int mpi_rank(void)
{
	static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK",
						"SLURM_PROCID", NULL};

	for (const char *const *variable = variables; *variable; variable++) {
		const char *text = getenv(*variable);
		uint64_t rank;

		if (text && parse_number(text, 0, INT_MAX, &rank))
			return (int)rank;
	}
	return -1;
}

int output_expand_path(const char *option, const char *pattern, const char *host,
		       char path[PATH_MAX])
{
	char own_name[HOST_NAME_MAX + 1] = "";
	const struct path_fields fields = {host ? host : own_name, getpid(), mpi_rank()};

	gethostname(own_name, sizeof(own_name) - 1);

	const char *problem = parse_path_pattern(pattern, &fields, path, PATH_MAX);

	return problem ? complain(STATUS_USAGE, "bad --%s \"%.200s\": %s", option, pattern, problem)
		       : 0;
}

int output_name_host(struct output *output, const char *host)
{
	const struct request *request = output->request;

	return output_is_stdout(request)
		       ? 0
		       : output_expand_path("output", request->output, host, output->path);
}

/* A writer that is never given a report writes nothing. */
static int check_format(const struct ktally_writer_options *options)
{
	struct ktally_writer *writer;
	struct ktally_error error;

	if (ktally_writer_open(stdout, options, &writer, &error))
		return complain_library(&error);
	ktally_writer_close(writer);
	return 0;
}

/* Formats that are for another program, and how their files are usually named. */
static const struct file_kind {
	const char *format;
	const char *ending;
	bool fits_terminal;
} file_kinds[] = {
	{"flamegraph", ".html", false},
	{"pprof", ".pb.gz", false},
	{"perf", ".data", false},
	{"folded", ".folded", true},
	{0},
};

static int refuse_terminal(const struct request *request, int fd)
{
	for (const struct file_kind *kind = file_kinds; kind->format; kind++)
		if (!kind->fits_terminal && output_has_format(request, kind->format) && isatty(fd))
			return complain(STATUS_USAGE,
					"the %s format is not for a terminal; add -o profile%s",
					kind->format, kind->ending);
	return 0;
}

static void hint_at_format(const struct output *output)
{
	size_t length = strlen(output->path);

	if (output->request->format || !(output->options.flags & KTALLY_WRITE_STACKS))
		return;
	for (const struct file_kind *kind = file_kinds; kind->format; kind++)
		if (length >= strlen(kind->ending) &&
		    !strcasecmp(output->path + length - strlen(kind->ending), kind->ending))
			say("writing text to \"%s\" (did you mean --format %s?)", output->path,
			    kind->format);
}

int output_prepare(struct output *output, const struct request *request)
{
	bool text = output_is_text(request);
	bool to_stdout = output_is_stdout(request);

	*output = (struct output){.request = request, .screen.stream = stdout};
	/* A command, a log or records that share the terminal would be drawn over. */
	output->redraws = text && to_stdout && request->interval_ns && !request->command &&
			  !request->verbose && !request->records && screen_can_redraw(stdout);
	output->options = (struct ktally_writer_options){
		.size = sizeof(output->options),
		.format = request->format,
		.top = request->top.rows,
		.flags = (request->interval_ns ? KTALLY_WRITE_INTERVALS : 0) |
			 (request->records ? KTALLY_WRITE_RECORDS : 0) | request->contents,
	};
	if (text && !request->top.given && !output->redraws)
		output->options.top = DEFAULT_TEXT_ROWS;
	if (text && to_stdout && isatty(STDOUT_FILENO))
		output->options.width = screen_size(stdout).width;

	int status = check_format(&output->options);

	if (status)
		return status;
	return to_stdout ? refuse_terminal(request, STDOUT_FILENO) : output_name_host(output, NULL);
}

int output_expect(struct output *output, uint32_t contents)
{
	output->options.flags = contents;
	return check_format(&output->options);
}

int output_open(struct output *output)
{
	struct ktally_error error;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	output->stream = output->path[0] ? fopen(output->path, "we") : stdout;
	if (!output->stream)
		return complain(STATUS_USAGE, "cannot write \"%s\": %s; choose another file for -o",
				output->path, strerror(errno));
	if (refuse_terminal(output->request, fileno(output->stream)))
		return STATUS_USAGE;
	hint_at_format(output);
	if (output->spool.is_over)
		output->spooled = spool_open(&output->spool, fileno(output->stream));
	if (!output->redraws && ktally_writer_open(output->spooled ?: output->stream,
						   &output->options, &output->writer, &error))
		return complain_library(&error);
	return 0;
}

/* `error` may be NULL. */
static int write_failed(struct output *output, int code, const struct ktally_error *error)
{
	if (code == EINVAL && error && error->code)
		return complain_library(error);
	if (code == EPIPE) {
		output->reader_left = true;
		return 0;
	}
	if (code == ETIMEDOUT && output->spooled)
		return complain(STATUS_FAILED,
				"the output is cut short: its reader took nothing for %d s after "
				"the signal; write to a file with -o",
				SPOOL_PATIENCE_SECONDS);
	return complain(STATUS_FAILED, "cannot write the report to %s: %s; %s",
			output->path[0] ? output->path : "standard output", strerror(code),
			code == ENOSPC || code == EDQUOT
				? "free some space, or write elsewhere with -o"
				: "write elsewhere with -o");
}

int output_write(struct output *output, const struct ktally_report *report, enum ktally_span span)
{
	if (output->reader_left)
		return 0;
	if (output->redraws && screen_is_taken(&output->screen) && span == KTALLY_INTERVAL)
		return 0;

	/* The final report is never drawn over, so it may scroll if more rows were asked for. */
	bool fit = span == KTALLY_INTERVAL || !output->request->top.given;
	struct ktally_error error = {0};
	int result = output->redraws ? screen_draw(&output->screen, report, output->options, fit)
				     : ktally_write(output->writer, report, &error);

	return result ? write_failed(output, -result, &error) : 0;
}

int output_write_record(struct output *output, const struct ktally_record *record)
{
	struct ktally_error error;
	int result = ktally_write_record(output->writer, record, &error);

	return result ? write_failed(output, -result, &error) : 0;
}

int output_close(struct output *output, int status)
{
	ktally_writer_close(output->writer);
	if (output->spooled && fclose(output->spooled) && !status)
		status = write_failed(output, errno, NULL);
	/* Network file systems report a full disk as late as this. */
	if (output->stream && output->stream != stdout && fclose(output->stream) && !status)
		return write_failed(output, errno, NULL);
	return status;
}

int output_listing(struct output *output, const struct ktally_report *report)
{
	output->options.top = 0;

	int status = output_open(output);

	if (!status)
		status = output_write(output, report, KTALLY_TOTAL);
	return output_close(output, status);
}

static bool has_unmeasured(const struct ktally_report *report)
{
	const struct ktally_column *column;

	for (size_t i = 0; (column = ktally_report_column(report, i)); i++)
		if (column->unmeasured)
			return true;
	return false;
}

void output_say_unmeasured(const struct ktally_report *report, const char *verb)
{
	const struct ktally_column *column;

	for (size_t i = 0; (column = ktally_report_column(report, i)); i++)
		if (column->unmeasured)
			say("%s %s not measured: %s", column->name, verb, column->unmeasured);
}

void output_say_footer(const struct ktally_report *report)
{
	const struct ktally_loss *loss;
	const char *note;

	for (size_t i = 0; (loss = ktally_report_loss(report, i)); i++)
		say("lost %" PRIu64 " (%s)%s%s", loss->count, loss->cause, loss->advice ? ": " : "",
		    loss->advice ? loss->advice : "");
	output_say_unmeasured(report, "was");
	for (size_t i = 0; (note = ktally_report_note(report, i)); i++)
		say("note: %s", note);
}

static bool fails_strict(const struct request *request, const struct ktally_report *report)
{
	return request->strict && (has_unmeasured(report) || ktally_report_loss(report, 0));
}

int output_apply_strict(const struct request *request, const struct ktally_report *report)
{
	if (!fails_strict(request, report))
		return 0;
	return complain(
		STATUS_FAILED, "the report is incomplete, and --strict was given%s",
		has_unmeasured(report) && !request->events.text &&
				!strcmp(ktally_report_kind(report), "count")
			? "; if a default event cannot be counted here, choose others with -e"
			: "");
}

int output_review(const struct output *output, const struct ktally_report *report)
{
	const struct request *request = output->request;
	bool shows_footer = output_is_text(request) || output_has_format(request, "json");

	if (fails_strict(request, report) || output->path[0] || !shows_footer)
		output_say_footer(report);
	return output_apply_strict(request, report);
}
