/* SPDX-License-Identifier: BSD-2-Clause */
/* The two wire types of Protocol Buffers that pprof's format uses. */
#pragma once

#include "base/buffer.h"

static inline void proto_varint(struct buffer *out, uint64_t number)
{
	char bytes[10];
	size_t length = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[length++] = (char)(number | 0x80);
	bytes[length++] = (char)number;
	buffer_add(out, bytes, length);
}

/* Zero is the default, and is left out. */
static inline void proto_number(struct buffer *out, uint64_t field, uint64_t number)
{
	if (!number)
		return;
	proto_varint(out, field << 3);
	proto_varint(out, number);
}

static inline void proto_bytes(struct buffer *out, uint64_t field, const char *bytes, size_t length)
{
	proto_varint(out, field << 3 | 2);
	proto_varint(out, length);
	buffer_add(out, bytes, length);
}

/* Moves a message or a packed list into `out`, and leaves `inner` empty for the next. */
static inline void proto_nest(struct buffer *out, uint64_t field, struct buffer *inner)
{
	proto_bytes(out, field, inner->bytes, inner->length);
	out->failed |= inner->failed;
	inner->length = 0;
}
