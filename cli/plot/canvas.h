/* SPDX-License-Identifier: BSD-2-Clause */
/* A grid of character cells, and the bytes that bring it to a terminal. */
#pragma once

#include "plot/plot.h"

/* A larger terminal is filled only this far. */
#define CANVAS_MAX_WIDTH 1000
#define CANVAS_MAX_HEIGHT 500

enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_BOLD,
	INK_ALERT,
	INK_BADGE,
	INK_CURVE, /* the first of PLOT_COLORS */
};

/* What the terminal can show. */
struct look {
	bool unicode;
	int colors; /* 0, 16 or 256 */
};

struct cell {
	uint32_t code : 24; /* 0 is the right half of a wide character */
	uint32_t ink : 8;
};

struct canvas {
	struct look look;
	int width;
	int height;
	struct cell *cells;
};

struct box {
	int x;
	int y;
	int width;
	int height;
};

struct look look_from_environment(void);

/* Leaves it blank. Returns false, and leaves it empty, when out of memory. */
bool canvas_resize(struct canvas *canvas, uint32_t width, uint32_t height);
void canvas_free(struct canvas *canvas);
void canvas_clear(struct canvas *canvas, int first_line, int line_count);

/* Puts `code`, or `ascii` where there is no Unicode. What lies outside is left out. */
void canvas_put(struct canvas *canvas, int x, int y, uint32_t code, char ascii, enum ink ink);
int canvas_text_width(const struct canvas *canvas, const char *text);
/* Any bytes, cut at the end to `room` columns. Returns the columns filled. */
int canvas_text(struct canvas *canvas, int x, int y, int room, const char *text, enum ink ink);
/* Likewise, but cut in the middle, since names tend to differ at their ends. */
int canvas_name(struct canvas *canvas, int x, int y, int room, const char *text, enum ink ink);

/* As lines of text; with `styled`, in their inks. */
void canvas_write(const struct canvas *canvas, FILE *stream, bool styled);
/* What turns `shown`, of the same size, into `canvas`. Updates `shown`. */
void canvas_write_changes(const struct canvas *canvas, struct canvas *shown, FILE *stream);
