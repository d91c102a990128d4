// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/guarded_dwarf.h"

#include <setjmp.h>

/* The handler has no argument. */
static _Thread_local jmp_buf *way_out;

__attribute__((noreturn)) static void leave(void)
{
	longjmp(*way_out, 1);
}

Dwarf *guarded_dwarf_begin(Elf *elf)
{
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	if (dwarf)
		dwarf_new_oom_handler(dwarf, leave);
	return dwarf;
}

bool guarded_dwarf_run(void (*work)(void *context), void *context)
{
	jmp_buf here;

	if (setjmp(here)) {
		way_out = NULL;
		return false;
	}
	way_out = &here;
	work(context);
	way_out = NULL;
	return true;
}
