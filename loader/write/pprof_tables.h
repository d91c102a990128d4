/* SPDX-License-Identifier: BSD-2-Clause */
/* What the samples of a pprof profile point to: strings, mappings, functions and locations. */
#pragma once

#include "base/buffer.h"
#include "base/dict.h"

/* An entry joins `out` at its first use. Running out of memory fails `out`. */
struct pprof_tables {
	struct buffer *out;
	struct dict strings;
	struct dict mappings;
	struct dict functions;
	struct dict locations;
	struct buffer text;
	struct buffer location;
	struct buffer inner;
};

void pprof_tables_begin(struct pprof_tables *tables, struct buffer *out);
/* Writes the mappings, whose flags are known only now, and frees the tables. */
void pprof_tables_end(struct pprof_tables *tables);

/* NULL is the empty string. */
uint64_t pprof_string(struct pprof_tables *tables, const char *text);
/* 0 for a frame without a binary. */
uint64_t pprof_mapping(struct pprof_tables *tables, const struct ktally_frame *frame);
/* Of one place in the code: its inlined frames, then the one that holds them. */
uint64_t pprof_location(struct pprof_tables *tables, const struct ktally_frame *const *frames,
			size_t count);
