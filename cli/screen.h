/* SPDX-License-Identifier: BSD-2-Clause */
/* Text reports redrawn in place on a terminal. */
#pragma once

#include "ktally.h"

struct screen_size {
	uint32_t width;
	uint32_t height;
};

struct screen {
	FILE *stream;
	bool drawn;
	bool was_in_foreground;
};

/* Whether `stream` is a terminal that can move its cursor. */
bool screen_can_redraw(FILE *stream);
struct screen_size screen_size(FILE *stream);
/* Whether we are in the background, where a frame would erase the shell's work. */
bool screen_is_taken(struct screen *screen);

/*
 * Replaces the last frame. With `fit`, it shows no more rows than the screen holds, whatever
 * `options.top` allows. Returns 0 or a negative errno.
 */
int screen_draw(struct screen *screen, const struct ktally_report *report,
		struct ktally_writer_options options, bool fit);
