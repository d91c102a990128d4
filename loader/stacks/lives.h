/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files behind spaces.h share. */
#pragma once

#include "stacks/layout.h"

struct version {
	uint64_t since_ns;
	struct layout *layout;
};

/* A root directory, held open once for all the processes in it. */
struct home {
	int fd;
	size_t holders;
};

/* One address space: a process from its fork or exec to its next exec or its end. */
struct life {
	uint32_t pid;
	uint32_t parent;    /* 0 if unknown */
	uint64_t forked_ns; /* when the process began; 0 if unknown */
	uint64_t start_ns;
	uint64_t end_ns;      /* 0 until it has exited or been replaced */
	struct life *earlier; /* under the same pid */
	struct version *versions;
	size_t version_count;
	bool by_fork;
	bool replaced;
	bool pid_reused;

	/* Live only. */
	struct layout *base; /* from /proc: what no news told of */
	bool lacks_base;
	bool watched; /* it has had a stack, so its files are held open */
	uint64_t doubts;
	size_t news_count;
	struct home *home;
	uint32_t inner_pid; /* in its own namespace; 0 if unknown */
	uid_t user;

	struct body *jit;
	uint64_t jit_retry_ns;
	bool frames_known;
	bool keeps_frames;
};

struct spaces {
	enum symbol_mode symbols;
	bool live;
	struct bodies bodies;
	struct dict lives; /* from a pid to a pointer to its newest */
	struct dict homes;
	size_t life_count;
	size_t crowded_at;
	size_t changes; /* since anything was last forgotten */
	uint64_t doubts;
	uint64_t random;
	int (*catch_up)(void *context);
	void *source;

	struct ktally_mapping kernel_text;
	struct origin *kernel_origin; /* of a recording */
	struct body *nowhere[2];      /* for what is not mapped: the user's, and the kernel's */
	struct body *anonymous;
	struct unwound unwound[MAX_WALK_DEPTH];
};

/* spaces.c */
/* NULL if none is known. */
struct life *life_find(const struct spaces *spaces, uint32_t pid, uint64_t time_ns);
/* Takes one that is not known to be older than all news. NULL when out of memory. */
struct life *life_obtain(struct spaces *spaces, uint32_t pid, uint64_t time_ns);
struct layout *life_layout(const struct life *life, uint64_t time_ns);
/* From that time on, or from that of its last change if that is later. */
int life_map(struct spaces *spaces, struct life *life, uint64_t time_ns,
	     const struct ktally_mapping *where, struct origin *origin);

/* spaces_live.c */
/* Before each stack of a live process. */
int life_watch(struct spaces *spaces, struct life *life);
/* Leaves the origin without a body if the file is not to be had. */
int life_open_file(struct spaces *spaces, struct life *life, const struct ktally_mapping *where,
		   struct origin *origin);
/* Looks for its perf-PID.map, unless it has lately. */
int life_open_jit(struct spaces *spaces, struct life *life, uint64_t time_ns);
void life_leave_home(struct spaces *spaces, struct life *life);

/* spaces_proc.c */
/* Gives a held layout, which is empty if the process is gone. */
int proc_read_layout(const struct root *process, struct layout **layout, uint64_t *random);
void proc_read_identity(const struct root *process, uint32_t *inner_pid, uid_t *user);
