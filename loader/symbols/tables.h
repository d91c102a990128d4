/* SPDX-License-Identifier: BSD-2-Clause */
/* The inside of a binary, and the readers of the tables that fill it. */
#pragma once

#include "symbols/image.h"

#define MAX_PLTS 8

/* Where an entry comes from. At one address, the lowest names the function. */
enum origin {
	ORIGIN_GLOBAL,
	ORIGIN_WEAK,
	ORIGIN_LOCAL,
	ORIGIN_GO,
	ORIGIN_UNWIND,
};

/* What one table says about one address. */
struct entry {
	struct code_range range;
	const char *name;
	const char *version;
	uint32_t function;    /* its index, once entries are merged */
	uint32_t source_file; /* tells static functions of one name apart; 0 for the others */
	uint8_t origin;
	bool old_version;
	bool superseded; /* an old version, which is shown with it, as there is a default too */
	bool indirect;
	bool go_assembly;
};

struct binary {
	enum machine machine;
	struct image image;
	struct image debug;	   /* its fd is -1 if there is none */
	struct image shared_debug; /* what dwz moved out of several debug files; likewise */
	struct arena arena;

	struct entry *entries; /* by address, once merged */
	size_t entry_count;
	uint64_t name_bytes;
	struct function *functions;
	size_t function_count;

	const char **imports;
	size_t import_count;
	const char **needed;
	size_t needed_count;
	struct code_range plts[MAX_PLTS];
	size_t plt_count;

	struct bytes relocations;
	bool has_symtab;
	bool has_soname;
	bool is_pie;
	bool is_go;
	int go_release; /* the 19 of go1.19.8, or 0 */
};

/* All of these return 0, -ENOMEM, -EINVAL for damage, or -EFBIG past a limit. */

/* Leaves out what is not in the binary's code. */
int entries_add(struct binary *binary, struct entry entry);
/* Names may overlap in the file, so their total length has a limit of its own. */
int entries_charge_name(struct binary *binary, const char *name);
/* Sorts the entries and makes the functions. */
int entries_merge(struct binary *binary);

int symtab_read(struct binary *binary, struct image *image);
int dynamic_read(struct binary *binary);
int eh_frame_read(struct binary *binary);
/* Also -ENOENT, if there is none of a known layout. */
int go_table_read(struct binary *binary);

/* Sets `is_go` and `go_release`. */
void go_detect(struct binary *binary);
/* The address that the offsets in the function table at `table` count from, or 0. */
uint64_t go_text_start(const struct binary *binary, uint64_t table, uint64_t names);
/* Where a goroutine's id is in that release's struct g, or -1. */
int go_id_offset_of_release(int release);

/* Opens `debug` and `shared_debug`, if there are such files. */
void debug_files_find(struct binary *binary, const char *path, int root_fd);
