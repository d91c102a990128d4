/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reading the JSON reports that ktally printed. A filter picks rows by their keys, as in
 * "cgroup=$CG/web cpu=1". "special=other" works too, "container=null" also matches a missing key,
 * and "*" matches every row.
 */
#pragma once

#include <json-c/json.h>

#include "sandbox.h"

/* Strictly: one object, in valid UTF-8, with no raw control character. */
json_object *printed_parse(const char *line);
/* A member that must be there, though it may be null. */
json_object *printed_member(json_object *object, const char *name);
int64_t printed_integer(json_object *object, const char *name);
int64_t printed_duration_ns(json_object *report);

/* NULL past the last row. */
json_object *printed_row_at(json_object *report, size_t index);
/* The one row that matches. */
json_object *printed_row(json_object *report, const char *filter_format, ...) PRINTF_LIKE(2);
int printed_count(json_object *report, const char *filter_format, ...) PRINTF_LIKE(2);
int64_t printed_sum(json_object *report, const char *column, const char *filter_format, ...)
	PRINTF_LIKE(3);
/* The sum of a column over the rows whose key equals that of `row`, from another report. */
int64_t printed_sum_like(json_object *report, const char *column, json_object *row);

/* A value that must be a measured integer. */
int64_t printed_value(json_object *row, const char *column);
/* A value that must be a number. */
double printed_real(json_object *row, const char *column);
int64_t printed_total(json_object *report, const char *column);
/* As text, or "null". */
const char *printed_key(json_object *row, const char *name);
/* The share of the time in which a row's column was really counted. */
double printed_coverage(json_object *row, const char *column);
bool printed_is_null(json_object *row, const char *column);
/* How often a row's calls failed with that errno; 0 if it is not listed. */
int64_t printed_errno(json_object *row, const char *name);
/* The calls in those buckets of a row's histogram that reach into low_ns..high_ns. */
int64_t printed_histogram(json_object *row, int64_t low_ns, int64_t high_ns);
/* 0 if the cause is not listed. */
int64_t printed_lost(json_object *report, const char *cause);
/* All of a report's notes, as one text. */
const char *printed_notes(json_object *report);

/* The column is null in the total and in every row. Returns the reason, which must be there. */
const char *expect_unmeasured(json_object *report, const char *column);
/* A report's "columns" has each of these names, and says whether it adds up. */
void expect_adds(json_object *columns, const char *const *names, size_t count, bool adds);
