// SPDX-License-Identifier: BSD-2-Clause
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "signals.h"

#define STALL_MS 100

/* Returns less than `size` if the reader stalls or a signal comes, and -1 on an error. */
static ssize_t send_until_stall(const struct spool *spool, const char *bytes, size_t size)
{
	struct pollfd room = {.fd = spool->fd, .events = POLLOUT};
	size_t done = 0;

	do {
		ssize_t sent = spool->is_socket
				       ? send(spool->fd, bytes + done, size - done, MSG_DONTWAIT)
				       : write(spool->fd, bytes + done, size - done);

		if (sent < 0 && errno != EAGAIN)
			return -1;
		done += sent < 0 ? 0 : (size_t)sent;
	} while (done < size && poll(&room, 1, STALL_MS) > 0);
	return (ssize_t)done;
}

static bool keep(struct spool *spool, const char *bytes, size_t size)
{
	buffer_add(&spool->kept, bytes, size);
	return !spool->kept.failed;
}

/* stdio takes 0 for an error. */
static ssize_t spool_write(void *cookie, const char *bytes, size_t size)
{
	struct spool *spool = cookie;
	size_t done = 0;

	while (!spool->kept.length && done < size) {
		ssize_t sent = send_until_stall(spool, bytes + done, size - done);

		if (sent < 0)
			return 0;
		done += (size_t)sent;
		if (done < size && spool->is_over(spool->context))
			break;
	}
	return done >= size || keep(spool, bytes + done, size - done) ? (ssize_t)size : 0;
}

/* Returns an errno. */
static int send_kept(const struct spool *spool)
{
	int64_t waiting_since_ns = monotonic_ns();

	for (size_t done = 0; done < spool->kept.length;) {
		ssize_t sent = send_until_stall(spool, spool->kept.bytes + done,
						spool->kept.length - done);

		if (sent < 0)
			return errno;
		done += (size_t)sent;
		if (sent || !signals_stop_request())
			waiting_since_ns = monotonic_ns();
		if (monotonic_ns() - waiting_since_ns > SPOOL_PATIENCE_SECONDS * PARSE_SECOND_NS)
			return ETIMEDOUT;
	}
	return 0;
}

static int spool_close(void *cookie)
{
	struct spool *spool = cookie;
	int code = send_kept(spool);

	free(spool->kept.bytes);
	spool->kept = (struct buffer){0};
	if (!spool->is_socket)
		close(spool->fd);
	errno = code;
	return code ? EOF : 0;
}

FILE *spool_open(struct spool *spool, int fd)
{
	const cookie_io_functions_t functions = {.write = spool_write, .close = spool_close};
	struct stat file;
	char path[32];

	if (fstat(fd, &file) || !(S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)) ||
	    (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return NULL;
	/* O_NONBLOCK on `fd` itself would also reach the command and the shell, which share it. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	spool->is_socket = S_ISSOCK(file.st_mode);
	spool->fd = spool->is_socket ? fd : open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (spool->fd < 0)
		return NULL;

	FILE *stream = fopencookie(spool, "w", functions);

	if (!stream)
		spool_close(spool);
	return stream;
}
