/* SPDX-License-Identifier: BSD-2-Clause */
/* The points of one curve, in bounded memory. */
#pragma once

#include "plot/plot.h"

#define POINTS_MOST 3072
#define POINTS_EXACT 512 /* the newest are never thinned */

struct points {
	struct plot_point *items;
	size_t count;
	size_t capacity;
};

/* Times must rise. Thinning is coarser before the last `range_seconds`. False without memory. */
bool points_add(struct points *points, struct plot_point point, double range_seconds);
