// SPDX-License-Identifier: BSD-2-Clause
#include "signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"

/* Supervisors such as timeout(1) send a signal twice in a row; a person repeats it later. */
#define INSISTENCE_NS PARSE_SECOND_NS

static const int caught_signals[] = {SIGINT,  SIGTERM,	SIGHUP,	 SIGQUIT,
				     SIGCHLD, SIGWINCH, SIGCONT, 0};

static _Atomic int64_t stop_request_ns;
static atomic_int stop_request;
static atomic_bool from_keyboard;
static atomic_bool resized;
static atomic_bool caught;
static atomic_bool defers_insistence;
static atomic_int insistence;

void signals_die(int number)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	signal(number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	/* The first process of a pid namespace survives that. */
	_exit(STATUS_SIGNAL_BASE + number);
}

/* A plot reads the keys itself, and sends their signals to the process group. */
static bool is_from_keyboard(int number, const siginfo_t *info)
{
	return (number == SIGINT || number == SIGQUIT) &&
	       (info->si_code == SI_KERNEL || (number == SIGQUIT && info->si_pid == getpid()));
}

static void note_stop_request(int number, const siginfo_t *info)
{
	if (!stop_request) {
		stop_request_ns = monotonic_ns();
		from_keyboard = is_from_keyboard(number, info);
		stop_request = number;
	} else if (monotonic_ns() - stop_request_ns > INSISTENCE_NS) {
		/* The way out when the final report is stuck in a pipe that nobody reads. */
		if (!defers_insistence || insistence)
			signals_die(number);
		insistence = number;
	}
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)context;
	if (number == SIGWINCH || number == SIGCONT)
		resized = true;
	else if (number != SIGCHLD)
		note_stop_request(number, info);
	caught = true;
	errno = saved_errno;
}

static sigset_t caught_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (const int *number = caught_signals; *number; number++)
		sigaddset(&set, *number);
	return set;
}

static bool is_ignored(int number)
{
	struct sigaction current;

	return !sigaction(number, NULL, &current) && current.sa_handler == SIG_IGN;
}

void signals_restore_mortality(void)
{
	static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0};

	if (getpid() != 1)
		return;
	for (const int *number = fatal; *number; number++)
		if (!is_ignored(*number))
			signal(*number, signals_die);
}

void signals_catch(void)
{
	const struct sigaction action = {
		.sa_sigaction = on_signal,
		.sa_mask = caught_set(),
		.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP,
	};

	/* nohup is obeyed. An ignored SIGINT is not: scripts get that for every `ktally ... &`. */
	for (const int *number = caught_signals; *number; number++)
		if ((*number != SIGHUP && *number != SIGQUIT) || !is_ignored(*number))
			sigaction(*number, &action, NULL);
	sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

void signals_request_stop(int number)
{
	if (stop_request)
		return;
	stop_request_ns = monotonic_ns();
	stop_request = number;
}

int signals_stop_request(void)
{
	return stop_request;
}

void signals_defer_insistence(bool defer)
{
	defers_insistence = defer;
}

int signals_insistence(void)
{
	return insistence;
}

bool signals_came_from_keyboard(void)
{
	return from_keyboard;
}

bool signals_take_resize(void)
{
	return atomic_exchange(&resized, false);
}

void signals_poll(struct pollfd *fds, size_t count, int64_t deadline_ns)
{
	const sigset_t blocked = caught_set();
	sigset_t before;

	sigprocmask(SIG_BLOCK, &blocked, &before);

	int64_t left_ns = deadline_ns - monotonic_ns();
	struct timespec timeout = {0};

	if (!caught && left_ns > 0)
		timeout = (struct timespec){left_ns / PARSE_SECOND_NS, left_ns % PARSE_SECOND_NS};
	for (size_t i = 0; i < count; i++)
		fds[i].revents = 0;
	ppoll(fds, count, &timeout, &before);
	caught = false;
	sigprocmask(SIG_SETMASK, &before, NULL);
}
