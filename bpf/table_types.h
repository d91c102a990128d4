/* SPDX-License-Identifier: BSD-2-Clause */
/* How the loader drives a meter's tables. */
#pragma once

#include "target_types.h"

/* The first argument of a meter's control program. The second is the half to write to. */
enum control {
	CONTROL_START,	/* also turns to that half */
	CONTROL_TURN,	/* finish with the other half */
	CONTROL_SETTLE, /* look again at who is running */
	CONTROL_STOP,
};

#define CONTROL_BUSY 1 /* a program was interrupted on that CPU: ask again */

/* In each half, a CPU has 2^cell_bits cells, and then some for what found no room in the table. */
struct table_settings {
	__u32 capacity;
	__u32 cell_bits;
	__u32 cells_per_half;
	__u8 by_cpu;
};

struct table_shared {
	__u32 entries[2];
	__u32 warned[2];
};

/* The start of each CPU's state. */
struct cpu_control {
	__u32 first_cell; /* of the half in use */
	__u8 half;
	__u8 measuring;
	__u8 busy;
	__u8 announced; /* the loader was told that this CPU is going or coming */
	__u64 guests;	/* programs in progress that may be preempted by one another */
};
