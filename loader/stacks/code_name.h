/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdint.h>

/* What a table of symbols says about an address. What is not known is NULL or 0. */
struct code_name {
	const char *symbol;
	const char *owner; /* in the kernel: "[NAME]" of a module, or "[bpf]" */
	uint64_t start;
	uint64_t end;
};
