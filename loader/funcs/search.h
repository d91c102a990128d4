/* SPDX-License-Identifier: BSD-2-Clause */
/* Offers the catalog the files that a process runs, or that a spec names. */
#pragma once

#include "funcs/catalog.h"

/* How a file came to be found. */
struct sighting {
	int pid;     /* of the process that it was sought for, or 0 */
	bool mapped; /* that process runs it, or will; else it only could */
};

struct search {
	struct catalog *catalog;
	const char *program; /* that a command is about to execute, or NULL */
	/*
	 * Gets each batch with a function to probe; may be NULL. Returns 1 if it wants to hear of
	 * this file again for other processes, else 0 or a negative errno.
	 */
	int (*found)(void *context, struct batch *batch, const struct found_file *file,
		     struct sighting sighting, struct ktally_error *error);
	void *context;
	struct dict settled; /* mapped files that need no second look */
	size_t unreadable;   /* processes */
};

/* `is_new`: the process has not been searched since it last called exec. */
int search_process(struct search *search, int pid, bool is_new, struct ktally_error *error);
int search_command(struct search *search, int pid, struct ktally_error *error);
/* Looks in our own root for each BINARY that is a path, or has not been found yet. `pid` may be 0.
 */
int search_named(struct search *search, int pid, struct ktally_error *error);
void search_free(struct search *search);
