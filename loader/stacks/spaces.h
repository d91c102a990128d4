/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What each process had mapped at each time, from the running kernel or from a recording; and with
 * that, from a stack as it was taken to its named frames.
 */
#pragma once

#include "stacks/module.h"
#include "stacks/unwind.h"

#define KERNEL_PID UINT32_MAX
#define MAX_WALK_DEPTH 1024

struct spaces_options {
	enum symbol_mode symbols;
	enum machine machine;
	/*
	 * Live, a process is read from /proc when its first stack comes, and from then on its files
	 * are held open as it maps them. Else files are looked for by path and build id, below
	 * `root` if that is set, and a file of another build is never used.
	 */
	bool live;
	const char *root;
};

struct spaces;

/* Functions that return an int give 0 or -ENOMEM. */
int spaces_create(struct spaces **spaces, const struct spaces_options *options);
void spaces_free(struct spaces *spaces);

/* An executable mapping, as perf reports it. */
struct mapping_news {
	struct ktally_mapping where;
	uint32_t major; /* these three are 0 if unknown */
	uint32_t minor;
	uint64_t inode;
	const char *build_id; /* in hexadecimal, or NULL */
};

/* News comes in order of time, but may be ahead of the stacks. Forks are of processes alone. */
int spaces_map(struct spaces *spaces, uint32_t pid, uint64_t time_ns,
	       const struct mapping_news *news);
int spaces_fork(struct spaces *spaces, uint32_t parent, uint32_t child, uint64_t time_ns);
int spaces_exec(struct spaces *spaces, uint32_t pid, uint64_t time_ns);
/* The first thread has ended; others may go on. */
void spaces_exit(struct spaces *spaces, uint32_t pid, uint64_t time_ns);
/* Any other thread has. */
void spaces_thread_exit(struct spaces *spaces, uint32_t pid, uint64_t time_ns);
/* From a recording's list of build ids, before the first stack that needs it. */
int spaces_expect(struct spaces *spaces, const char *path, const char *build_id);
/* Live: news was lost, so every process is read from /proc again. */
void spaces_doubt(struct spaces *spaces);
/* Live: what brings the news up to date, which a walk calls after it has read /proc. Or NULL. */
void spaces_set_source(struct spaces *spaces, int (*catch_up)(void *context), void *context);
/* No stack from before that time will come. Frees dead processes; sites stay. */
void spaces_forget(struct spaces *spaces, uint64_t before_ns);

struct raw_stack {
	uint32_t pid;
	uint64_t time_ns;
	const uint64_t *kernel; /* innermost first */
	size_t kernel_depth;
	bool from_hook; /* it starts with the frames of BPF and its tracepoint, which are dropped */
	bool whole_copy; /* a larger one would hold no more */
	struct user_stack user;
};

struct step {
	uint64_t address;
	const struct ktally_mapping *mapping; /* NULL if nothing is mapped; until the next news */
	struct site *site;		      /* for a return address, that of the call */
};

enum cut_cause {
	CUT_SHORT_COPY,
	CUT_TOO_DEEP,
	CUT_LONG_CHAIN,
	CUT_BROKEN_CHAIN,
	CUT_NO_TABLES,
	CUT_UNREADABLE,
	CUT_CAUSES,
};

/* Innermost first, so the kernel's come before the user's. */
struct walk {
	struct step steps[MAX_WALK_DEPTH];
	size_t depth;
	bool cut;
	enum cut_cause cause; /* if it is cut */
};

/* Live: does now what the first kernel frame would, which takes long. Returns 0 or -ENOMEM. */
int spaces_read_kernel_names(struct spaces *spaces);
int spaces_walk(struct spaces *spaces, const struct raw_stack *raw, struct walk *walk);
/* One exact address, the kernel's or the process's, such as the end of a branch. */
int spaces_locate(struct spaces *spaces, uint32_t pid, uint64_t time_ns, uint64_t address,
		  struct step *step);
/* Live: does now what the process's first stack would. */
int spaces_meet(struct spaces *spaces, uint32_t pid, uint64_t time_ns);
/* Whether all the files that the process has mapped now keep frame pointers. Cached. */
bool spaces_keeps_frames(struct spaces *spaces, uint32_t pid, uint64_t time_ns);

/* By a frame's binary_id, or NULL. */
struct module *spaces_module(const struct spaces *spaces, uint64_t id);
/* Notes the binaries that stacks went through, and whose names or tables were lacking. */
void spaces_add_notes(const struct spaces *spaces, struct ktally_report *report);
