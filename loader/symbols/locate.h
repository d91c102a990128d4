/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding the files that processes run, or will. */
#pragma once

#include <sys/types.h>

#include "ktally.h"

/* Valid during a visit. */
struct found_file {
	int fd;		   /* open for reading, on a regular file */
	int root_fd;	   /* the root directory of whoever runs it */
	const char *path;  /* below that root, with links resolved */
	const char *alias; /* the name by which it was asked for, such as a soname, or NULL */
};

/* A non-zero return ends the walk, and is passed on. */
typedef int found_file_visit(void *context, const struct found_file *file);

/* "[BINARY:]GLOB". A "::" belongs to the glob. `binary` is empty if there is none. */
struct function_spec {
	char binary[4096];
	char glob[4096];
};

int function_spec_parse(struct function_spec *spec, const char *text, struct ktally_error *error);

/* Whether a BINARY without a slash means that file: "libc" and "c" mean /lib/libc.so.6. Globs too.
 */
bool short_name_matches(const char *short_name, const char *path);

/*
 * Each file that a process has mapped executable, the program first: the very file, also if it is
 * deleted or in another mount namespace. `wanted` may spare the opening, and may be NULL. Gives
 * -ESRCH if the process is gone, and -EACCES if it may not be looked at.
 */
struct mapped_file {
	dev_t device; /* as /proc and perf give them, which fstat need not */
	ino_t inode;
	const char *path;
	const char *alias; /* as in the found_file: for the program its comm, else NULL */
};

int locate_mapped(int pid, bool (*wanted)(void *context, const struct mapped_file *file),
		  found_file_visit *visit, void *context);

/*
 * What running `program` here would load at its start: itself (for a script, its interpreter), and
 * the libraries that ld.so would find for it in our environment. Nothing is executed.
 */
int locate_for_program(const char *program, found_file_visit *visit, void *context);

/*
 * What a BINARY means in the root of process `pid`, or in ours if that is 0: a path, never leaving
 * that root; else a short name in PATH and the library directories, and with a `program`, also
 * beside it and in its run path. Visits nothing if there is none.
 */
int locate_named(const char *binary, int pid, const char *program, found_file_visit *visit,
		 void *context);
