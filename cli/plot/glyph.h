/* SPDX-License-Identifier: BSD-2-Clause */
/* Untrusted bytes as characters that a terminal shows and does not obey. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define GLYPH_MAX_BYTES 4

struct glyph {
	uint32_t code; /* '?' for a control character, or a byte that is not UTF-8 */
	int width;     /* 0 to 2 columns */
};

/* Reads one from text that ends with a NUL, and moves past it. */
struct glyph glyph_next(const char **text);
/* Returns how many bytes it wrote. */
size_t glyph_encode(char *bytes, uint32_t code);
