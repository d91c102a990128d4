/* SPDX-License-Identifier: BSD-2-Clause */
/* A report between ledger_show(), which has the sums, and folder_review(), which has the keys. */
#pragma once

#include "profile/view.h"

struct draft_sums {
	uint64_t self[SUM_COUNT];
	uint64_t with_callees[SUM_WEIGHT + 1];
};

/* What one row of the ledger has of one event. */
struct draft_group {
	const struct report_row *row;
	uint32_t event;
	struct ktally_value *keys; /* of its stacks */
};

/* A row to be. Its subject has no frame if it is all that the group has left over. */
struct draft_line {
	const struct draft_group *group;
	struct view_subject subject;
	struct draft_sums sums;
	const void *last_cell; /* so that recursion counts once */
};

struct draft {
	struct ktally_report *report;
	bool by_event;
	size_t own_keys; /* the index of the first */
	struct dict groups;
	struct dict lines;
	struct dict codes;   /* functions, lines or data sources, by what names them */
	struct dict divided; /* the ledger's rows that have lines */
	struct dict events;  /* from an index to a draft_event */
	struct draft_sums total;
	uint64_t cut_samples;
	struct packed_labels scratch;
};

struct draft_event {
	struct ktally_column *measure;
	uint64_t total[SUM_COUNT];
};

const char *folder_event_name(const struct folder *folder, size_t event);
/* "ns" or "count". */
const char *folder_event_unit(const struct folder *folder, size_t event);
/* For the row of a selector that did nothing. */
void draft_set_zeros(const struct folder *folder, struct report_row *row);
