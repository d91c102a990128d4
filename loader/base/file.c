// SPDX-License-Identifier: BSD-2-Clause
#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_regular(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat info;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
		return fd;
	close(fd);
	return -EINVAL;
}

/* Files in proc and sysfs do not tell their size, so this reads until the end. */
static int read_to_end(int fd, size_t limit, char **text, size_t *used)
{
	size_t capacity = 0;

	for (;;) {
		ssize_t got;

		if (*used + 1 >= capacity) {
			char *larger;

			capacity = capacity ? capacity * 2 : 4096;
			larger = realloc(*text, capacity);
			if (!larger)
				return -ENOMEM;
			*text = larger;
		}
		got = read(fd, *text + *used, capacity - *used - 1);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -errno;
		*used += (size_t)got;
		(*text)[*used] = '\0';
		if (*used > limit)
			return -EFBIG;
		if (got == 0)
			return 0;
	}
}

/* Takes over `fd`, which may be a negative errno. */
static int read_and_close(int fd, size_t limit, char **text, size_t *size)
{
	size_t used = 0;
	int err;

	*text = NULL;
	if (fd < 0)
		return fd;
	err = read_to_end(fd, limit, text, &used);
	close(fd);
	if (err) {
		free(*text);
		*text = NULL;
	} else if (size) {
		*size = used;
	}
	return err;
}

int file_read(const char *path, size_t limit, char **text, size_t *size)
{
	return read_and_close(open_regular(path), limit, text, size);
}

int file_read_stream(const char *path, size_t limit, char **text, size_t *size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return read_and_close(fd < 0 ? -errno : fd, limit, text, size);
}

__attribute__((format(printf, 3, 0))) static int read_line(char *line, size_t size,
							   const char *path_format, va_list args)
{
	char path[PATH_MAX];
	ssize_t length;
	int fd, err;

	line[0] = '\0';
	if ((size_t)vsnprintf(path, sizeof(path), path_format, args) >= sizeof(path))
		return -ENAMETOOLONG;
	fd = open_regular(path);
	if (fd < 0)
		return fd;
	length = read(fd, line, size - 1);
	err = length < 0 ? -errno : 0;
	close(fd);
	while (length > 0 && isspace((unsigned char)line[length - 1]))
		length--;
	line[length > 0 ? length : 0] = '\0';
	return err;
}

int file_read_line(char *line, size_t size, const char *path_format, ...)
{
	va_list args;
	int err;

	va_start(args, path_format);
	err = read_line(line, size, path_format, args);
	va_end(args);
	return err;
}

int file_read_integer(int64_t *value, const char *path_format, ...)
{
	char line[64], *end;
	va_list args;
	int err;

	va_start(args, path_format);
	err = read_line(line, sizeof(line), path_format, args);
	va_end(args);
	if (err)
		return err;
	errno = 0;
	*value = strtoll(line, &end, line[0] == '0' && line[1] == 'x' ? 16 : 10);
	return errno || end == line || *end ? -EINVAL : 0;
}
