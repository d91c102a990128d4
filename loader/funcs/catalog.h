/* SPDX-License-Identifier: BSD-2-Clause */
/* Which functions the specs mean in the files that are found, and where each is to be probed. */
#pragma once

#include <sys/stat.h>

#include "base/dict.h"
#include "report/report.h"
#include "sites/sites.h"
#include "symbols/locate.h"

#define MAX_SPECS 256
#define MAX_FUNCTIONS 20000

struct function_name {
	const char *name;
	const char *binary;
	bool ends_in_jump;
};

struct planned {
	uint32_t function;    /* its row: an index into the catalog's names */
	struct function code; /* without its name */
	int64_t to_offset;    /* from an address in the body to its place in the file */
	struct probe_plan plan;
	bool ends_in_jump; /* a tail call, whose time its exit probes leave out */
};

/* What one spec matches in one file. Files with the same contents are one. */
struct batch {
	size_t spec;
	int fd; /* these two only while it may yet be asked why nothing matched */
	int root_fd;
	const char *path;
	int goroutine_id_at;
	struct planned *functions;
	size_t function_count;
	size_t usable_count;	  /* that are not skipped */
	struct probe_set *probes; /* the meter's, once it has attached the batch */
};

struct spec {
	struct function_spec parts;
	const char *text;
	char *resolved; /* where its BINARY last led, if that is a path */
	size_t files;	/* that it was tried on */
	size_t matches;
};

struct catalog {
	struct arena arena;
	struct spec *specs;
	size_t spec_count;
	enum returns returns;
	/* Asked before the first trampoline that is not insisted on. May be NULL. */
	bool (*may_use_trampoline)(void *context);
	void *context;
	bool opening; /* problems are errors, and all matches are counted before any is refused */
	struct dict batches;
	struct dict taken; /* functions that some spec has, by file and address */
	struct dict name_ids;
	struct function_name *names; /* the first is nobody's */
	size_t name_count;
	size_t matched;
	size_t skipped;
	const char *first_shared;     /* a note on two names for one function */
	const char *first_skipped[3]; /* "name (why)" */
};

/* `catalog` starts zeroed, and is freed whatever the result. */
int catalog_init(struct catalog *catalog, const struct ktally_funcs_options *options,
		 struct ktally_error *error);
void catalog_free(struct catalog *catalog);

bool spec_names_path(const struct spec *spec);
/* Whether the spec is about a file that a process has mapped under that path or alias. */
bool spec_covers(const struct spec *spec, const char *path, const char *alias);

/* Finds or makes the batch of a spec in a file. One that is not ELF for this machine is an EINVAL.
 */
int catalog_obtain(struct catalog *catalog, size_t spec, const struct found_file *file,
		   struct batch **batch, struct ktally_error *error);

/* Ends the opening. Fails if too much matched, or if a spec that `must_match` did not. */
int catalog_check(struct catalog *catalog,
		  bool (*must_match)(void *context, const struct spec *spec), void *context,
		  struct ktally_error *error);

/* Tells of skipped functions, and of specs that have matched nothing yet. */
void catalog_add_notes(const struct catalog *catalog, struct ktally_report *report);
