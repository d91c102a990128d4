// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/tally.h"

/* A dozen turns of the counters, which change at each timer tick. */
#define SHORTEST_ROUGH_NS 50000000

static int64_t scale(uint64_t count, uint64_t whole, uint64_t part)
{
	unsigned __int128 scaled;

	if (whole <= part)
		return (int64_t)count;
	scaled = ((unsigned __int128)count * whole + part / 2) / part;
	return scaled > INT64_MAX ? INT64_MAX : (int64_t)scaled;
}

/* A count scaled from a sliver of its time can be huge, and must not wrap. */
static int64_t plus(int64_t first, int64_t second)
{
	int64_t sum;

	return __builtin_add_overflow(first, second, &sum) ? INT64_MAX : sum;
}

static void add_times(struct tally_times *to, struct tally_times from)
{
	to->enabled += from.enabled;
	to->running += from.running;
}

void tally_add(struct tally *tally, uint64_t count, struct tally_times times)
{
	add_times(&tally->times, times);
	tally->due_ns += times.enabled;
	if (times.enabled && !times.running)
		return;
	tally->value = plus(tally->value, scale(count, times.enabled, times.running));
	tally->scaled_ns += times.enabled;
}

void tally_merge(struct tally *to, const struct tally *from)
{
	to->value = plus(to->value, from->value);
	to->open += from->open;
	add_times(&to->times, from->times);
	to->scaled_ns += from->scaled_ns;
	to->due_ns += from->due_ns;
	to->past_value = plus(to->past_value, from->past_value);
	add_times(&to->past_times, from->past_times);
}

void tally_settle(struct tally *tally)
{
	if (tally->scaled_ns) {
		tally->value = scale((uint64_t)tally->value, tally->due_ns, tally->scaled_ns);
		tally->scaled_ns = tally->due_ns;
	}
	if (tally->value + tally->open < 0)
		tally->open = -tally->value;
}

struct ktally_value tally_value(const struct tally *tally, enum ktally_span span, double *coverage)
{
	struct tally_times times = tally->times;
	int64_t value = tally->value + tally->open;

	if (span == KTALLY_TOTAL) {
		add_times(&times, tally->past_times);
		value = plus(value, tally->past_value);
	}
	*coverage =
		times.running < times.enabled ? (double)times.running / (double)times.enabled : 1;
	if (times.enabled && !times.running)
		return (struct ktally_value){.type = KTALLY_NULL};
	return value_integer(value);
}

void tally_close_interval(struct tally *tally)
{
	tally->past_value = plus(tally->past_value, tally->value + tally->open);
	tally->value = -tally->open;
	add_times(&tally->past_times, tally->times);
	tally->times = (struct tally_times){0};
	tally->due_ns -= tally->scaled_ns;
	tally->scaled_ns = 0;
}

void tally_show(const struct tally *tally, enum ktally_span span, bool rough,
		struct ktally_report *report, struct report_row *row, size_t column)
{
	uint64_t enabled =
		tally->times.enabled + (span == KTALLY_TOTAL ? tally->past_times.enabled : 0);
	bool incomplete = span == KTALLY_TOTAL && tally->due_ns > tally->scaled_ns;
	double coverage;

	row->values[column] = tally_value(tally, span, &coverage);
	if (rough && coverage < 1 && enabled < SHORTEST_ROUGH_NS) {
		row->values[column].type = KTALLY_NULL;
		coverage = 0;
	}
	report_set_coverage(report, row, column, coverage);
	if ((incomplete || row->values[column].type == KTALLY_NULL) &&
	    row->view.kind != KTALLY_ROW_TOTAL)
		report_add_loss(report, "no-turn", 1,
				"these values are null or lack their last intervals, as their rows "
				"ran too briefly to be sure of a turn on a counter; count fewer "
				"events, or for longer");
}
