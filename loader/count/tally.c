// SPDX-License-Identifier: BSD-2-Clause
#include "count/tally.h"

#include "report/report.h"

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
	to->past_value = plus(to->past_value, from->past_value);
	add_times(&to->past_times, from->past_times);
}

void tally_settle(struct tally *tally)
{
	if (tally->scaled_ns) {
		tally->value =
			scale((uint64_t)tally->value, tally->times.enabled, tally->scaled_ns);
		tally->scaled_ns = tally->times.enabled;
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
	tally->scaled_ns = 0;
}
