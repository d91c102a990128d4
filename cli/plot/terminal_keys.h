/* SPDX-License-Identifier: BSD-2-Clause */
/* What keys do to the view. */
#pragma once

#include "plot/terminal_picture.h"

/* Starts as all zero. */
struct keys {
	bool after_escape;
	bool in_sequence;
	/* Of the plot as it was last drawn. */
	double now_seconds;
	double range_seconds;
	size_t panel_count;
};

/* Takes one byte from the keyboard. Returns whether it asks to quit. */
bool keys_take(struct keys *keys, char byte, struct picture_view *view);
