/* SPDX-License-Identifier: BSD-2-Clause */
/* A walk as the frames of a record. */
#pragma once

#include "stacks/spaces.h"

/* Starts zeroed. Filling it again ends what it held. */
struct frame_list {
	struct ktally_frame *frames;
	const struct ktally_frame **pointers; /* never NULL after a fill */
	size_t count;
	size_t capacity;
};

/* Every frame of each step, or with `innermost_only` one a step. Returns 0 or -ENOMEM. */
int frame_list_fill(struct frame_list *list, const struct step *steps, size_t count,
		    bool innermost_only);
void frame_list_free(struct frame_list *list);
