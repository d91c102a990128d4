// SPDX-License-Identifier: BSD-2-Clause
#include "plot/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "clock.h"
#include "job.h"
#include "message.h"
#include "plot/terminal_keys.h"
#include "plot/transcript.h"
#include "plot/tty.h"
#include "screen.h"

/* The alternate screen, without a cursor and without wrapping. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[m\033[?7h\033[?25h\033[?1049l"
/* A terminal that knows these shows no half frame. */
#define BEGIN_FRAME "\033[?2026h"
#define END_FRAME "\033[?2026l"
#define ERASE_SCREEN "\033[m\033[H\033[J"

#define MILLISECOND_NS 1000000LL
#define SHORTEST_FRAME_NS (40 * MILLISECOND_NS)
#define LONGEST_FRAME_NS (2000 * MILLISECOND_NS)
/* Frames are this many times their cost apart: 0.25% of a core. */
#define COST_FACTOR 400
#define SHORTEST_RETRY_MS 2
#define LONGEST_RETRY_MS 250
#define HIDDEN_RETRY_MS 500
#define LEAVING_PATIENCE_MS 5000
#define SHELL_PATIENCE_MS 250

struct terminal {
	struct tty tty;
	struct canvas canvas;
	struct canvas shown;
	struct transcript transcript;
	struct keys keys;
	struct picture_view view;
	bool on_screen;
	bool had_keyboard; /* then the background means that the shell has the screen */
	bool must_refresh;
	bool view_changed;
	bool output_changed;
	/* Of the last frame. */
	uint64_t version;
	bool ended;
	int panel_lines;
	size_t panels_drawn;
	int64_t frame_ns;
	int64_t cost_ns;	 /* of drawing and sending it */
	int64_t earlier_cost_ns; /* of the frames before, smoothed */
	int retry_ms;		 /* 0 unless part of it is unsent */
};

static bool may_draw(const struct terminal *terminal)
{
	return terminal->tty.has_keyboard || terminal->tty.keyboard < 0 ||
	       (!terminal->had_keyboard && !job_is_in_background());
}

static void enter(struct terminal *terminal)
{
	tty_take_keyboard(&terminal->tty);
	terminal->had_keyboard |= terminal->tty.has_keyboard;

	bool wanted = may_draw(terminal);

	if (wanted != terminal->on_screen)
		fputs(wanted ? ENTER_SCREEN : LEAVE_SCREEN, terminal->tty.queue);
	terminal->on_screen = wanted;
}

static void leave(struct terminal *terminal)
{
	if (terminal->on_screen)
		fputs(ERASE_SCREEN LEAVE_SCREEN, terminal->tty.queue);
	terminal->on_screen = false;
	tty_release_keyboard(&terminal->tty);
}

int terminal_open(struct terminal **result)
{
	struct terminal *terminal = calloc(1, sizeof(*terminal));

	if (!terminal || !tty_open(&terminal->tty)) {
		free(terminal);
		return complain_memory();
	}
	fflush(stdout);
	terminal->canvas.look = look_from_environment();
	terminal_refresh(terminal);
	*result = terminal;
	return 0;
}

void terminal_refresh(struct terminal *terminal)
{
	terminal->must_refresh = true;
	enter(terminal);
}

/* All panels over the whole range, whatever the keys have chosen, with room for a prompt. */
static void queue_still(struct terminal *terminal, const struct plot *plot)
{
	struct screen_size size = screen_size(stdout);
	int height = MAX((int)size.height - 2, picture_least_height(plot));

	if (!plot->panel_count || !canvas_resize(&terminal->canvas, size.width, height))
		return;
	picture_draw_still(&terminal->canvas, plot, &(struct picture_view){0});
	canvas_write(&terminal->canvas, terminal->tty.queue, true);
}

void terminal_close(struct terminal *terminal, const struct plot *plot)
{
	if (!terminal)
		return;
	leave(terminal);
	transcript_write(&terminal->transcript, terminal->tty.queue);
	if (plot)
		queue_still(terminal, plot);
	tty_send(&terminal->tty, LEAVING_PATIENCE_MS);
	tty_close(&terminal->tty);
	transcript_free(&terminal->transcript);
	canvas_free(&terminal->canvas);
	canvas_free(&terminal->shown);
	free(terminal);
}

static int output_lines(const struct terminal *terminal)
{
	int height = terminal->canvas.height;

	if (!terminal->transcript.text.length || height < 12)
		return 0;
	return 1 + (int)MIN(terminal->transcript.line_count, (uint64_t)MIN(height / 8, 6));
}

static void compose(struct terminal *terminal, const struct plot *plot)
{
	struct canvas *canvas = &terminal->canvas;
	int notes = MIN(picture_note_lines(plot), canvas->height / 6);
	int output = output_lines(terminal);
	int lines = canvas->height - notes - output - 1;
	bool moved = !terminal->view.paused && plot->version != terminal->version;

	if (moved || terminal->view_changed || lines != terminal->panel_lines) {
		canvas_clear(canvas, 0, lines);
		terminal->panels_drawn = picture_draw_panels(canvas, lines, plot, &terminal->view);
		terminal->panel_lines = lines;
	}
	canvas_clear(canvas, lines, canvas->height);
	picture_draw_notes(canvas, lines, notes, plot);
	transcript_draw(&terminal->transcript, canvas, lines + notes, output);
	picture_draw_status(canvas, plot, &terminal->view, terminal->panels_drawn,
			    terminal->tty.has_keyboard);
}

static void queue_frame(struct terminal *terminal, const struct plot *plot)
{
	if (terminal->must_refresh) {
		struct screen_size size = screen_size(stdout);

		if (!canvas_resize(&terminal->canvas, size.width, size.height) ||
		    !canvas_resize(&terminal->shown, size.width, size.height))
			return;
		fputs(ERASE_SCREEN, terminal->tty.queue);
		terminal->must_refresh = false;
		terminal->view_changed = true;
	}
	compose(terminal, plot);
	fputs(BEGIN_FRAME, terminal->tty.queue);
	canvas_write_changes(&terminal->canvas, &terminal->shown, terminal->tty.queue);
	fputs(END_FRAME, terminal->tty.queue);
}

static int64_t processor_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * PARSE_SECOND_NS + used.tv_nsec;
}

/* Returns when to send the rest, or -1. A slow terminal gets fewer frames, never a backlog. */
static int send_frame(struct terminal *terminal, int64_t processor_before_ns)
{
	size_t sent_before = terminal->tty.sent_size;

	if (tty_send(&terminal->tty, 0))
		terminal->retry_ms = 0;
	else if (!terminal->retry_ms || terminal->tty.sent_size > sent_before)
		terminal->retry_ms = SHORTEST_RETRY_MS;
	else
		terminal->retry_ms = MIN(terminal->retry_ms * 2, LONGEST_RETRY_MS);
	terminal->cost_ns += processor_ns() - processor_before_ns;
	return terminal->retry_ms ? terminal->retry_ms : -1;
}

static int64_t next_frame_ns(const struct terminal *terminal)
{
	int64_t gap_ns = (terminal->earlier_cost_ns + terminal->cost_ns) / 2 * COST_FACTOR;

	return terminal->frame_ns + MIN(MAX(gap_ns, SHORTEST_FRAME_NS), LONGEST_FRAME_NS);
}

static int draw_frame(struct terminal *terminal, const struct plot *plot, int64_t now_ns)
{
	int64_t before_ns = processor_ns();

	queue_frame(terminal, plot);
	terminal->frame_ns = now_ns;
	terminal->earlier_cost_ns = (terminal->earlier_cost_ns + terminal->cost_ns) / 2;
	terminal->cost_ns = 0;
	terminal->version = plot->version;
	terminal->ended = plot->ended;
	terminal->view_changed = terminal->output_changed = false;
	terminal->keys.now_seconds = plot->now_seconds;
	terminal->keys.range_seconds = plot->range_seconds;
	terminal->keys.panel_count = plot->panel_count;
	return send_frame(terminal, before_ns);
}

/* No signal tells a running job that a shell has given it the terminal, or has taken that back. */
static void follow_shell(struct terminal *terminal)
{
	if (terminal->tty.keyboard >= 0 &&
	    (tty_in_foreground(&terminal->tty) != terminal->tty.has_keyboard ||
	     (!terminal->on_screen && may_draw(terminal))))
		terminal_refresh(terminal);
}

int terminal_draw(struct terminal *terminal, const struct plot *plot)
{
	follow_shell(terminal);
	if (terminal->retry_ms && send_frame(terminal, processor_ns()) >= 0)
		return terminal->retry_ms;
	if (!terminal->on_screen) {
		tty_send(&terminal->tty, 0);
		return HIDDEN_RETRY_MS;
	}

	bool urgent =
		terminal->must_refresh || terminal->view_changed || plot->ended != terminal->ended;
	int64_t now_ns = monotonic_ns();

	if (!urgent && plot->version == terminal->version && !terminal->output_changed)
		return -1;
	if (!urgent && now_ns < next_frame_ns(terminal))
		return (int)((next_frame_ns(terminal) - now_ns) / MILLISECOND_NS) + 1;
	return draw_frame(terminal, plot, now_ns);
}

int terminal_fd(const struct terminal *terminal)
{
	return terminal->tty.has_keyboard ? terminal->tty.keyboard : -1;
}

/* To the whole job, as the terminal would have sent it. */
static void pass_on_signal(struct terminal *terminal, int number)
{
	leave(terminal);
	tty_send(&terminal->tty, LEAVING_PATIENCE_MS);
	kill(0, number);
	/* Process 1 cannot be stopped, and the shell needs a moment to see that its parent was. */
	if (number == SIGTSTP && getpid() == 1)
		usleep(SHELL_PATIENCE_MS * 1000);
	terminal_refresh(terminal);
}

bool terminal_take_keys(struct terminal *terminal)
{
	const cc_t *special = terminal->tty.modes_before.c_cc;
	unsigned char bytes[256];

	follow_shell(terminal);
	if (!terminal->tty.has_keyboard)
		return false;

	ssize_t count = read(terminal->tty.keyboard, bytes, sizeof(bytes));

	/* With a terminal that has hung up, nobody is left to press q. */
	if (count <= 0)
		return !count || (errno != EAGAIN && errno != EINTR);
	for (ssize_t i = 0; i < count; i++) {
		if (bytes[i] == _POSIX_VDISABLE)
			continue;
		if (bytes[i] == special[VSUSP] || bytes[i] == special[VQUIT])
			pass_on_signal(terminal, bytes[i] == special[VSUSP] ? SIGTSTP : SIGQUIT);
		else if (bytes[i] == '\f')
			terminal_refresh(terminal);
		else if (keys_take(&terminal->keys, (char)bytes[i], &terminal->view))
			return true;
	}
	terminal->view_changed = true;
	return false;
}

void terminal_add_output(struct terminal *terminal, const char *bytes, size_t size)
{
	transcript_add(&terminal->transcript, bytes, size);
	terminal->output_changed = true;
}
