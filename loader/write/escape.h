/* SPDX-License-Identifier: BSD-2-Clause */
/* Names from the traced system are any bytes. These keep them text, wherever they are written. */
#pragma once

#include "base/buffer.h"

/* A JSON string with its quotes, in valid UTF-8. */
void escape_json(struct buffer *out, const char *text);

/* One CSV field, on one line, that a spreadsheet does not take for a formula. */
void escape_csv(struct buffer *out, const char *text);

/* Control characters, direction marks and invalid bytes become \xNN. */
void escape_terminal(struct buffer *out, const char *text);
/* The terminal columns that escape_terminal() fills. */
size_t escape_width(const char *text);
/* Likewise, cut in the middle if it is wider than `width`. Returns the columns filled. */
size_t escape_shortened(struct buffer *out, const char *text, size_t width);
