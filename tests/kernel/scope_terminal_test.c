// SPDX-License-Identifier: BSD-2-Clause
/* The live plot as tmux shows it. Each test has a server of its own, with a shell in it. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/scratch.h"
#include "support/tool.h"

#define PATIENCE_TRIES 400
#define TRY_US 50000
#define LIVE "ktally scope -e page-faults -I 50ms -- "
#define REPLAY "ktally scope --replay phases.json"

static char *directory;
static char *screen;

static void tmux(const char *arguments)
{
	free(screen);
	screen = tool_run("cd %s && LC_ALL=C.UTF-8 tmux -u -S socket -f /dev/null %s", directory,
			  arguments);
}

static void wait_for(const char *text)
{
	for (int try = 0; try < PATIENCE_TRIES; try++, usleep(TRY_US)) {
		tmux("capture-pane -p");
		if (strstr(screen, text))
			return;
	}
	cr_assert_fail("no '%s' in:\n%s", text, screen);
}

static void type(const char *command)
{
	scratch_write(directory, "typed", command);
	tmux("load-buffer typed \\; paste-buffer \\; send-keys Enter");
}

/* Ten seconds each at 100, 400 and 200 faults a second. */
static void write_phases(void)
{
	static const int rates[] = {100, 400, 200};
	char text[30 * 400];
	size_t size = 0;

	for (long i = 0; i < 30; i++)
		size += snprintf(
			text + size, sizeof(text) - size,
			"{\"schema\":1,\"kind\":\"count\",\"start_ns\":%ld,\"end_ns\":%ld,"
			"\"final\":false,\"columns\":{\"faults\":{\"unit\":\"\",\"adds\":true}},"
			"\"rows\":[{\"key\":{\"container\":\"web\"},\"values\":{\"faults\":%d},"
			"\"coverage\":{}}],\"lost\":{},\"unmeasured\":{}}\n",
			(1000 + i) * 1000000000, (1001 + i) * 1000000000, rates[i / 10]);
	scratch_write(directory, "phases.json", text);
}

static void start_shell(void)
{
	tool_require("tmux");
	directory = scratch_create();
	write_phases();
	scratch_write(directory, "linger", "echo >said; while kill -0 $1; do sleep 0.1; done\n");
	tmux("new-session -d -x 100 -y 30 env -u NO_COLOR TERM=xterm-256color PS1='ready> ' "
	     "HISTFILE= PATH=\"$KTALLY_BUILD:$PATH\" bash --norc --noediting");
	wait_for("ready>");
}

static void stop_shell(void)
{
	if (!directory)
		return;
	tmux("kill-server");
	scratch_remove(directory);
}

TestSuite(scope_terminal, .init = start_shell, .fini = stop_shell, .timeout = 120);

/* The share of the screen's width, in percent, at which a line's curve starts and ends. */
static void expect_level(const char *tick, int from, int to)
{
	const char *line = strstr(screen, tick);
	int column = 0, first = -1, last = -1;

	cr_assert(line, "no '%s' in:\n%s", tick, screen);
	for (line += strlen(tick); *line != '\n'; line++, column++) {
		if (*line == '*') {
			first = first < 0 ? column : first;
			last = column;
		}
	}
	cr_expect(abs(first * 100 / 90 - from) <= 4 && abs(last * 100 / 90 - to) <= 4,
		  "'%s' runs from %d to %d in:\n%s", tick, first, last, screen);
}

Test(scope_terminal, known_phases_are_drawn_at_their_levels_and_times)
{
	type("LC_ALL=C " REPLAY);
	wait_for("ended");
	expect_level("100 +", 3, 33);
	expect_level("400 +", 36, 67);
	/* The rise to 400 crosses this line too. */
	expect_level("200 +", 34, 100);
	cr_expect(strstr(screen, " 200\n"), "%s", screen);
}

Test(scope_terminal, no_color_marks_curves_instead)
{
	type(REPLAY);
	wait_for("ended");
	tmux("capture-pane -p -e");
	cr_expect(strstr(screen, "[38;5;") && !strchr(screen, '*'), "%s", screen);
	tmux("send-keys q");
	wait_for("ready>\n");
	type("NO_COLOR=1 " REPLAY);
	wait_for("ended");
	tmux("capture-pane -p -e");
	cr_expect(!strstr(screen, "[38;5;") && strchr(screen, '*') != strrchr(screen, '*'), "%s",
		  screen);
}

Test(scope_terminal, picture_follows_the_size_and_comes_back_the_same)
{
	type(REPLAY);
	wait_for("q quit");
	wait_for("ended");

	char *before = strdup(screen);

	tmux("resize-window -x 3 -y 2");
	wait_for(" e…\n");
	tmux("resize-window -x 40 -y 10");
	wait_for("q quit\n");
	cr_expect(strstr(screen, "└"), "%s", screen);
	tmux("resize-window -x 100 -y 30");
	wait_for(before);
	free(before);
}

/* The time on the status line, which follows the measurement even in a pause. */
static double measured_seconds(void)
{
	wait_for(" paused ");
	return strtod(strstr(screen, " paused ") + strlen(" paused "), NULL);
}

Test(scope_terminal, pause_holds_the_picture_while_measuring_goes_on)
{
	type(LIVE "sleep 100");
	wait_for("━━");
	tmux("send-keys Space");

	double paused_at = measured_seconds();
	char *picture = strndup(screen, strstr(screen, " paused ") - screen);

	while (measured_seconds() < paused_at + 0.3)
		usleep(TRY_US);
	cr_expect(strstr(screen, picture), "%s\nbecame:\n%s", picture, screen);
	tmux("send-keys Space");
	wait_for(" live ");
	picture[strlen(picture) - 1] = '\0';
	cr_expect_null(strstr(screen, picture));
	free(picture);
}

Test(scope_terminal, output_cannot_garble_and_is_left_behind_with_the_picture)
{
	scratch_write(
		directory, "noisy",
		"seq 1000 1200; printf '\\033[?1049l\\033[2J\\033[H\\033(0half\\rwhole\\n' >&2\n"
		"sleep 0.2; exit 3\n");
	type("stty -g >modes; " LIVE
	     "sh noisy; echo status $?; stty -g | cmp - modes && echo same$?");
	wait_for(" ended ");
	wait_for("\n1200\nwhole\n");
	cr_expect(strstr(screen, "└") && !strstr(screen, "ready>"), "%s", screen);
	tmux("send-keys q");
	wait_for("status 3\nsame0\n");
	tmux("capture-pane -p -S -");
	cr_expect(strstr(screen, "\n1000\n1001\n") && strstr(screen, "\n1200\nwhole\n") &&
			  strstr(screen, "└"),
		  "%s", screen);
	tmux("display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}'");
	cr_expect_str_eq(screen, "0 1 1\n");
}

static void expect_plot_hidden_until_fg(void)
{
	tmux("display -p '#{alternate_on} #{cursor_flag}'");
	cr_expect_str_eq(screen, "0 1\n");
	type("fg");
	wait_for("q quit");
	tmux("send-keys q");
	wait_for("ready>\n");
}

Test(scope_terminal, suspending_gives_the_shell_its_screen_until_fg)
{
	type(LIVE "sleep 100");
	wait_for("━━");
	tmux("send-keys C-z");
	wait_for("Stopped");
	type("bg; sleep 0.3; echo slept$?");
	wait_for("slept0");
	expect_plot_hidden_until_fg();
}

/* Both write to "said" once they measure, and end with the shell that ran them. */
#define LIVE_PLOT "ktally scope -e page-faults -I 50ms -- sh linger $$"
#define LIVE_TABLE "ktally count -I 50ms -p $$"

static void expect_screen_kept_until_fg(const char *job, const char *drawn)
{
	char line[300];

	snprintf(line, sizeof(line), "%s 2>said & until [ -s said ]; do sleep 0.1; done; sleep 0.5",
		 job);
	type(line);
	type("echo slept$?");
	wait_for("slept0");
	cr_expect(strstr(screen, "until"), "%s", screen);
	type("fg");
	wait_for(drawn);
}

Test(scope_terminal, plot_started_in_the_background_leaves_the_shell_its_screen)
{
	expect_screen_kept_until_fg(LIVE_PLOT, "q quit");
}

Test(scope_terminal, table_started_in_the_background_leaves_the_shell_its_screen)
{
	expect_screen_kept_until_fg(LIVE_TABLE, "task-clock");
}

#define AS_PROCESS_1 "unshare --pid --fork --kill-child --mount-proc "

Test(scope_terminal, table_of_process_1_leaves_the_shell_its_screen)
{
	expect_screen_kept_until_fg(AS_PROCESS_1 "ktally count -I 50ms -p 1", "task-clock");
}

/* The kernel would repeat a change of the terminal's modes for ever, instead of stopping us. */
Test(scope_terminal, plot_of_process_1_waits_in_the_background)
{
	expect_screen_kept_until_fg(AS_PROCESS_1 LIVE "sh linger 1", "q quit");
	tmux("send-keys C-z");
	wait_for("Stopped");
	type("sleep 0.5; bg; sleep 0.5; echo state $(jobs | grep -c Running)");
	wait_for("state 1");
	expect_plot_hidden_until_fg();
}

static void expect_screen_kept_by_orphan(const char *job)
{
	char line[300];

	snprintf(line, sizeof(line),
		 "( (sleep 0.3; exec %s 2>said) & ); until [ -s said ]; do sleep 0.1; done; "
		 "sleep 0.5; echo slept$?",
		 job);
	type(line);
	wait_for("slept0");
	cr_expect(strstr(screen, "until"), "%s", screen);
}

Test(scope_terminal, table_whose_parent_has_ended_leaves_the_shell_its_screen)
{
	expect_screen_kept_by_orphan(LIVE_TABLE);
}

Test(scope_terminal, plot_whose_parent_has_ended_leaves_the_shell_its_screen)
{
	expect_screen_kept_by_orphan(LIVE_PLOT);
}

/* In a script, timeout(1) takes ktally out of the foreground group. */
static void expect_drawn_under_timeout(const char *command, const char *drawn)
{
	char job[200];

	snprintf(job, sizeof(job), "sh -c 'timeout 60 %s; true'", command);
	expect_screen_kept_until_fg(job, drawn);
}

Test(scope_terminal, plot_under_timeout_follows_the_job_of_its_script)
{
	expect_drawn_under_timeout(LIVE_PLOT, "page-faults/s");
}

Test(scope_terminal, table_under_timeout_follows_the_job_of_its_script)
{
	expect_drawn_under_timeout(LIVE_TABLE, "task-clock");
}

Test(scope_terminal, table_under_timeout_is_drawn_where_no_shell_controls_jobs)
{
	type("exec sh -c 'timeout 60 " LIVE_TABLE "; true'");
	wait_for("task-clock");
}

Test(scope_terminal, dumb_terminal_gets_a_plain_picture_and_no_wait)
{
	type("TERM=dumb " REPLAY "; echo status $?");
	wait_for("status 0");
	tmux("capture-pane -p -e");
	cr_expect(strstr(screen, "400 +") && !strchr(screen, '\033'), "%s", screen);
}
