/* SPDX-License-Identifier: BSD-2-Clause */
/* A plot in the terminal. */
#pragma once

#include "plot/plot.h"

struct terminal;

/* Takes over standard output, which passes screen_can_redraw(), and its keyboard. Returns a status.
 */
int terminal_open(struct terminal **terminal);
/* Gives the terminal back, and leaves the last picture and the command's output on it. */
void terminal_close(struct terminal *terminal, const struct plot *plot);

/* Draws what has changed. Returns in how many milliseconds it wants another call, or -1. */
int terminal_draw(struct terminal *terminal, const struct plot *plot);
/* After SIGWINCH or SIGCONT. */
void terminal_refresh(struct terminal *terminal);

/* Readable when a key was pressed; -1 without a keyboard, as while in the background. */
int terminal_fd(const struct terminal *terminal);
/* Returns whether the user wants to quit. On Ctrl-Z it stops the job, and returns once resumed. */
bool terminal_take_keys(struct terminal *terminal);

/* What the command or ktally has printed, to be shown below the plot. */
void terminal_add_output(struct terminal *terminal, const char *bytes, size_t size);

/* One picture of that many columns and lines, with no escape sequences. */
void plot_write_text(const struct plot *plot, FILE *stream, uint32_t width, uint32_t height);
