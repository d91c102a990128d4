/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes up intervals for a plot. */
#pragma once

#include <criterion/criterion.h>
#include <math.h>

#include "plot/plot.h"
#include "report/report.h"

#define FEED_EPOCH_NS 1700000000000000000
#define COLUMNS(...) ((const struct ktally_column[]){__VA_ARGS__, {0}})
#define SUM(name_, unit_) ((struct ktally_column){.name = (name_), .unit = (unit_), .adds = true})
#define LEVEL(name_, unit_) ((struct ktally_column){.name = (name_), .unit = (unit_)})
#define METRIC(group_, name_, unit_, formula_, side)                                               \
	((struct ktally_column){.name = (name_),                                                   \
				.unit = (unit_),                                                   \
				.group = (group_),                                                 \
				.formula = (formula_),                                             \
				.axis = KTALLY_AXIS_##side})

struct feed {
	const char *kind;
	const char *key; /* the only one, or NULL */
	const struct ktally_column *columns;
	const char *host;
	struct plot *plot;
	struct ktally_report *report; /* the next interval */
	int64_t now_ms;
};

static inline void feed_start(struct feed *feed, struct plot_options options)
{
	cr_assert_eq(plot_create(&feed->plot, &options), 0);
}

static inline struct ktally_report *feed_report(struct feed *feed)
{
	if (feed->report)
		return feed->report;
	feed->report = report_create(feed->kind);
	if (feed->key)
		report_add_key(feed->report, feed->key, false);
	for (const struct ktally_column *column = feed->columns; column->name; column++)
		report_add_column(feed->report, *column);
	return feed->report;
}

/* NaN is null. */
static inline struct report_row *feed_values(struct feed *feed, const char *key,
					     const double *values, size_t count)
{
	struct report_row *row = report_add_row(feed_report(feed), KTALLY_ROW_PLAIN);

	if (feed->key)
		row->keys[0] = report_text(feed->report, key);
	for (size_t i = 0; i < count; i++)
		if (!isnan(values[i]))
			row->values[i] = value_real(values[i]);
	return row;
}

#define feed_row(feed, key, ...)                                                                   \
	feed_values(feed, key, (const double[]){__VA_ARGS__},                                      \
		    sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

/* Returns the status of plot_add(). */
static inline int feed_try(struct feed *feed, int64_t length_ms)
{
	struct ktally_report *report = feed_report(feed);
	int status;

	report->start_ns = FEED_EPOCH_NS + feed->now_ms * 1000000;
	feed->now_ms += length_ms;
	report->end_ns = FEED_EPOCH_NS + feed->now_ms * 1000000;
	status = plot_add(feed->plot, report, feed->host, 0);
	ktally_report_free(report);
	feed->report = NULL;
	return status;
}

static inline void feed_interval(struct feed *feed, int64_t length_ms)
{
	cr_assert_eq(feed_try(feed, length_ms), 0);
}
