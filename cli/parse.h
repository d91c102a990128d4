/* SPDX-License-Identifier: BSD-2-Clause */
/* Parsers for option values. They have no side effects, and allow spaces around a value. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PARSE_MILLISECOND_NS ((int64_t)1000000)
#define PARSE_SECOND_NS ((int64_t)1000000000)
#define PARSE_HOUR_NS (3600 * PARSE_SECOND_NS)
/* Small enough that deadlines can be added up without overflow. */
#define PARSE_MAX_DURATION_NS (100000 * PARSE_HOUR_NS)

/* A decimal whole number within [min, max]. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number);

/* "1.5s", "200 ms", or a bare number of `bare_unit_ns`. Rounds down to a nanosecond. */
bool parse_duration(const char *text, int64_t bare_unit_ns, int64_t *duration_ns);

/* "8192", "16K" or "16 KiB". */
bool parse_size(const char *text, uint64_t *bytes);

/* Takes one positive id off a list split by commas or spaces. `*list` is NULL after the last. */
bool parse_next_id(const char **list, int *id);

struct path_fields {
	const char *host;
	int pid;
	int rank; /* negative outside an MPI job */
};

/* Expands %h, %p, %r and %%. Returns NULL, or what is wrong. */
const char *parse_path_pattern(const char *pattern, const struct path_fields *fields, char *path,
			       size_t size);
