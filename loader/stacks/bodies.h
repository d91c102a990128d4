/* SPDX-License-Identifier: BSD-2-Clause */
/* The modules that all processes share, and which of them a mapping shows. */
#pragma once

#include <sys/stat.h>

#include "base/dict.h"
#include "stacks/spaces.h"
#include "symbols/locate_root.h"

#define KERNEL_MAP_PREFIX "[kernel.kallsyms]"
#define MAX_BUILD_ID_DIGITS 128

/* A module, and what is kept with it. */
struct body {
	uint64_t id;
	struct module *module;
	struct unwind_table *table; /* NULL unless it is ELF */
	const char *problem;	    /* why it is known by name alone */
	int fd;			    /* of a live file, which keeps its inode from reuse; else -1 */
	struct stat opened;
	size_t origins;
	bool walked; /* someone may hold a site of it */
	bool has_file;
	char name[];
};

enum origin_kind {
	ORIGIN_FILE,
	ORIGIN_ANONYMOUS,
	ORIGIN_VDSO,
	ORIGIN_OTHER, /* such as [vsyscall] */
};

/* What one call of mmap() mapped. */
struct origin {
	size_t holders;
	enum origin_kind kind;
	struct body *body; /* NULL until it has been looked for, and for anonymous code */
	uint64_t slide;	   /* from a recorded kernel's addresses to the running one's */
	uint64_t time_ns;  /* 0 if unknown */
	struct file_number {
		uint64_t device;
		uint64_t inode;
	} number;
	const char *build_id;
	char path[];
};

/* Held once. NULL when out of memory. */
struct origin *origin_create(const struct mapping_news *news, uint64_t time_ns);
void origin_release(struct origin *origin);
void origin_set_body(struct origin *origin, struct body *body);

struct bodies {
	enum machine machine;
	struct dict by_id;     /* to a pointer; the next three to an id, which may be gone */
	struct dict by_name;   /* those without a file, and a recording's */
	struct dict by_build;  /* copies of one file, as each container has */
	struct dict by_number; /* see bodies_live.c */
	struct dict expected;  /* from a recorded path to its build id */
	uint64_t last_id;
	size_t open_files;
	size_t most_files;
	struct body *kernel;
	struct body *vdso;
	struct root root; /* ours, or that of a recording; its fd is negative if that is missing */
};

/* A file's state when it was last opened. */
struct sighting {
	uint64_t id;
	struct stat info;
};

enum lack {
	LACK_NAMES,
	LACK_LINES,
	LACK_UNWIND_TABLE,
};

/* Whatever returns a body gives NULL only when out of memory, unless it says otherwise. */
void bodies_init(struct bodies *bodies, const struct spaces_options *options);
void bodies_free(struct bodies *bodies);
/* NULL if there is none. */
struct body *bodies_find(const struct bodies *bodies, uint64_t id);
void bodies_add_notes(const struct bodies *bodies, enum lack lack, struct ktally_report *report);

/* `problem` is a static phrase, or NULL if nobody expects names. */
struct body *bodies_unknown(struct bodies *bodies, const char *name, const char *build_id,
			    bool kernel, const char *problem);
struct body *bodies_kernel(struct bodies *bodies);
struct body *bodies_vdso(struct bodies *bodies);
/* These two take over `fd`. Past the limit on open files, the body is known by name alone. */
struct body *bodies_open_file(struct bodies *bodies, int fd, const char *path, int root_fd);
struct body *bodies_open_jit(struct bodies *bodies, int fd);
/* For one that was never walked, and that no origin shows. */
void bodies_drop(struct bodies *bodies, struct body *body);
/* The slot for an id in `by_name` or `by_build`. The texts may be NULL. */
uint64_t *bodies_slot(struct dict *dict, uint64_t kind, const char *name, const char *build_id);
/* Lifts the soft limit on open files if the few that one search needs are not free. */
void bodies_spare_descriptors(const struct bodies *bodies);

/* Makes a root of a directory, which no path will leave. It is not to be closed. */
void root_borrow(struct root *root, int directory_fd);

/* bodies_live.c. These leave the origin without a body if they do not find the very file. */
int bodies_take_mapped(struct bodies *bodies, const struct root *process,
		       const struct ktally_mapping *where, struct origin *origin);
int bodies_take_path(struct bodies *bodies, const struct root *root, struct origin *origin);
void bodies_take_open(struct bodies *bodies, struct origin *origin);
/* In CLOCK_REALTIME, whether a file's time is after a time of CLOCK_MONOTONIC. */
bool file_time_is_after(struct timespec file_time, uint64_t time_ns);

/* bodies_recorded.c */
int bodies_expect(struct bodies *bodies, const char *path, const char *build_id);
struct body *bodies_recorded_file(struct bodies *bodies, const struct origin *origin);
struct body *bodies_recorded_vdso(struct bodies *bodies, const struct origin *origin);
/* Sets the origin's slide. `text` is the mapping of the kernel proper, or NULL. */
struct body *bodies_recorded_kernel(struct bodies *bodies, struct origin *origin,
				    const struct ktally_mapping *where,
				    const struct ktally_mapping *text, const struct origin *kernel);
