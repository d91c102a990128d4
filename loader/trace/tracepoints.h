/* SPDX-License-Identifier: BSD-2-Clause */
/* The tracepoints of a meter, and the one set of fields that all their records have. */
#pragma once

#include "trace/decode.h"

struct tracepoint {
	const char *name;
	uint64_t id;
	struct trace_format format;
	struct ktally_column *columns; /* for each field of the format */
	size_t *places;		       /* likewise: where it is among `values` */
};

/* Starts zeroed. */
struct tracepoints {
	struct arena arena;
	struct tracepoint *items;
	size_t count;
	struct ktally_field *values; /* fields of one name share a place */
	size_t value_count;
	const struct tracepoint *shown; /* whose fields are not null now */
	struct decoded *decoded;
};

/* `text` lists names and globs. `set` is to be freed whatever the result. */
int tracepoints_parse(struct tracepoints *set, const char *text, const char *sysfs,
		      struct ktally_error *error);
void tracepoints_free(struct tracepoints *set);

/* Sets `values` to those of a record. */
void tracepoints_decode(struct tracepoints *set, const struct tracepoint *tracepoint,
			const char *record, size_t size);
