/* SPDX-License-Identifier: BSD-2-Clause */
/* libdw on a binary's DWARF, such that it maps no file and opens no other. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image.h"

#define MAX_TEXT_SECTIONS 8

struct debug_file {
	Elf *elf;
	Dwarf *dwarf;			       /* NULL if there is none, or it is too large */
	struct bytes texts[MAX_TEXT_SECTIONS]; /* the sections that strings may be in */
	size_t text_count;
};

struct debug_reader {
	struct debug_file own, shared;
	const char *problem; /* why there is DWARF that cannot be had, as a phrase; or NULL */
	bool abandoned;
};

/* Reads entries and line tables; not locations, macros or call frames. */
void debug_reader_open(struct debug_reader *reader, const struct binary *binary);
void debug_reader_close(struct debug_reader *reader);
/* Every use of libdw goes in a `work`. False, from then on, if libdw ran out of memory in one. */
bool debug_reader_run(struct debug_reader *reader, void (*work)(void *context), void *context);

/* Or NULL, as `attribute` may be. libdw does not check that a string ends within its section. */
const char *debug_reader_text(const struct debug_reader *reader, Dwarf_Attribute *attribute);
/* `*at` starts as 0. Goes by offset, as the newer calls open split DWARF by the paths in it. */
bool debug_next_unit(Dwarf *dwarf, Dwarf_Off *at, Dwarf_Die *unit);
