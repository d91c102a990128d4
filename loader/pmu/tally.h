/* SPDX-License-Identifier: BSD-2-Clause */
/* One column of one row: a count, scaled where its counter was multiplexed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "report/report.h"

struct tally_times {
	uint64_t enabled;
	uint64_t running;
};

struct tally {
	/* The open interval. */
	int64_t value; /* negative while some of it was shown before it arrived */
	int64_t open;  /* in progress at the last read; it will arrive in `value` */
	struct tally_times times;
	uint64_t scaled_ns; /* the enabled time that `value` stands for */
	uint64_t due_ns;    /* that it should, with earlier intervals that had no turn */
	/* The closed ones. */
	int64_t past_value;
	struct tally_times past_times;
};

/* Adds what a counter counted on one CPU, scaled by that CPU's own times. */
void tally_add(struct tally *tally, uint64_t count, struct tally_times times);
void tally_merge(struct tally *to, const struct tally *from);

/*
 * Before showing. Time on CPUs and in intervals where the counter never ran is estimated from the
 * rest, and the interval is kept from going below 0. After that, tallies add up as their values do.
 */
void tally_settle(struct tally *tally);

/* Null if the counter never ran. */
struct ktally_value tally_value(const struct tally *tally, enum ktally_span span, double *coverage);
void tally_close_interval(struct tally *tally);

/*
 * Sets a column of a report's row, with its coverage, and counts what could not be estimated as a
 * loss. `rough`: the times are those of whole CPUs, which say nothing about a row that ran for only
 * a few of the turns.
 */
void tally_show(const struct tally *tally, enum ktally_span span, bool rough,
		struct ktally_report *report, struct report_row *row, size_t column);
