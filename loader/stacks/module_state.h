/* SPDX-License-Identifier: BSD-2-Clause */
/* The inside of a module. */
#pragma once

#include "base/dict.h"
#include "base/memory.h"
#include "stacks/code_name.h"
#include "stacks/module.h"

/* Open addressing, at most half full. A slot without a site is free. */
struct site_cache {
	struct site_slot {
		uint64_t address;
		struct site *site;
	} * slots;
	size_t capacity; /* a power of two, or 0 */
	size_t count;
};

struct module_file {
	struct binary *binary;
	bool tables_read;
	int tables_error;
	const char *problem;
	struct source_lines *lines;
};

struct module {
	struct site_cache caches[SYMBOLS_NONE + 1];
	struct ktally_frame common; /* what all of its frames start from */
	const char *problem;

	/* At most one of these. */
	struct module_file *file;
	struct kallsyms *kallsyms;
	struct perf_map *jit;
	uint64_t jit_version; /* counts the changes to its file */
	uint32_t jit_hits;    /* since its file was last looked at */

	struct dict texts; /* each text once, with its demangled form if that was asked for */
	struct arena arena;
};

/* Returns 0 or -ENOMEM; damage becomes the file's problem. */
int module_read_tables(struct module_file *file);
/* Each gives NULL when out of memory. */
struct site *site_make(struct module *module, uint64_t address, enum symbol_mode mode);
/* `cached`, which may be NULL, if the perf map still says the same; else a new site. */
struct site *site_renew_jit(struct module *module, uint64_t address, struct site *cached);
