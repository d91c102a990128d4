/* SPDX-License-Identifier: BSD-2-Clause */
/* Frames and branches as words, for the formats that have no structure of their own for them. */
#pragma once

#include "base/buffer.h"

/* These add names as they are, for the caller to escape. */

/* The function, or for code without a name its file, as in "[libfoo.so]". */
void frame_name(struct buffer *out, const struct ktally_frame *frame);
/* "parse+0x1f (/bin/app) parse.c:12", with what is known of that; else from the address. */
void frame_describe(struct buffer *out, const struct ktally_frame *frame);
/* "parse+0x1f -> lex+0x0 mispredicted cycles=12" */
void branch_describe(struct buffer *out, const struct ktally_branch *branch);

/* How far into its function a frame is. An inlined function has no start to count from. */
static inline bool frame_offset(const struct ktally_frame *frame, uint64_t *offset)
{
	*offset = frame->binary_address - frame->function_start;
	return frame->function && !frame->inlined && frame->function_start &&
	       frame->binary_address >= frame->function_start;
}
