/* SPDX-License-Identifier: BSD-2-Clause */
/* What an ELF file asks of the dynamic loader. */
#pragma once

#include "symbols/locate_root.h"

/* The texts are in an arena, and NULL if the file has none. */
struct needs {
	const char *interpreter;
	const char *soname;
	const char *rpath;
	const char *runpath;
	struct path_list libraries;
};

/* The ELF class and machine in one number; 0 if the file is no ELF program or library. */
uint32_t needs_architecture(int fd);
uint32_t needs_own_architecture(void);

/* Fills a zeroed struct with as much as can be read. */
void needs_read(struct needs *needs, int fd, struct arena *arena);
