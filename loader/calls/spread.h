/* SPDX-License-Identifier: BSD-2-Clause */
/* How calls are spread over durations and over errnos. Both hold only what is in use. */
#pragma once

#include "histogram.h"
#include "report/report.h"

struct range {
	uint64_t index;
	uint64_t counts[RANGE_BUCKETS];
};

struct errno_count {
	uint64_t code;
	uint64_t count;
};

/* Starts zeroed. */
struct spread {
	struct range *ranges; /* ascending */
	struct errno_count *errnos;
	uint32_t range_count;
	uint32_t errno_count;
};

/* Returns 0 or -ENOMEM. */
int spread_merge(struct spread *to, const struct spread *from);
void spread_free(struct spread *spread);

/* The middle of the bucket that holds the call of that rank, counted from 1. */
uint64_t spread_at_rank(const struct spread *spread, uint64_t rank);
/* The least and the greatest duration that the buckets in use allow. There must be one. */
void spread_bounds(const struct spread *spread, uint64_t *low_ns, uint64_t *high_ns);

void spread_show_histogram(const struct spread *spread, struct ktally_report *report,
			   struct report_row *row);
void spread_show_errnos(const struct spread *spread, struct ktally_report *report,
			struct report_row *row);

#define ERRNO_NAME_SIZE 24
/* Such as "ENOENT". A name that has to be made up is put in `buffer`. */
const char *errno_name(uint64_t code, char buffer[ERRNO_NAME_SIZE]);
