/* SPDX-License-Identifier: BSD-2-Clause */
/* Other programs, as independent readers of what ktally writes. */
#pragma once

/* Skips the test unless the program is on PATH. */
void tool_require(const char *program);
/* Runs a shell command, which must succeed. Returns stdout and stderr, to be freed. */
char *tool_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Turns each run of spaces into one, in place, so that a check need not know a table's widths. */
char *tool_squeeze(char *text);
