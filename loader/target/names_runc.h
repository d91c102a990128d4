/* SPDX-License-Identifier: BSD-2-Clause */
/* Containers of plain runc and crun. Their cgroups can have any path; only a state file tells. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/dict.h"

/* How long a name outlives its state file, for the counts that are still to be read. */
#define CLAIM_LINGER_NS (10 * SECOND_NS)

/* A container's hold on a cgroup path. */
struct claim {
	const char *runtime;
	char id[NAME_MAX + 1];
	const struct state *state; /* NULL once its file is gone */
	bool gone;
	int64_t gone_ns;
};

struct claims {
	const char *root;
	struct dict by_path;
	struct dict directories; /* of states, by path */
	int64_t swept_ns;
	bool changed;
};

void claims_init(struct claims *claims, const char *root);
/* Returns whether any path has changed its name. */
bool claims_refresh(struct claims *claims, int64_t now_ns);
const struct claim *claims_find(const struct claims *claims, const char *path, size_t length);
void claims_free(struct claims *claims);
