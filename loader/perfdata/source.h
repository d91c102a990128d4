/* SPDX-License-Identifier: BSD-2-Clause */
/* Buffered reads of a file or pipe. Nothing is mapped, so a file that shrinks just ends early. */
#pragma once

#include "saved/input.h"

#define SOURCE_BUFFER_BYTES ((size_t)256 << 10)

struct source {
	int fd;
	bool owns_fd;
	bool seekable;
	int failure;	   /* the errno of a read that failed, or 0 */
	uint64_t base;	   /* where in `fd` the recording starts */
	uint64_t position; /* in the recording, of the next byte */
	uint64_t end;	   /* nothing is read from here on */
	uint8_t *buffer;
	size_t start; /* the unread part of the buffer */
	size_t filled;
};

/* Starts after the input's first bytes. With `must_seek`, a pipe is copied to a temporary file. */
int source_open(struct source *source, const struct input *input, bool must_seek,
		struct ktally_error *error);
void source_close(struct source *source);

/* These two need `seekable`. */
void source_seek(struct source *source, uint64_t position, uint64_t end);
bool source_read_at(struct source *source, uint64_t position, void *to, size_t size);

/* Tries to have `size` bytes at source_bytes(), and returns how many there are. */
size_t source_fill(struct source *source, size_t size);

static inline const uint8_t *source_bytes(const struct source *source)
{
	return source->buffer + source->start;
}

static inline void source_advance(struct source *source, size_t size)
{
	source->start += size;
	source->position += size;
}
