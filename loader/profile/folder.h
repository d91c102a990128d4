/* SPDX-License-Identifier: BSD-2-Clause */
/* Sums up samples by stack, live or from a file, and makes a profile's reports and records. */
#pragma once

#include <linux/perf_event.h>

#include "profile/spe_packets.h"
#include "rows/ledger.h"
#include "stacks/spaces.h"

enum profile_view {
	VIEW_SAMPLES,
	VIEW_OFF_CPU,
	VIEW_WALL,
	VIEW_BRANCHES,
	VIEW_SPE,
};

struct folder_options {
	enum profile_view view;
	bool by_line;
	size_t max_stacks; /* past it, the lightest go to the "other" row; 0 is the default */
	uint64_t midr;	   /* for the names of SPE's data sources; 0 if unknown */
	const char *waits_unmeasured; /* why blocked and waiting time cannot be told apart */
	struct spaces *spaces;
};

struct sample {
	size_t event;	 /* its index, in the order of folder_add_event() */
	uint64_t count;	 /* above 1 if the kernel has summed; 0 for more of the same sleep */
	uint64_t period; /* summed; off the CPU, nanoseconds */
	bool off_cpu;
	uint64_t waiting_ns; /* the part of that in which it could have run */
	struct raw_stack stack;
	const struct perf_branch_entry *branches; /* newest first */
	size_t branch_count;
	const struct spe_record *spe;
};

struct folder;

/* Functions that return an int give 0 or -ENOMEM. */
int folder_create(struct folder **folder, const struct folder_options *options);
/* After the ledger. */
void folder_free(struct folder *folder);
/* Copies both. At any time, since a pipe may announce an event late. */
int folder_add_event(struct folder *folder, const char *name, const struct perf_event_attr *attr);
void folder_set_midr(struct folder *folder, uint64_t midr);
/* For ledger_init(). */
struct sums_type folder_sums_type(struct folder *folder);

/*
 * Takes the keys "function" and "line" out of a list for --by, and returns a copy of the rest, to
 * be freed, or NULL when out of memory. `by` may be NULL.
 */
char *folder_take_keys(const char *by, bool *by_line);

/* `walk` is that of the sample's stack, and may be NULL in the view of branches. */
int folder_add(struct folder *folder, struct ledger *ledger, const struct owner *owner,
	       const struct sample *sample, const struct walk *walk);

/* A stack that is kept for samples to come, as that of a sleeping thread is. */
struct kept_stack;
/* NULL when out of memory. It stays valid until it is released, whatever is folded away. */
struct kept_stack *folder_keep(struct folder *folder, const struct walk *walk);
void folder_release(struct folder *folder, struct kept_stack *stack);
/* A NULL stack was lost, and goes to the "other" row. */
int folder_add_kept(struct folder *folder, struct ledger *ledger, const struct owner *owner,
		    const struct sample *sample, struct kept_stack *stack);

/* The samples whose stacks were folded away. */
uint64_t folder_lost(const struct folder *folder);

/*
 * A report is made by ledger_add_keys(), folder_describe(), ledger_show() and folder_review(). The
 * last turns the ledger's rows into those of the view, heaviest first, and adds notes.
 */
void folder_describe(struct folder *folder, struct ktally_report *report);
void folder_review(struct folder *folder, struct ktally_report *report);

/*
 * Completes a sample's record: its name, values, stack, event and branches, which last until the
 * next call, and one more key, "event", at `keys`. The caller sets the time and the keys before.
 */
int folder_fill_record(struct folder *folder, const struct sample *sample, const struct walk *walk,
		       struct ktally_record *record, struct ktally_field *keys);
