/* SPDX-License-Identifier: BSD-2-Clause */
/* From an address to its source lines and inlined calls, by DWARF. */
#pragma once

#include "symbols/binary.h"

#define MAX_SOURCE_PLACES 256

/* What is not known is NULL or 0. The texts last as long as the source_lines. */
struct source_place {
	const char *symbol;    /* of the function; mangled if DWARF has that */
	const char *directory; /* to put before `file` */
	const char *file;
	uint32_t line;
	uint32_t first_line;
};

struct source_lines;

/* NULL when out of memory. The binary must outlast it, and need have no DWARF. */
struct source_lines *source_lines_open(const struct binary *binary);
void source_lines_close(struct source_lines *lines);

/* Innermost first; all but the last are inlined. Returns their number, maybe 0, or -ENOMEM. */
int source_lines_find(struct source_lines *lines, uint64_t address,
		      struct source_place places[MAX_SOURCE_PLACES]);
/* Why the binary's DWARF gives no places, or no more, as a phrase. Or NULL. */
const char *source_lines_problem(const struct source_lines *lines);
