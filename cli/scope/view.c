// SPDX-License-Identifier: BSD-2-Clause
#include "scope/view.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"
#include "plot/files.h"
#include "plot/terminal.h"
#include "scope/save.h"
#include "web/plot_server.h"

#define PICTURE_WIDTH 100
#define PICTURE_PANEL_HEIGHT 20
#define OUTPUT_BYTES_AT_ONCE 65536

enum {
	KEYS,
	COMMAND_OUTPUT,
	SERVER,
	OWN_FDS
};

/* ---- Lines beside the plot ---- */

void view_print(struct view *view, const char *line)
{
	if (!view->terminal) {
		fprintf(view->viewer.needs_stdout ? stderr : stdout, "%s\n", line);
		fflush(stdout);
		return;
	}
	terminal_add_output(view->terminal, line, strlen(line));
	terminal_add_output(view->terminal, "\n", 1);
}

static void take_message(void *view, const char *line)
{
	view_print(view, line);
}

static void take_command_output(struct view *view)
{
	char bytes[OUTPUT_BYTES_AT_ONCE];
	ssize_t size = read(view->command_output, bytes, sizeof(bytes));

	if (size > 0)
		terminal_add_output(view->terminal, bytes, (size_t)size);
}

/* A closed pipe ends the run, and is no error. */
static int flush(struct view *view, FILE *stream)
{
	if (!fflush(stream) && !ferror(stream))
		return 0;

	int code = errno;

	clearerr(stream);
	view->viewer.quit = true;
	if (code == EPIPE)
		return 0;
	return complain(STATUS_FAILED, "cannot write to %s: %s",
			stream == stdout ? "standard output" : view->request->output,
			strerror(code));
}

static int dump(struct view *view, const struct ktally_report *report, const char *host)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = view->terminal ? open_memstream(&text, &size) : stdout;

	if (!stream)
		return complain_memory();
	view->options->dump(view->options->dump_context, report, host, stream);
	if (!view->terminal)
		return flush(view, stream);
	if (!fclose(stream))
		terminal_add_output(view->terminal, text, size);
	free(text);
	return 0;
}

/* ---- Reports ---- */

static int write_gnuplot(struct view *view)
{
	view->gnuplot_version = view->plot->version;
	plot_write_gnuplot(view->plot, view->gnuplot);
	return flush(view, view->gnuplot);
}

static void note_failure(struct view *view, int status)
{
	if (!view->status)
		view->status = status;
}

static void review(struct view *view, const struct ktally_report *report)
{
	/* A picture carries its own notes. */
	if (view->request->strict || (!view->terminal && !view->wants_picture))
		output_say_footer(report);
	note_failure(view, output_apply_strict(view->request, report));
}

int view_take(struct view *view, const struct ktally_report *report, const char *host,
	      int64_t shift_ns)
{
	int status = view->keeps ? keeper_write(&view->keeper, report, host) : 0;

	view->viewer.quit |= keeper_reader_left(&view->keeper);
	if (!status)
		status = plot_add(view->plot, report, host, shift_ns);
	if (status)
		return status;
	view->has_reports = true;
	if (ktally_report_is_final(report)) {
		review(view, report);
		return 0;
	}
	status = view->options->dump ? dump(view, report, host) : 0;
	return !status && view->gnuplot && view->options->gnuplot_live ? write_gnuplot(view)
								       : status;
}

/* ---- Waiting ---- */

static int64_t after_ms(int wait_ms)
{
	return wait_ms < 0 ? NEVER_NS : monotonic_ns() + wait_ms * PARSE_MILLISECOND_NS;
}

static int64_t earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static void serve(struct view *view)
{
	view->served_version = view->plot->version;
	view->serve_ns = after_ms(plot_server_run(view->server));
}

/* Returns when it wants to be called again. */
static int64_t show(struct view *view)
{
	if (view->server &&
	    (view->served_version != view->plot->version || monotonic_ns() >= view->serve_ns))
		serve(view);
	if (!view->terminal)
		return view->serve_ns;
	if (signals_take_resize())
		terminal_refresh(view->terminal);
	return earlier(view->serve_ns, after_ms(terminal_draw(view->terminal, view->plot)));
}

static void close_terminal(struct view *view)
{
	if (view->command_output >= 0)
		take_command_output(view);
	say_divert(NULL, NULL);
	terminal_close(view->terminal, view->plot);
	view->terminal = NULL;
	signals_defer_insistence(false);
}

static void poll_view(struct viewer *viewer, struct pollfd *fds, size_t count, int64_t deadline_ns)
{
	struct view *view = (struct view *)viewer;
	int64_t wake_ns = earlier(deadline_ns, show(view));
	struct pollfd all[OWN_FDS + VIEWER_MAX_FDS] = {
		[KEYS] = {view->terminal ? terminal_fd(view->terminal) : -1, POLLIN, 0},
		[COMMAND_OUTPUT] = {view->terminal ? view->command_output : -1, POLLIN, 0},
		[SERVER] = {view->server ? plot_server_fd(view->server) : -1, POLLIN, 0},
	};

	for (size_t i = 0; i < count; i++)
		all[OWN_FDS + i] = fds[i];
	signals_poll(all, OWN_FDS + count, wake_ns);
	for (size_t i = 0; i < count; i++)
		fds[i] = all[OWN_FDS + i];
	if (all[KEYS].revents && terminal_take_keys(view->terminal))
		viewer->quit = true;
	if (all[COMMAND_OUTPUT].revents)
		take_command_output(view);
	if (all[SERVER].revents)
		serve(view);
	if (view->terminal && signals_insistence()) {
		close_terminal(view);
		signals_die(signals_insistence());
	}
}

bool view_is_over(const struct view *view)
{
	return view->viewer.quit || signals_stop_request();
}

bool view_wait(struct view *view, int fd)
{
	return viewer_wait(&view->viewer, fd, view->request->until_eof, NEVER_NS);
}

/* ---- The start ---- */

static int open_gnuplot(struct view *view)
{
	char path[PATH_MAX];

	if (output_is_stdout(view->request)) {
		view->gnuplot = stdout;
		return 0;
	}
	if (output_expand_path("output", view->request->output, NULL, path))
		return STATUS_USAGE;
	view->gnuplot = fopen(path, "we");
	if (!view->gnuplot)
		return complain(STATUS_USAGE, "cannot write \"%s\": %s; choose another file for -o",
				path, strerror(errno));
	return 0;
}

int view_start(struct view *view)
{
	int status = view->wants_gnuplot ? open_gnuplot(view) : 0;

	if (!status && view->keeps && !view->options->hosts && view->options->replay_count < 2)
		status = keeper_open(&view->keeper, NULL);
	if (status)
		return status;
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signals_catch();
	if (view->wants_terminal)
		status = terminal_open(&view->terminal);
	if (status)
		return status;
	signals_defer_insistence(view->terminal);
	if (view->terminal)
		say_divert(take_message, view);
	if (view->server)
		say("the plot is at %s", plot_server_url(view->server));
	view->started = true;
	return 0;
}

static int prepare_viewer(struct viewer *viewer, const struct ktally_report *report)
{
	return plot_prepare(((struct view *)viewer)->plot, report);
}

static int start_viewer(struct viewer *viewer)
{
	return view_start((struct view *)viewer);
}

static int take_local(struct viewer *viewer, const struct ktally_report *report)
{
	return view_take((struct view *)viewer, report, NULL, 0);
}

/* We keep the end that is written too, so the other never reports its end over and over. */
static int capture_command_output(struct view *view)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return complain(STATUS_FAILED, "cannot make a pipe: %s; check ulimit -n",
				strerror(errno));
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	view->command_output = ends[0];
	view->viewer.command_output = ends[1];
	return 0;
}

static void choose_ways(struct view *view)
{
	const struct scope_options *options = view->options;
	const struct request *request = view->request;
	bool to_stdout = output_is_stdout(request);

	view->wants_gnuplot = options->gnuplot || output_has_format(request, "gnuplot");
	view->keeps = !view->wants_gnuplot && (!to_stdout || !output_is_text(request));
	view->viewer.needs_stdout = to_stdout && (view->wants_gnuplot || view->keeps);
	view->wants_terminal = !view->viewer.needs_stdout && screen_can_redraw(stdout);
	view->wants_picture = !view->wants_terminal && !view->wants_gnuplot &&
			      !view->viewer.needs_stdout && !options->web && !options->save &&
			      !options->dump;
}

int view_open(struct view *view, const struct request *request, const struct scope_options *options)
{
	*view = (struct view){
		.viewer = {.command_output = -1,
			   .prepare = prepare_viewer,
			   .start = start_viewer,
			   .take = take_local,
			   .poll = poll_view},
		.options = options,
		.request = request,
		.command_output = -1,
		.serve_ns = NEVER_NS,
	};
	choose_ways(view);

	int status = options->save ? save_check(options->save) : 0;

	if (!status && view->keeps)
		status = keeper_prepare(&view->keeper, request,
					options->replay_count > 1 ||
						(options->hosts && strchr(options->hosts, ',')));
	if (!status)
		status = plot_create(&view->plot, &options->plot);
	if (!status && options->web)
		status = plot_server_open(&view->server, view->plot, options->port);
	if (!status && view->wants_terminal && request->command && !options->hosts)
		status = capture_command_output(view);
	return status;
}

/* ---- The end ---- */

static int write_picture(struct view *view)
{
	size_t panels = view->plot->panel_count ? view->plot->panel_count : 1;

	plot_write_text(view->plot, stdout, PICTURE_WIDTH,
			(uint32_t)(panels * PICTURE_PANEL_HEIGHT + view->plot->note_count));
	return flush(view, stdout);
}

/* The range is for what is being watched; a saved file holds the whole run. */
static int save_whole_run(struct view *view)
{
	double range_seconds = view->plot->range_seconds;
	int status = plot_set_range(view->plot, 0) ?: save_plot(view->options->save, view->plot);
	int restored = plot_set_range(view->plot, range_seconds);

	return status ? status : restored;
}

static int write_results(struct view *view)
{
	int status = view->options->save ? save_whole_run(view) : 0;
	int next = 0;

	if (view->gnuplot && view->gnuplot_version != view->plot->version)
		next = write_gnuplot(view);
	else if (view->wants_picture)
		next = write_picture(view);
	return status ? status : next;
}

static bool is_watched(const struct view *view)
{
	if (view->terminal && terminal_fd(view->terminal) >= 0)
		return true;
	return view->server && !view->request->duration_ns && !view->options->save;
}

static void stay_up(struct view *view)
{
	if (!view->terminal && !view_is_over(view) && is_watched(view))
		say("the run has ended; the page stays up until Ctrl-C");
	while (!view_is_over(view) && is_watched(view))
		view_wait(view, -1);
	/* An open page learns that there is no more to come. */
	if (view->server)
		serve(view);
}

int view_close(struct view *view, int status)
{
	note_failure(view, keeper_close(&view->keeper, 0));
	/* With nothing to show, an older file of that name is worth more. */
	if (view->started && view->has_reports) {
		plot_end(view->plot);
		note_failure(view, write_results(view));
		stay_up(view);
	}
	if (view->terminal)
		close_terminal(view);
	if (view->gnuplot && view->gnuplot != stdout && fclose(view->gnuplot) && !view->status)
		view->status = complain(STATUS_FAILED, "cannot write to %s: %s",
					view->request->output, strerror(errno));
	if (view->command_output >= 0) {
		close(view->command_output);
		close(view->viewer.command_output);
	}
	if (view->server)
		plot_server_close(view->server);
	if (view->plot)
		plot_free(view->plot);
	return view->status ? view->status : status;
}
