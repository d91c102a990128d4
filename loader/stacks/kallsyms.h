/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's symbols, from a file in the format of /proc/kallsyms. */
#pragma once

#include "stacks/code_name.h"

struct kallsyms;

/* Takes over `fd`, and reads no further than _text. NULL when out of memory. */
struct kallsyms *kallsyms_open(int fd);
void kallsyms_close(struct kallsyms *kallsyms);

/* The address of _text, or 0 if addresses are hidden. */
uint64_t kallsyms_start(const struct kallsyms *kallsyms);
/* The first call reads the rest. Returns 0 or -ENOMEM. */
int kallsyms_find(struct kallsyms *kallsyms, uint64_t address, struct code_name *name);
