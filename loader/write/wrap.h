/* SPDX-License-Identifier: BSD-2-Clause */
/* Text that continues on indented lines. */
#pragma once

#include "base/buffer.h"

/*
 * Escapes `text` for a terminal and breaks it at spaces, starting in column `at`. A word that is
 * longer than a line stays whole, to be copied. A width of 0 is no limit. Returns the end column.
 */
size_t wrap_text(struct buffer *out, const char *text, size_t at, size_t indent, size_t width);
/* Ends the line and indents the next. Returns `indent`. */
size_t wrap_line(struct buffer *out, size_t indent);
