/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "base/buffer.h"
#include "ktally.h"

/* Draws the row's histogram, which has a bucket, as bars. A `width` of 0 is no limit. */
void chart_write(struct buffer *out, const struct ktally_row *row, size_t width);
