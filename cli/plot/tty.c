// SPDX-License-Identifier: BSD-2-Clause
#include "plot/tty.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "job.h"

#define OPEN_FLAGS (O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

bool tty_open(struct tty *tty)
{
	/* It fails unless this is the controlling terminal. */
	bool controls = tcgetpgrp(STDOUT_FILENO) >= 0;

	*tty = (struct tty){.keyboard = -1};
	tty->queue = open_memstream(&tty->queued, &tty->queued_size);
	if (!tty->queue)
		return false;
	/* Opened anew, since O_NONBLOCK on standard output would reach the shell and the command.
	 */
	tty->output = open(controls ? "/dev/tty" : "/proc/self/fd/1", O_WRONLY | OPEN_FLAGS);
	tty->shares_output = tty->output < 0;
	if (tty->shares_output)
		tty->output = STDOUT_FILENO;
	if (controls)
		tty->keyboard = open("/dev/tty", O_RDONLY | OPEN_FLAGS);
	if (tty->keyboard < 0 && isatty(STDIN_FILENO))
		tty->keyboard = open("/proc/self/fd/0", O_RDONLY | OPEN_FLAGS);
	return true;
}

void tty_close(struct tty *tty)
{
	tty_release_keyboard(tty);
	if (tty->keyboard >= 0)
		close(tty->keyboard);
	if (!tty->shares_output)
		close(tty->output);
	fclose(tty->queue);
	free(tty->queued);
}

bool tty_in_foreground(const struct tty *tty)
{
	return job_has_terminal(tty->keyboard >= 0 ? tty->keyboard : tty->output);
}

void tty_take_keyboard(struct tty *tty)
{
	if (tty->keyboard < 0)
		return;
	if (!tty_in_foreground(tty)) {
		tty->has_keyboard = false;
		return;
	}
	if (!tty->has_keyboard && tcgetattr(tty->keyboard, &tty->modes_before))
		return;

	struct termios modes = tty->modes_before;

	modes.c_lflag &= ~(ICANON | ECHO);
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	/* These arrive as keys, so that the terminal can be put in order first. */
	modes.c_cc[VSUSP] = _POSIX_VDISABLE;
	modes.c_cc[VQUIT] = _POSIX_VDISABLE;
	tty->has_keyboard = !tcsetattr(tty->keyboard, TCSANOW, &modes);
}

void tty_release_keyboard(struct tty *tty)
{
	if (tty->has_keyboard && tty_in_foreground(tty))
		tcsetattr(tty->keyboard, TCSANOW, &tty->modes_before);
	tty->has_keyboard = false;
}

static ssize_t write_some(const struct tty *tty)
{
	int flags = tty->shares_output ? fcntl(tty->output, F_GETFL) : -1;

	if (flags >= 0)
		fcntl(tty->output, F_SETFL, flags | O_NONBLOCK);

	ssize_t written =
		write(tty->output, tty->queued + tty->sent_size, tty->queued_size - tty->sent_size);

	if (written < 0)
		written = -errno;
	if (flags >= 0)
		fcntl(tty->output, F_SETFL, flags);
	return written;
}

bool tty_send(struct tty *tty, int patience_ms)
{
	struct pollfd writable = {.fd = tty->output, .events = POLLOUT};

	fflush(tty->queue);
	while (tty->sent_size < tty->queued_size) {
		ssize_t written = write_some(tty);

		if (written > 0)
			tty->sent_size += written;
		else if (written != -EAGAIN && written != -EINTR)
			break; /* it has hung up */
		else if (!patience_ms || !poll(&writable, 1, patience_ms))
			return false;
	}
	rewind(tty->queue);
	tty->sent_size = 0;
	return true;
}
