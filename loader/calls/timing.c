// SPDX-License-Identifier: BSD-2-Clause
#include "calls/timing.h"

#include <errno.h>
#include <string.h>

#define PER_MILLE 1000

static const struct {
	const char *name;
	unsigned int per_mille;
} percentiles[] = {{"p50_ns", 500}, {"p90_ns", 900}, {"p99_ns", 990}, {"p999_ns", 999}};

static void add_column(struct ktally_report *report, const char *name, const char *unit, bool adds,
		       const char *unmeasured)
{
	report_add_column(report, (struct ktally_column){.name = name,
							 .unit = unit,
							 .adds = adds,
							 .unmeasured = unmeasured});
}

/* show_sums() follows this order. */
void timing_describe(const struct timing_columns *columns, struct ktally_report *report)
{
	const char *no_times = columns->times_unmeasured;

	add_column(report, "calls", "count", true, NULL);
	if (columns->errors)
		add_column(report, "errors", "count", true, NULL);
	report->main_column = report->column_count;
	add_column(report, "total_ns", "ns", true, no_times);
	add_column(report, "mean_ns", "ns", false, no_times);
	add_column(report, "min_ns", "ns", false, no_times);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		add_column(report, percentiles[i].name, "ns", false, no_times);
	add_column(report, "max_ns", "ns", false, no_times);
	add_column(report, "unfinished", "count", false, no_times);
	add_column(report, "unfinished_ns", "ns", false, no_times);
	if (columns->add_own)
		columns->add_own(columns, report);
	if (columns->off_cpu) {
		add_column(report, "running_ns", "ns", true, NULL);
		add_column(report, "cpu_wait_ns", "ns", true, columns->wait_unmeasured);
		add_column(report, "blocked_ns", "ns", true, columns->wait_unmeasured);
	}
	for (size_t i = 0; i < columns->events.count; i++) {
		const struct event *event = &columns->events.items[i];

		add_column(report, event->name, event->unit, true, event->unmeasured);
	}
}

static int merge_span(struct timing_span *to, const struct timing_span *from)
{
	for (int i = 0; i < TIMING_WORDS; i++)
		to->words[i] += from->words[i];
	if (to->max_ns < from->max_ns)
		to->max_ns = from->max_ns;
	if (to->inverted_min_ns < from->inverted_min_ns)
		to->inverted_min_ns = from->inverted_min_ns;
	return spread_merge(&to->spread, &from->spread);
}

static struct ktally_value number(uint64_t value)
{
	return value_integer((int64_t)value);
}

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
	if (value < low)
		return low;
	return value > high ? high : value;
}

/* From the mean to the maximum; all null without a call. Returns how many columns that is. */
static size_t show_distribution(const struct timing_span *span, struct ktally_value *values)
{
	uint64_t calls = span->words[TIMING_CALLS] - span->words[TIMING_UNTIMED],
		 min = ~span->inverted_min_ns, max = span->max_ns;

	if (calls && span->spread.range_count) {
		*values++ = number((span->words[TIMING_TOTAL_NS] + calls / 2) / calls);
		*values++ = number(min);
		for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++) {
			unsigned __int128 share =
				(unsigned __int128)calls * percentiles[i].per_mille;
			uint64_t rank = (uint64_t)((share + PER_MILLE - 1) / PER_MILLE);

			*values++ =
				number(rank == calls ? max
						     : clamp(spread_at_rank(&span->spread, rank),
							     min, max));
		}
		*values = number(max);
	}
	return ARRAY_SIZE(percentiles) + 3;
}

static size_t show_span(const struct timing_columns *columns, const struct timing *timing,
			const struct timing_span *span, struct ktally_value *values)
{
	const uint64_t *words = span->words;
	size_t next = 0;

	values[next++] = number(words[TIMING_CALLS]);
	if (columns->errors)
		values[next++] = number(words[TIMING_ERRORS]);
	if (!words[TIMING_UNTIMED] || words[TIMING_UNTIMED] < words[TIMING_CALLS])
		values[next] = number(words[TIMING_TOTAL_NS]);
	next++;
	next += show_distribution(span, &values[next]);
	values[next++] = number(words[TIMING_UNFINISHED] + timing->open);
	values[next++] = number(words[TIMING_UNFINISHED_NS] + timing->open_ns);
	if (columns->show_own)
		next += columns->show_own(columns, span, &values[next]);
	if (columns->off_cpu) {
		values[next++] = number(words[TIMING_TOTAL_NS] - words[TIMING_OFF_CPU_NS]);
		values[next++] = number(words[TIMING_WAIT_NS]);
		values[next++] = number(words[TIMING_OFF_CPU_NS] - words[TIMING_WAIT_NS]);
	}
	return next;
}

static void show_sums(void *context, struct ktally_report *report, struct report_row *row,
		      const void *sums, enum ktally_span wanted)
{
	const struct timing_columns *columns = context;
	const struct timing *timing = sums;
	const struct timing_span *span = &timing->interval;
	struct timing_span both = {0};
	size_t first_event;

	if (wanted == KTALLY_TOTAL) {
		if (merge_span(&both, &timing->past) || merge_span(&both, &timing->interval))
			report->arena.failed = true;
		span = &both;
	}
	first_event = show_span(columns, timing, span, row->values);
	for (size_t i = 0; i < columns->events.count; i++)
		if (!columns->events.items[i].unmeasured)
			tally_show(&timing->events[i], wanted, columns->rough_coverage, report, row,
				   first_event + i);
	for (size_t i = 0; i < report->column_count; i++)
		if (report->columns[i].unmeasured)
			row->values[i].type = KTALLY_NULL;
	if (row->view.kind == KTALLY_ROW_TOTAL && span->words[TIMING_UNTIMED])
		report_add_note(report, arena_format(&report->arena,
						     "%ju of the calls were refused or answered by "
						     "a seccomp filter, and are in no time",
						     (uintmax_t)span->words[TIMING_UNTIMED]));
	if (columns->histogram)
		spread_show_histogram(&span->spread, report, row);
	if (columns->errors)
		spread_show_errnos(&span->spread, report, row);
	spread_free(&both.spread);
}

static int merge_sums(void *context, void *to_sums, const void *from_sums)
{
	const struct timing_columns *columns = context;
	const struct timing *from = from_sums;
	struct timing *to = to_sums;

	to->open += from->open;
	to->open_ns += from->open_ns;
	for (size_t i = 0; i < columns->events.count; i++)
		tally_merge(&to->events[i], &from->events[i]);
	return merge_span(&to->interval, &from->interval) ?: merge_span(&to->past, &from->past);
}

static int close_interval(void *context, void *sums)
{
	const struct timing_columns *columns = context;
	struct timing *timing = sums;
	int err = merge_span(&timing->past, &timing->interval);

	spread_free(&timing->interval.spread);
	timing->interval = (struct timing_span){0};
	for (size_t i = 0; i < columns->events.count; i++)
		tally_close_interval(&timing->events[i]);
	return err;
}

static size_t sums_size(const struct timing_columns *columns)
{
	return sizeof(struct timing) + columns->events.count * sizeof(struct tally);
}

static void release(void *columns, void *sums)
{
	struct timing *timing = sums;

	spread_free(&timing->interval.spread);
	spread_free(&timing->past.spread);
	memset(timing, 0, sums_size(columns));
}

static uint64_t weigh(const void *sums)
{
	const struct timing *timing = sums;

	return timing->interval.words[TIMING_CALLS] + timing->past.words[TIMING_CALLS];
}

struct sums_type timing_sums_type(struct timing_columns *columns)
{
	return (struct sums_type){
		.size = sums_size(columns),
		.context = columns,
		.merge = merge_sums,
		.show = show_sums,
		.close_interval = close_interval,
		.weigh = weigh,
		.release = release,
	};
}

void timing_forget_open(void *columns, void *sums)
{
	struct timing *timing = sums;

	(void)columns;
	timing->open = timing->open_ns = 0;
}

void timing_settle(void *context, void *sums)
{
	const struct timing_columns *columns = context;

	for (size_t i = 0; i < columns->events.count; i++)
		tally_settle(&((struct timing *)sums)->events[i]);
}
