/* SPDX-License-Identifier: BSD-2-Clause */
/* Running `ktally funcs` on the programs of tests/workloads/timed/. */
#pragma once

#include "harness.h"

/* What each of those programs exits with. */
#define TIMED_STATUS 7

/* Exactly one row is of that function, and has this many completed and unfinished calls. */
#define expect_timed(report, function, calls, unfinished)                                          \
	do {                                                                                       \
		json_object *timed = timed_row(report, function);                                  \
		expect_equal(printed_value(timed, "calls"), calls);                                \
		expect_equal(printed_value(timed, "unfinished"), unfinished);                      \
	} while (0)

json_object *timed_row(json_object *report, const char *function);
/* The path of a program or library. */
const char *timed_path(const char *name);

/* Runs the command alone and under `ktally funcs ARGUMENTS`: output and status must not differ. */
json_object *timed_report(const char *command, const char *arguments_format, ...) PRINTF_LIKE(2);
/* The same command as a run, for its records and intervals. */
struct run *timed_run(const char *command, const char *arguments_format, ...) PRINTF_LIKE(2);

/* Returns once it has said "done". A C program that ends with "serve 0" then takes actor_do(). */
struct child *timed_start(const char *format, ...) PRINTF_LIKE(1);
/* Lets it end; its last line must be what `command` prints alone. */
void timed_finish(struct child *program, const char *command);

/*
 * For a program or library that a run with -I has yet to discover: has it perform "`step` 1" until
 * that is seen, and then "`step` 1000". Those must all be counted, and missed ones admitted.
 */
json_object *timed_expect_once_probed(struct run *run, struct child *program, const char *step);
