// SPDX-License-Identifier: BSD-2-Clause
#include "progress.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"
#include "screen.h"

#define PATIENCE_NS (500 * PARSE_MILLISECOND_NS)
#define REDRAW_NS (100 * PARSE_MILLISECOND_NS)
#define NEW_LINE_NS (5 * PARSE_SECOND_NS)
#define CLEAR_LINE "\r\033[K"

static const char *_Atomic notice;

struct progress progress_begin(const char *what)
{
	return (struct progress){.what = what, .redraws = screen_can_redraw(stderr)};
}

void progress_show(void *context, size_t done, size_t total)
{
	struct progress *progress = context;
	int64_t now_ns = monotonic_ns();

	if (!progress->due_ns)
		progress->due_ns = now_ns + PATIENCE_NS;
	if (now_ns < progress->due_ns || done >= total)
		return;
	progress->due_ns = now_ns + (progress->redraws ? REDRAW_NS : NEW_LINE_NS);
	progress->drawn = progress->redraws;
	if (progress->redraws)
		fprintf(stderr, CLEAR_LINE "ktally: %s: %zu of %zu\r", progress->what, done, total);
	else
		say("%s: %zu of %zu", progress->what, done, total);
}

void progress_end(struct progress *progress)
{
	if (progress->drawn)
		fputs(CLEAR_LINE, stderr);
	progress->drawn = false;
}

static void write_notice(int number)
{
	const char *line = notice;
	int saved_errno = errno;

	(void)number;
	if (line && write(STDERR_FILENO, line, strlen(line)) < 0)
		errno = saved_errno;
}

void progress_notice(const char *line)
{
	const struct sigaction action = {.sa_handler = write_notice, .sa_flags = SA_RESTART};

	notice = line;
	if (!sigaction(SIGALRM, &action, NULL))
		alarm(1);
}

void progress_cancel_notice(void)
{
	notice = NULL;
}
