/* SPDX-License-Identifier: BSD-2-Clause */
/* Bounded reads of small files. Each returns 0 or a negative errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Reads a whole regular file into a NUL-terminated buffer that the caller frees. A FIFO or device
 * is refused without blocking, and a file over `limit` bytes gives -EFBIG. `size` may be NULL.
 */
int file_read(const char *path, size_t limit, char **text, size_t *size);
/* The same for a path that the user gave, which may be a pipe, and so may block. */
int file_read_stream(const char *path, size_t limit, char **text, size_t *size);

/* The start of a one-line file such as those in sysfs, without trailing white space. */
int file_read_line(char *line, size_t size, const char *path_format, ...)
	__attribute__((format(printf, 3, 4)));

/* A file that holds one integer, in decimal or with 0x. */
int file_read_integer(int64_t *value, const char *path_format, ...)
	__attribute__((format(printf, 2, 3)));
