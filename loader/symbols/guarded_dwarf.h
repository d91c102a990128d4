/* SPDX-License-Identifier: BSD-2-Clause */
/* libdw prints and exits when a Dwarf's pool gets no memory, unless its handler jumps away. */
#pragma once

#include <elfutils/libdw.h>

#define GUARDED_DWARF_STARVED "libdw ran out of memory"

/* Or NULL. Whatever may allocate for it must be called within guarded_dwarf_run(). */
Dwarf *guarded_dwarf_begin(Elf *elf);
/*
 * False if memory ran out, which ends `work` where it is. The Dwarf must then be neither used nor
 * ended: libdw may have lost its list of pools, and some builds abort on a lock that is still held.
 */
bool guarded_dwarf_run(void (*work)(void *context), void *context);
