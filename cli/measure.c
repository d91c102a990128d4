// SPDX-License-Identifier: BSD-2-Clause
#include "measure.h"

#include <unistd.h>

#include "clock.h"
#include "command.h"
#include "message.h"
#include "output.h"
#include "pinning.h"
#include "progress.h"
#include "tether.h"

struct run {
	struct request *request;
	struct viewer *viewer; /* if there is one, `output` is not used */
	struct command command;
	struct output output;
	struct ktally_meter *meter;
	struct ktally_report *on_screen; /* kept for redrawing at another size */
	int64_t start_ns;
	int64_t end_ns;
	bool timed_out;	   /* or the viewer was quit */
	bool ending;	   /* only the final report is left to write */
	int record_status; /* of writing records, which a sink cannot return */
};

static bool is_open_ended(const struct request *request)
{
	for (size_t i = 0; i < request->selectors.count; i++)
		if (request->selectors.items[i].id)
			return false;
	return !request->duration_ns && !request->command;
}

void measure_default_to_live(struct request *request)
{
	if (!request->interval_ns && is_open_ended(request) && output_is_text(request) &&
	    output_is_stdout(request) && isatty(STDOUT_FILENO))
		request->interval_ns = PARSE_SECOND_NS;
}

static int hold_command(struct run *run)
{
	const struct request *request = run->request;

	if (!request->command && request->pin)
		return complain(STATUS_USAGE, "--pin needs a command after \"--\"; to measure only "
					      "some CPUs, use -C");
	if (!request->command)
		return 0;

	const struct command_setup setup = {
		.stdout_to_stderr = run->viewer
					    ? run->viewer->needs_stdout
					    : output_is_stdout(request) && !output_is_text(request),
		.tethered = request->until_eof,
		.viewer = run->viewer,
	};
	int status = request->pin ? pinning_prepare(request->pin) : 0;

	if (!status)
		status = command_fork(&run->command, request->command, setup);
	return !status && request->pin ? pinning_start(run->command.pid, request->pin) : status;
}

static int select_default_target(struct run *run)
{
	struct selector_list *selectors = &run->request->selectors;
	const struct command *command = &run->command;
	enum ktally_selector_kind kind =
		command->pid ? KTALLY_SELECT_COMMAND : KTALLY_SELECT_MACHINE;

	if (selectors->count)
		return 0;
	run->request->program = command->pid ? command->path : NULL;
	return selector_list_add(selectors, kind, command->pid, command->name) ? complain_memory()
									       : 0;
}

static int read_sorted(struct run *run, enum ktally_span span, struct ktally_report **report)
{
	struct ktally_error error;

	*report = NULL;
	if (ktally_read(run->meter, span, report, &error) ||
	    ktally_report_sort(*report, run->request->sort, &error))
		return complain_library(&error);
	return run->record_status;
}

/* Only the meter knows its columns, and an empty report shows them. */
static int check_columns(struct run *run)
{
	struct ktally_report *report = NULL;
	int status =
		run->request->sort || run->viewer ? read_sorted(run, KTALLY_TOTAL, &report) : 0;

	if (!status && run->viewer)
		status = run->viewer->prepare(run->viewer, report);
	ktally_report_free(report);
	return status;
}

static void take_record(void *context, const struct ktally_record *record)
{
	struct run *run = context;

	if (!run->viewer && !run->record_status && !run->output.reader_left)
		run->record_status = output_write_record(&run->output, record);
}

/* Finds all bad usage, and leaves no trace: the command is held and the file untouched. */
static int prepare(struct run *run, meter_opener *open_meter)
{
	struct ktally_error error;
	int status = run->viewer ? 0 : output_prepare(&run->output, run->request);

	/* Forked before the meter opens, which may raise our limit on descriptors. */
	if (!status)
		status = hold_command(run);
	if (!status)
		status = select_default_target(run);
	if (status)
		return status;

	struct ktally_options options = request_library_options(run->request);

	options.sink = run->request->records ? take_record : NULL;
	options.sink_context = run;
	/* Opening changes a device's settings, which only closing restores. */
	if (run->request->uses_devices || run->request->groups.count)
		signals_catch();
	if (open_meter(run->request, &options, &run->meter, &error))
		return complain_library(&error);
	return check_columns(run);
}

/* It may be asked from within the library, so it leaves the meter alone. */
static bool is_over_for_output(void *context)
{
	struct run *run = context;

	return run->ending || signals_stop_request() || monotonic_ns() >= run->end_ns ||
	       (run->command.pid && command_has_ended(&run->command));
}

static int start(struct run *run)
{
	const struct request *request = run->request;
	struct ktally_error error;

	run->output.spool = (struct spool){.is_over = is_over_for_output, .context = run};

	int status = run->viewer ? run->viewer->start(run->viewer) : output_open(&run->output);

	if (status)
		return status;
	signals_catch();
	if (ktally_enable(run->meter, &error))
		return complain_library(&error);
	run->start_ns = monotonic_ns();
	run->end_ns = request->duration_ns ? run->start_ns + request->duration_ns : NEVER_NS;
	if (!request->quiet)
		say("measuring %s%s", ktally_describe(run->meter),
		    is_open_ended(request) && isatty(STDERR_FILENO) ? "; Ctrl-C ends" : "");
	if (run->command.pid && !signals_stop_request())
		command_release(&run->command);
	return 0;
}

static int deliver(struct run *run, const struct ktally_report *report, enum ktally_span span)
{
	if (run->viewer)
		return run->viewer->take(run->viewer, report);

	int status = output_write(&run->output, report, span);

	if (status || span == KTALLY_INTERVAL || run->output.reader_left)
		return status;
	return output_review(&run->output, report);
}

static int report_interval(struct run *run)
{
	struct ktally_report *report;
	int status = read_sorted(run, KTALLY_INTERVAL, &report);

	if (!status)
		status = deliver(run, report, KTALLY_INTERVAL);
	if (run->output.redraws) {
		ktally_report_free(run->on_screen);
		run->on_screen = report;
	} else {
		ktally_report_free(report);
	}
	return status;
}

/* Ticks are multiples of the interval, so they do not drift, and missed ones are skipped. */
static int64_t next_tick_ns(const struct run *run)
{
	int64_t interval_ns = run->request->interval_ns;

	if (!interval_ns)
		return NEVER_NS;

	/* After a late tick, a plot gains nothing from a sliver up to the next. */
	int64_t past_ns = monotonic_ns() - run->start_ns + (run->viewer ? interval_ns / 2 : 0);

	return run->start_ns + (past_ns / interval_ns + 1) * interval_ns;
}

static bool is_over(struct run *run)
{
	if (signals_stop_request() || run->output.reader_left)
		return true;
	if (run->command.pid)
		return command_has_ended(&run->command);
	if (getpid() == 1)
		tether_reap_orphans(0);
	return ktally_target_ended(run->meter);
}

/* Returns whether `fd`, which may be -1, is readable. */
static bool wait_for(struct run *run, int fd, int64_t deadline_ns)
{
	return viewer_wait(run->viewer, fd, run->request->until_eof, deadline_ns);
}

static bool is_time_up(const struct run *run, int64_t now_ns)
{
	return now_ns >= run->end_ns || (run->viewer && run->viewer->quit);
}

static int collect(struct run *run, int64_t deadline_ns)
{
	struct ktally_error error;

	if (wait_for(run, ktally_fd(run->meter), deadline_ns) && ktally_poll(run->meter, &error))
		return complain_library(&error);
	if (run->on_screen && signals_take_resize())
		return output_write(&run->output, run->on_screen, KTALLY_INTERVAL);
	return run->record_status;
}

static int watch(struct run *run)
{
	int64_t tick_ns = next_tick_ns(run);
	int status = 0;

	while (!status && !is_over(run)) {
		int64_t wake_ns = tick_ns < run->end_ns ? tick_ns : run->end_ns;
		int64_t now_ns = monotonic_ns();

		/* The end wins over a tick at the same time, or a sliver of an interval follows. */
		if (is_time_up(run, now_ns)) {
			run->timed_out = true;
			break;
		}
		if (now_ns >= tick_ns) {
			status = report_interval(run);
			tick_ns = next_tick_ns(run);
		} else {
			status = collect(run, wake_ns);
		}
	}
	return status;
}

static int report_final(struct run *run)
{
	struct ktally_report *report;
	struct ktally_error error;

	run->ending = true;
	if (ktally_disable(run->meter, &error))
		return complain_library(&error);

	int status = run->request->interval_ns ? report_interval(run) : 0;

	if (status || run->output.reader_left)
		return status;
	status = read_sorted(run, KTALLY_TOTAL, &report);
	if (!status)
		status = deliver(run, report, KTALLY_TOTAL);
	ktally_report_free(report);
	return status;
}

/* If measuring ended early, on a closed pipe or an error, the command still gets its full time. */
static int finish_command(struct run *run)
{
	struct command *command = &run->command;

	while (command->released && !command_has_ended(command) && !signals_stop_request() &&
	       !run->timed_out) {
		wait_for(run, -1, run->end_ns);
		run->timed_out = is_time_up(run, monotonic_ns());
	}

	int status = command_finish(command);

	return run->timed_out ? 0 : status;
}

/* A command that never ran has nothing to report, but only a report ends some files. */
static bool needs_final_report(const struct run *run)
{
	return !run->output.reader_left &&
	       (!run->command.exec_failed || output_ends_with_report(run->request));
}

static void close_meter(struct run *run)
{
	if (run->request->slow_close_notice && !run->request->quiet && !run->viewer)
		progress_notice(run->request->slow_close_notice);
	ktally_close(run->meter);
	progress_cancel_notice();
}

int measure(struct request *request, meter_opener *open_meter)
{
	struct run run = {.request = request, .viewer = request->viewer};
	int status = prepare(&run, open_meter);

	if (!status)
		status = start(&run);
	if (!status)
		status = watch(&run);
	if (!status && needs_final_report(&run))
		status = report_final(&run);

	/* A reader that has stalled is waited for last, when nothing is attached or running. */
	bool stalled = run.output.spool.kept.length;

	if (!stalled)
		status = output_close(&run.output, status);
	ktally_report_free(run.on_screen);
	close_meter(&run);

	int command_status = run.command.pid ? finish_command(&run) : 0;

	pinning_stop();
	if (stalled)
		status = output_close(&run.output, status);
	request->program = NULL;
	return status && !run.command.exec_failed ? status : command_status;
}
