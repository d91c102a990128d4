/* SPDX-License-Identifier: BSD-2-Clause */
/* Where reports go: stdout, a file, or a terminal that is redrawn. */
#pragma once

#include <limits.h>

#include "request.h"
#include "screen.h"
#include "spool.h"

struct output {
	const struct request *request;
	char path[PATH_MAX]; /* empty for stdout */
	FILE *stream;
	struct spool spool; /* used if its `is_over` is set before opening */
	FILE *spooled;	    /* in front of `stream`, or NULL */
	struct ktally_writer_options options;
	struct ktally_writer *writer; /* NULL while redrawing */
	struct screen screen;
	bool redraws;
	bool reader_left; /* the pipe was closed, which is no error */
};

bool output_has_format(const struct request *request, const char *format);
bool output_is_text(const struct request *request);
bool output_ends_with_report(const struct request *request);
bool output_is_stdout(const struct request *request);

/* Expands the pattern given to `option`. `host` is NULL for this one. */
int output_expand_path(const char *option, const char *pattern, const char *host,
		       char path[PATH_MAX]);

/* Checks the format and the file's name, and touches nothing. */
int output_prepare(struct output *output, const struct request *request);
/* After that, for reports from elsewhere: %h in the file's name is that host. */
int output_name_host(struct output *output, const char *host);
/* Checks the format again, once a file has told what it holds. */
int output_expect(struct output *output, uint32_t contents);
/* Creates or truncates the file. From here on, a closed pipe is no longer a signal. */
int output_open(struct output *output);
int output_write(struct output *output, const struct ktally_report *report, enum ktally_span span);
/* NULL flushes. */
int output_write_record(struct output *output, const struct ktally_record *record);
/* Returns `status`, or if that is 0 the status of closing. */
int output_close(struct output *output, int status);

/* Opens, writes every row in full, and closes. */
int output_listing(struct output *output, const struct ktally_report *report);

/* Says on stderr what a report lacks. */
void output_say_footer(const struct ktally_report *report);
/* Its null columns alone; `verb` is "is" or "was". */
void output_say_unmeasured(const struct ktally_report *report, const char *verb);
/* The status that --strict, if it was given, makes of a final report. */
int output_apply_strict(const struct request *request, const struct ktally_report *report);
/* Repeats on stderr what the final report lacks, where it could be missed. Applies --strict. */
int output_review(const struct output *output, const struct ktally_report *report);
