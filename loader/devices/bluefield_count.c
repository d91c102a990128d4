// SPDX-License-Identifier: BSD-2-Clause
/*
 * Counts of any length from BlueField's 32-bit counters. It is not documented whether they wrap or
 * stick at the top, so they never get there: a block is restarted when one is half full.
 */
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "devices/bluefield_block.h"

#define LONGEST_PERIOD 0.25 /* seconds */
#define SAMPLES_PER_RANGE 8
#define UNKNOWN_CLOCK_HZ 2.5e9 /* above that of any block */
#define RATE_MARGIN 1.02
#define SHORTEST_RATE_SPAN 0.02 /* seconds; a shorter one gives no usable rate */
#define SLOW_READ_NS (2 * MILLISECOND_NS)
#define READ_TRIES 3

struct reading {
	int64_t values[BLOCK_MAX_COUNTERS]; /* negative where the file was unreadable */
	int64_t at_ns;
	double pause; /* seconds for which the block then stood still */
};

enum counter_step counter_judge(int64_t last, int64_t now, double most)
{
	if ((double)last + most >= COUNTER_RANGE)
		return STEP_LATE;
	return now < last || now >= UINT32_MAX ? STEP_BROKEN : STEP_GOOD;
}

static double seconds_between(int64_t from_ns, int64_t to_ns)
{
	return (double)(to_ns - from_ns) / SECOND_NS;
}

static void read_counters(const struct block *block, struct reading *reading)
{
	for (size_t i = 0; i < block->counter_count; i++)
		if (file_read_integer(&reading->values[i], "%s/counter%zu", block->path, i))
			reading->values[i] = -1;
}

/* The files are read one by one, so a delay between them would set counts against the clock. */
static void read_running(const struct block *block, struct reading *reading)
{
	for (int i = 0; i < READ_TRIES; i++) {
		int64_t begun_ns = clock_ns(CLOCK_MONOTONIC);

		read_counters(block, reading);
		reading->at_ns = clock_ns(CLOCK_MONOTONIC);
		if (reading->at_ns - begun_ns < SLOW_READ_NS)
			break;
	}
}

static void fail_block(const struct block *block, const char *what)
{
	for (size_t i = 0; i < block->tap_count; i++)
		cell_fail(block->taps[i].cell, "bfperf %s %s", block->name, what);
}

static void fail_switch(struct block *block)
{
	block->counting = false;
	fail_block(block, "does not obey its file \"enable\"; secure firmware may have locked the "
			  "counters");
}

static void fail_late(const struct block_tap *tap, double elapsed)
{
	/* One failure for each sample that was due, so that the coverage follows the time lost. */
	for (long due = lround(fmax(1, elapsed / LONGEST_PERIOD)); due > 0; due--)
		cell_fail(tap->cell,
			  "the 32-bit counters of bfperf were read too late and may have "
			  "overflowed; keep ktally from being stopped or starved");
}

/* Fails the tap's cell if the counter's gain is not known. */
static bool check_counter(const struct block *block, const struct block_tap *tap, size_t counter,
			  const struct reading *reading)
{
	int64_t last = block->counters[counter].last, now = reading->values[counter];
	double elapsed = seconds_between(block->sampled_ns, reading->at_ns);
	enum counter_step step = now < last ? STEP_BROKEN : STEP_GOOD;

	if (now < 0 || last < 0) {
		cell_fail(tap->cell, "bfperf %s/counter%zu is gone, unreadable or holds no number",
			  block->name, counter);
		return false;
	}
	if (block->has_enable)
		step = counter_judge(last, now, elapsed * block->fastest * RATE_MARGIN);
	if (step == STEP_LATE)
		fail_late(tap, elapsed);
	else if (step == STEP_BROKEN)
		cell_fail(tap->cell,
			  "bfperf %s/counter%zu overflowed, or another program cleared it",
			  block->name, counter);
	return step == STEP_GOOD;
}

static double gain(const struct block *block, const struct reading *reading, size_t counter)
{
	return (double)(reading->values[counter] - block->counters[counter].last);
}

static void feed_tap(const struct block *block, const struct block_tap *tap,
		     const struct reading *reading)
{
	double elapsed = seconds_between(block->sampled_ns, reading->at_ns), sum = 0;
	double seconds = block->hz > 0 ? gain(block, reading, 0) / block->hz : elapsed;

	if (block->hz > 0 && !check_counter(block, tap, 0, reading))
		return;
	for (size_t i = 0; i < block->counter_count; i++) {
		if (!(tap->counters >> i & 1))
			continue;
		if (!check_counter(block, tap, i, reading))
			return;
		sum += gain(block, reading, i);
	}
	if (seconds > 0)
		cell_add_amount(tap->cell, sum * tap->weight, seconds,
				tap->raw ? 1 : seconds / (seconds + reading->pause));
	else if (elapsed >= SHORTEST_RATE_SPAN)
		cell_fail(
			tap->cell,
			"the clock of bfperf %s stands still; the block is off, or another program "
			"stopped it",
			block->name);
}

static void take_reading(struct block *block, const struct reading *reading)
{
	double elapsed = seconds_between(block->sampled_ns, reading->at_ns);

	for (size_t i = 0; i < block->tap_count; i++)
		feed_tap(block, &block->taps[i], reading);
	for (size_t i = 0; i < block->counter_count; i++) {
		/* Some events count several times in a cycle. */
		if (elapsed >= SHORTEST_RATE_SPAN && block->counters[i].last >= 0 &&
		    reading->values[i] < UINT32_MAX)
			block->fastest = fmax(block->fastest, gain(block, reading, i) / elapsed);
		block->counters[i].last = reading->values[i];
	}
	block->sampled_ns = reading->at_ns;
}

/* After the block was switched on, at `on_ns` or a little later. */
static void begin_counting(struct block *block, int64_t on_ns)
{
	struct reading first = {.at_ns = on_ns};

	if (!block->has_enable)
		read_running(block, &first);
	for (size_t i = 0; i < block->counter_count; i++)
		block->counters[i].last = first.values[i];
	block->sampled_ns = first.at_ns;
	block->fastest = block->fastest ?: block->hz ?: UNKNOWN_CLOCK_HZ;
	block->counting = true;
	if (!block_is_switched(block, true))
		fail_switch(block);
}

static bool is_half_full(const struct block *block)
{
	double most =
		seconds_between(block->sampled_ns, clock_ns(CLOCK_MONOTONIC)) * block->fastest;

	for (size_t i = 0; block->has_enable && i < block->counter_count; i++)
		if ((double)block->counters[i].last + most >= COUNTER_RANGE / 2)
			return true;
	return false;
}

static void restart(struct block *block)
{
	struct reading reading;
	int64_t on_ns;

	block_switch(block, false);
	reading.at_ns = clock_ns(CLOCK_MONOTONIC);
	if (!block_is_switched(block, false)) {
		fail_switch(block);
		return;
	}
	read_counters(block, &reading);
	on_ns = clock_ns(CLOCK_MONOTONIC);
	block_switch(block, true);
	reading.pause = seconds_between(reading.at_ns, clock_ns(CLOCK_MONOTONIC));
	if (block->counting)
		take_reading(block, &reading);
	else
		fail_switch(block);
	begin_counting(block, on_ns);
}

int blocks_sample(struct block *blocks, size_t count)
{
	double period = LONGEST_PERIOD;

	for (struct block *block = blocks; block < blocks + count; block++) {
		struct reading reading = {0};

		if (!block->tap_count)
			continue;
		if (!block->counting || is_half_full(block)) {
			restart(block);
		} else {
			read_running(block, &reading);
			take_reading(block, &reading);
		}
		if (block->has_enable)
			period = fmin(period, COUNTER_RANGE / SAMPLES_PER_RANGE / block->fastest);
	}
	return (int)ceil(period * 1000);
}

/* Nothing comes between the writes, to keep the blocks' windows together. */
static void switch_all(struct block *blocks, size_t count, bool on)
{
	for (struct block *block = blocks; block < blocks + count; block++) {
		if (!block->tap_count)
			continue;
		block->switched_ns = clock_ns(CLOCK_MONOTONIC);
		block_switch(block, on);
	}
}

void blocks_start(struct block *blocks, size_t count)
{
	switch_all(blocks, count, true);
	for (struct block *block = blocks; block < blocks + count; block++)
		if (block->tap_count)
			begin_counting(block, block->switched_ns);
}

/* Stopped counters agree with their clock exactly, which puts the totals right. */
void blocks_stop(struct block *blocks, size_t count)
{
	switch_all(blocks, count, false);
	for (struct block *block = blocks; block < blocks + count; block++) {
		struct reading reading = {.at_ns = block->switched_ns};

		if (!block->counting || !block->has_enable)
			continue;
		read_counters(block, &reading);
		take_reading(block, &reading);
		block->counting = false;
	}
}
