// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/source.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

/* 0 at the end, and after a failure. */
static size_t read_some(struct source *source, uint64_t position, void *to, size_t size)
{
	struct pollfd readable = {.fd = source->fd, .events = POLLIN};

	if (position > INT64_MAX / 2)
		return 0;
	for (;;) {
		ssize_t got = source->seekable ? pread(source->fd, to, size,
						       (off_t)(source->base + position))
					       : read(source->fd, to, size);

		if (got >= 0)
			return (size_t)got;
		if (errno == EAGAIN) {
			poll(&readable, 1, -1);
		} else if (errno != EINTR) {
			source->failure = errno;
			return 0;
		}
	}
}

static bool write_all(int fd, const uint8_t *bytes, size_t size)
{
	while (size) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes, size));

		if (written < 0)
			return false;
		bytes += written;
		size -= (size_t)written;
	}
	return true;
}

static int spool(struct source *source, const struct input *input, struct ktally_error *error)
{
	const char *directory = secure_getenv("TMPDIR") ?: "/tmp";
	char path[PATH_MAX];
	bool written;
	size_t size;
	int fd;

	snprintf(path, sizeof(path), "%s/ktally-XXXXXX", directory);
	fd = mkostemp(path, O_CLOEXEC);
	written = fd >= 0 && !unlink(path) && write_all(fd, input->start, input->start_size);
	while (written && (size = read_some(source, 0, source->buffer, SOURCE_BUFFER_BYTES)))
		written = write_all(fd, source->buffer, size);
	source->fd = fd;
	source->owns_fd = fd >= 0;
	source->seekable = true;
	if (!written)
		return fail(error, errno,
			    "cannot copy the pipe to a file in %s: %s; set TMPDIR, or name the "
			    "recording instead of piping it",
			    directory, strerror(errno));
	return 0;
}

int source_open(struct source *source, const struct input *input, bool must_seek,
		struct ktally_error *error)
{
	off_t offset = lseek(input->fd, 0, SEEK_CUR);
	struct stat status;

	*source = (struct source){
		.fd = input->fd,
		.position = input->start_size,
		.end = UINT64_MAX,
		.buffer = malloc(SOURCE_BUFFER_BYTES),
	};
	if (!source->buffer)
		return fail_memory(error);
	source->seekable = offset >= (off_t)input->start_size && !fstat(input->fd, &status) &&
			   S_ISREG(status.st_mode);
	if (source->seekable)
		source->base = (uint64_t)offset - input->start_size;
	return must_seek && !source->seekable ? spool(source, input, error) : 0;
}

void source_close(struct source *source)
{
	if (source->owns_fd)
		close(source->fd);
	free(source->buffer);
}

void source_seek(struct source *source, uint64_t position, uint64_t end)
{
	source->position = position;
	source->end = end;
	source->start = source->filled = 0;
}

bool source_read_at(struct source *source, uint64_t position, void *to, size_t size)
{
	for (size_t done = 0, got; done < size; done += got) {
		got = read_some(source, position + done, (uint8_t *)to + done, size - done);
		if (!got)
			return false;
	}
	return true;
}

size_t source_fill(struct source *source, size_t size)
{
	size_t have = source->filled - source->start;

	if (have >= size || source->position + have >= source->end)
		return have;
	memmove(source->buffer, source->buffer + source->start, have);
	source->start = 0;
	while (have < size && source->position + have < source->end) {
		uint64_t next = source->position + have, left = source->end - next;
		size_t room = SOURCE_BUFFER_BYTES - have;
		size_t got =
			read_some(source, next, source->buffer + have, left < room ? left : room);

		if (!got)
			source->end = next;
		have += got;
	}
	source->filled = have;
	return have;
}
