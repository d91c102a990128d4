/* SPDX-License-Identifier: BSD-2-Clause */
/* Words on stderr about steps that turn out to take long. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress {
	const char *what;
	int64_t due_ns; /* nothing is shown before this; 0 until the first step */
	bool redraws;
	bool drawn;
};

struct progress progress_begin(const char *what);
/* Fits ktally_funcs_options.progress, with a struct progress as the context. */
void progress_show(void *context, size_t done, size_t total);
void progress_end(struct progress *progress);

/* Writes `line` as it is, unless cancelled within a second. For calls that report no progress. */
void progress_notice(const char *line);
void progress_cancel_notice(void);
