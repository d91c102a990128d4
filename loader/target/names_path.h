/* SPDX-License-Identifier: BSD-2-Clause */
/* What one component of a cgroup path says by itself. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36
#define HEX_DIGITS "0123456789abcdef"

enum unit_kind {
	UNIT_NONE,
	UNIT_SLICE,
	UNIT_LEAF
};

/* A walk from the root down. Start with `path` set and the rest zeroed. */
struct level {
	const char *path;
	size_t length; /* of the path up to and including this component */
	char name[NAME_MAX + 1];

	char container_id[CONTAINER_ID_LENGTH + 1]; /* "" unless this is a container's cgroup */
	const char *runtime;			    /* NULL if the path does not tell */
	char pod_uid[POD_UID_LENGTH + 1];	    /* "" unless this is a pod's cgroup */
	enum unit_kind unit_kind;
	char unit[NAME_MAX + 1];

	/* Learned from this component or one above it. */
	unsigned int user; /* whose systemd slice this is; 0 if nobody's */
	bool in_kubernetes;
	bool in_slurm;
};

/* Steps one component down. Returns false past the last. */
bool level_next(struct level *level);

bool is_container_id(const char *text);
