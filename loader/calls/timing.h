/* SPDX-License-Identifier: BSD-2-Clause */
/* The columns of a meter that times calls, and their sums. */
#pragma once

#include "calls/spread.h"
#include "calls_types.h"
#include "pmu/events.h"
#include "pmu/tally.h"
#include "rows/ledger.h"

enum timing_word {
	TIMING_CALLS,
	TIMING_ERRORS,
	TIMING_UNTIMED, /* calls that have no duration */
	TIMING_TOTAL_NS,
	TIMING_UNFINISHED,
	TIMING_UNFINISHED_NS,
	TIMING_OFF_CPU_NS,
	TIMING_WAIT_NS,
	TIMING_OWN, /* the meter's own extra words */
	TIMING_WORDS = TIMING_OWN + MAX_OWN_WORDS,
};

struct timing_span {
	uint64_t words[TIMING_WORDS];
	uint64_t max_ns;
	uint64_t inverted_min_ns;
	struct spread spread;
};

struct timing {
	struct timing_span interval;
	struct timing_span past;
	uint64_t open; /* calls in progress at the last read, and their time so far */
	uint64_t open_ns;
	struct tally events[];
};

struct timing_columns {
	struct event_list events;
	bool errors;
	bool off_cpu;
	bool histogram;
	bool rough_coverage;	      /* see tally_show() */
	const char *times_unmeasured; /* why there are calls but no times */
	const char *wait_unmeasured;
	/* For a meter with columns of its own, else NULL. They come after the common times. */
	void (*add_own)(const struct timing_columns *columns, struct ktally_report *report);
	size_t (*show_own)(const struct timing_columns *columns, const struct timing_span *span,
			   struct ktally_value *values);
};

/* The caller adds the functions for its keys. Their context is `columns`. */
struct sums_type timing_sums_type(struct timing_columns *columns);
void timing_describe(const struct timing_columns *columns, struct ktally_report *report);

/* For ledger_each(), with the columns as context: before a read's additions, and after them. */
void timing_forget_open(void *columns, void *sums);
void timing_settle(void *columns, void *sums);
