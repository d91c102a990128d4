/* SPDX-License-Identifier: BSD-2-Clause */
/* Running any verb of ktally. Arguments are shell words, and start with the verb. */
#pragma once

#include <json-c/json.h>

#include "child.h"

#define MEASURING "ktally: measuring"

struct run {
	struct child *child;
	json_object **intervals; /* those read so far */
	size_t interval_count;
	json_object **records; /* likewise */
	size_t record_count;
	json_object *final;
};

/* Starts ktally with JSON output, and returns once it is measuring. */
struct run *run_start(const char *format, ...) PRINTF_LIKE(1);
/* The same for a child that was started in another way. */
struct run *run_adopt(struct child *child);

json_object *run_next_interval(struct run *run);
/* Returns the index of the next interval: all before the call is in earlier ones, none after. */
size_t run_fence(struct run *run);

/* These return the final report, of a run that ends by itself or by SIGINT. */
json_object *run_finish(struct run *run, int status);
json_object *run_stop(struct run *run);
/* A whole run that ends by itself, with status 0. */
json_object *run_report(const char *format, ...) PRINTF_LIKE(1);

/* The command exits with `status`, prints no report, and gives one message that has `mention`. */
void run_expect_refusal(int status, const char *mention, const char *command_format, ...)
	PRINTF_LIKE(3);

/* The words that start ktally without root, with this mask of capabilities. It can run ./actor. */
const char *run_as_nobody(uint64_t capabilities);

/* The "status", "detail" or "fix" of one check in the doctor's report; "" for null. */
const char *run_diagnosis(json_object *report, const char *check, const char *column);
/* The report of a whole command line, such as "ktally doctor", that measures nothing. */
json_object *run_once(const char *format, ...) PRINTF_LIKE(1);
