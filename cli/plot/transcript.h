/* SPDX-License-Identifier: BSD-2-Clause */
/* What a command has printed, as lines that cannot steer a terminal. */
#pragma once

#include "base/buffer.h"
#include "plot/canvas.h"

/* When it is full, the older half goes. */
#define TRANSCRIPT_MAX_BYTES (16U << 20)

enum transcript_state {
	TRANSCRIPT_TEXT,
	TRANSCRIPT_ESCAPE,
	TRANSCRIPT_SEQUENCE, /* ESC [ */
	TRANSCRIPT_STRING,   /* ESC ], and the like */
};

/* Starts as all zero. */
struct transcript {
	struct buffer text; /* a NUL follows it */
	size_t line_start;
	uint64_t line_count; /* those begun so far */
	uint64_t dropped_bytes;
	enum transcript_state state;
	bool returned; /* the next character starts its line anew */
};

void transcript_add(struct transcript *transcript, const char *bytes, size_t size);
/* A rule, and below it the last lines. */
void transcript_draw(const struct transcript *transcript, struct canvas *canvas, int y, int height);
void transcript_write(const struct transcript *transcript, FILE *stream);
void transcript_free(struct transcript *transcript);
