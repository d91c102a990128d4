// SPDX-License-Identifier: BSD-2-Clause
#include "scope/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"

/* Makes a blocked read start over. Nothing else here uses it. */
#define WAKE_SIGNAL SIGURG

struct feed {
	const char *name;
	int fd;
	struct stat identity;
	struct ktally_file *file;

	bool threaded;
	pthread_t thread;
	int ours; /* a byte on this pair of sockets hands over the fields below */
	int theirs;
	struct ktally_report *report;
	int result;
	struct ktally_error error;
};

static void read_report(struct feed *feed)
{
	feed->result = feed->file ? 0 : ktally_file_open(feed->fd, NULL, &feed->file, &feed->error);
	if (!feed->result)
		feed->result = ktally_file_read(feed->file, &feed->report, &feed->error);
}

static void *read_ahead(void *context)
{
	struct feed *feed = context;
	bool more;
	char turn;

	do {
		read_report(feed);
		more = feed->report;
	} while (send(feed->theirs, "", 1, MSG_NOSIGNAL) == 1 && more &&
		 read(feed->theirs, &turn, 1) == 1);
	return NULL;
}

static void on_wake(int number)
{
	(void)number;
}

/* Returns an errno. */
static int start_thread(struct feed *feed)
{
	const struct sigaction wake = {.sa_handler = on_wake, .sa_flags = SA_RESTART};
	sigset_t others, before;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return errno;
	feed->ours = ends[0];
	feed->theirs = ends[1];
	sigaction(WAKE_SIGNAL, &wake, NULL);
	sigfillset(&others);
	sigdelset(&others, WAKE_SIGNAL);
	pthread_sigmask(SIG_SETMASK, &others, &before);

	int code = pthread_create(&feed->thread, NULL, read_ahead, feed);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	feed->threaded = !code;
	return code;
}

static int open_input(struct feed *feed, const char *path)
{
	bool is_stdin = !strcmp(path, "-");

	feed->name = is_stdin ? "standard input" : path;
	feed->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (feed->fd < 0 || fstat(feed->fd, &feed->identity))
		return complain(STATUS_USAGE,
				"cannot read \"%.1000s\": %s; --replay takes what -I and --format "
				"json wrote, or - for a pipe",
				path, strerror(errno));
	if (isatty(feed->fd))
		return complain(STATUS_USAGE, "%s is a terminal; name a file, or pipe one in",
				feed->name);
	return 0;
}

int feed_open(struct feed **opened, const char *path)
{
	struct feed *feed = *opened = calloc(1, sizeof(*feed));

	if (!feed)
		return complain_memory();
	feed->ours = feed->theirs = -1;

	int status = open_input(feed, path);

	if (status || S_ISREG(feed->identity.st_mode))
		return status;

	int code = start_thread(feed);

	return code ? complain(STATUS_FAILED, "cannot read %s: %s; check ulimit -u and -n",
			       feed->name, strerror(code))
		    : 0;
}

int feed_fd(const struct feed *feed)
{
	return feed->ours;
}

int feed_next(struct feed *feed, struct ktally_report **report)
{
	char turn;

	*report = NULL;
	if (!feed->threaded)
		read_report(feed);
	else if (read(feed->ours, &turn, 1) != 1)
		return complain(STATUS_FAILED, "cannot read %s: %s", feed->name, strerror(errno));
	if (feed->result) {
		struct ktally_error named = {.code = feed->error.code};

		snprintf(named.message, sizeof(named.message), "%.200s: %s", feed->name,
			 feed->error.message);
		return complain_library(&named);
	}
	*report = feed->report;
	feed->report = NULL;
	if (feed->threaded)
		send(feed->ours, "", 1, MSG_NOSIGNAL);
	return 0;
}

bool feed_is_file(const struct feed *feed, const char *path)
{
	struct stat other;

	return S_ISREG(feed->identity.st_mode) && !stat(path, &other) &&
	       other.st_dev == feed->identity.st_dev && other.st_ino == feed->identity.st_ino;
}

const char *feed_name(const struct feed *feed)
{
	return feed->name;
}

/* A pipe may never end, so the thread is given a socket that has. */
static void end_thread(struct feed *feed)
{
	shutdown(feed->ours, SHUT_RDWR);
	dup2(feed->theirs, feed->fd);
	pthread_kill(feed->thread, WAKE_SIGNAL);
	pthread_join(feed->thread, NULL);
}

void feed_close(struct feed *feed)
{
	if (!feed)
		return;
	if (feed->threaded)
		end_thread(feed);
	if (feed->ours >= 0) {
		close(feed->ours);
		close(feed->theirs);
	}
	ktally_report_free(feed->report);
	ktally_file_close(feed->file);
	if (feed->fd >= 0)
		close(feed->fd);
	free(feed);
}
