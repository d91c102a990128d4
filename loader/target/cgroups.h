/* SPDX-License-Identifier: BSD-2-Clause */
/* The cgroups that exist or just did: their paths, whose they are, and which selectors cover them.
 */
#pragma once

#include "base/dict.h"
#include "target/selectors.h"

struct cgroup {
	uint64_t id;
	char *path; /* "" for the root */
	struct arena arena;
	struct identity identity;
	uint16_t *selectors; /* the indexes of those that cover it */
	size_t selector_count;
	uint64_t names_version; /* when it was last identified */
	uint64_t walk;		/* the last walk of the tree that saw it */
	int64_t stirred_ns;	/* when it was made or joined, if that was a moment ago */
	int64_t removed_ns;
	bool identified;
	bool was_named;
	bool awaits_runtime; /* joined by a runtime that has yet to record a container there */
	uint8_t ignoring;    /* enum ignoring, as the kernel has it */
};

enum name_use {
	NAMES_UNUSED,
	NAMES_DESCRIBE, /* rows, which are told apart without them */
	NAMES_DECIDE,	/* rows, or who is measured */
};

struct cgroups {
	const struct selectors *selectors;
	enum name_use name_use;
	bool *matched; /* per selector: whether it has ever covered a cgroup */
	/* Tells the kernel that a cgroup's `ignoring` has changed. May be NULL. */
	void (*publish)(void *context, const struct cgroup *cgroup);
	void *publish_context;
	struct names *names;
	uint64_t names_version;
	uint64_t swept_version;
	uint64_t walk;
	struct dict by_id;
	struct dict stirred; /* of pointers, like the next */
	struct dict removed; /* oldest first */
	int64_t now_ns;
	int64_t awaited_ns; /* the latest stir of a cgroup whose name is expected, or 0 */
	int64_t last_refresh_ns;
	int64_t last_sweep_ns;
};

/* Functions that return an int give 0 or a negative errno. */
int cgroups_init(struct cgroups *cgroups, const struct selectors *selectors,
		 enum name_use name_use);
void cgroups_free(struct cgroups *cgroups);

/* Reads the tree: at the start, and when news from the kernel was missed. */
int cgroups_walk(struct cgroups *cgroups);

/* News from the kernel. */
int cgroups_made(struct cgroups *cgroups, uint64_t id, uint64_t parent_id, const char *name);
int cgroups_joined(struct cgroups *cgroups, uint64_t id, const char *mover);
int cgroups_removed(struct cgroups *cgroups, uint64_t id);

/* Looks for the names of new containers. Call it after each batch of news. */
int cgroups_review(struct cgroups *cgroups);
/* How soon the next review is wanted, or 0 if no name is expected. */
int cgroups_review_ms(const struct cgroups *cgroups);
/* Drops the cgroups that have been gone for a while. Call it when their counts have been read. */
void cgroups_forget(struct cgroups *cgroups);

/* `*cgroup` is NULL for one that is not known. */
int cgroups_find(struct cgroups *cgroups, uint64_t id, const struct cgroup **cgroup);
/* Whether its counts should wait, because it may be about to get a name that matters. */
bool cgroups_undecided(const struct cgroups *cgroups, const struct cgroup *cgroup);
