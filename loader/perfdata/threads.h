/* SPDX-License-Identifier: BSD-2-Clause */
/* The threads of a recording, as of the record that is being read. */
#pragma once

#include "base/dict.h"
#include "perfdata/fields.h"

struct thread {
	uint32_t pid;
	uint32_t tid;
	uint64_t born;	       /* tells it from others that had its id */
	struct thread *leader; /* itself, if it is the first of its process */
	uint32_t living;       /* in a leader: the threads that have not ended */
	bool ended;
	char comm[64]; /* empty if unknown; Android's are longer than the kernel's */
};

/* Starts zeroed. */
struct threads {
	struct dict by_tid;
	struct thread *last_found;
	uint64_t births;
};

/* These give NULL when out of memory. A `pid` of NO_ID is whichever the thread is known to have. */
struct thread *threads_obtain(struct threads *threads, uint32_t pid, uint32_t tid);
struct thread *threads_fork(struct threads *threads, uint32_t pid, uint32_t tid, uint32_t parent);
/* Whether that was the last of its process. */
bool threads_end(struct thread *thread);
void threads_free(struct threads *threads);
