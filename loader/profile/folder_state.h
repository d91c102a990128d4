/* SPDX-License-Identifier: BSD-2-Clause */
/* The folder, as its own files see it. */
#pragma once

#include "profile/folder.h"
#include "profile/stack_store.h"
#include "stacks/frames.h"

/* A view's cells hold only the first of these, as far as it needs them. */
enum sum {
	SUM_SAMPLES,
	SUM_WEIGHT,
	SUM_BLOCKED,
	SUM_WAITING,
	SUM_RUNNING,
	SUM_JUDGED, /* those that say whether they were mispredicted, or missed a cache */
	SUM_MISPREDICTED,
	SUM_TIMED, /* those that give their cycles */
	SUM_CYCLES,
	SUM_MOST_CYCLES, /* a maximum */
	SUM_L1_MISSES,
	SUM_LLC_MISSES,
	SUM_TLB_WALKS,
	SUM_REMOTE,
	SUM_COUNT,
};

struct cell_key {
	struct kept_stack *stack; /* NULL for what found no room */
	uint32_t event;
	uint16_t asleep;
	uint16_t has_source;
	union {
		struct {
			uint64_t from;
			uint64_t to;
		};
		struct {
			const char *operation;
			uint64_t source;
		};
	};
};

struct addition {
	struct cell_key key;
	uint64_t sums[SUM_COUNT];
};

/* What the ledger sums up: a row's cells, or else some additions on their way to a row. */
struct cells {
	struct dict table; /* from a cell_key to the open interval's sums, then the closed ones' */
	const struct addition *additions;
	size_t addition_count;
};

struct folder_event {
	const char *name;
	struct perf_event_attr attr;
	double weight; /* so far */
};

/* What the last record points to. */
struct record_parts {
	struct ktally_field values[16];
	struct frame_list stack;
	struct frame_list ends;
	struct step *steps;
	struct ktally_branch *branches;
	const struct ktally_branch **branch_pointers;
	size_t branch_capacity;
	char event_names[1024];
};

struct folder {
	struct folder_options options;
	const struct view *view;
	struct arena arena;
	struct folder_event **events;
	size_t event_count;
	struct stack_store store;
	struct site nowhere; /* stands in for a stack of no frames */
	size_t stacks_in_cells;
	size_t steps_in_cells;
	size_t cell_count; /* those with a stack */
	bool merged;	   /* whether the ledger took the last additions */
	uint64_t lost;
	uint64_t cuts[CUT_CAUSES]; /* how many walks were cut by each */
	struct draft *draft;	   /* of the report that is being made */
	uint64_t report_serial;
	struct record_parts record;
};

/* Stops at INT64_MAX, which a damaged file can reach. */
static inline uint64_t sum_add(uint64_t sum, uint64_t more)
{
	return more > INT64_MAX - sum ? INT64_MAX : sum + more;
}

static inline void sums_add(uint64_t *to, const uint64_t *from, size_t width)
{
	for (size_t i = 0; i < width; i++) {
		if (i != SUM_MOST_CYCLES)
			to[i] = sum_add(to[i], from[i]);
		else if (from[i] > to[i])
			to[i] = from[i];
	}
}

/* The parts of a sums_type. */
int cells_merge(void *folder, void *to, const void *from);
int cells_close_interval(void *folder, void *cells);
uint64_t cells_weigh(const void *cells);
void cells_release(void *folder, void *cells);
void draft_add_keys(void *folder, struct ktally_report *report);
void draft_show(void *folder, struct ktally_report *report, struct report_row *row,
		const void *cells, enum ktally_span span);

/* If the tables are full, folds their lightest stacks away. Returns 0 or -ENOMEM. */
int cells_make_room(struct folder *folder, struct ledger *ledger);
void draft_free(struct folder *folder);
void record_parts_free(struct record_parts *parts);
