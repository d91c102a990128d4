// SPDX-License-Identifier: BSD-2-Clause
#include "devices/gauges.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define DEFAULT_PERIOD_MS 1000
#define SHORTEST_PERIOD_MS 10
#define SLOW_PAUSE_NS (900 * MILLISECOND_NS)
#define SLOW_READ_NS (5 * MILLISECOND_NS)
#define SLOW_READS 3
/* No zone draws this much, so a larger step is a reset or garbage. */
#define ABSURD_WATTS 10000
#define STEP_SLACK_SECONDS 0.1
/* What a zone might draw while it is not watched. */
#define HIGH_WATTS 2000
#define SHORT_GAP_SECONDS 5
#define MICRO 1e6

/* A file's number times `times` over `over` is in the quantity's unit. */
struct scale {
	int64_t lowest;
	int64_t highest;
	double times;
	double over;
};

static struct scale scale_of(const struct gauge *gauge)
{
	switch (gauge->id) {
	case TEMPERATURE: /* unconnected inputs show -128, -127 or 255 degrees */
		return (struct scale){-100000, 250000, 1, 1000};
	case SENSOR_POWER:
		return (struct scale){0, 100000 * (int64_t)MICRO, 1, MICRO};
	case FREQUENCY:
		return (struct scale){1000, 20000000, 1000, 1};
	default:
		return (struct scale){0, gauge->range ?: INT64_MAX, 1, MICRO};
	}
}

static bool is_counter(const struct gauge *gauge)
{
	return quantities[gauge->id].kind == KIND_AMOUNT;
}

static bool read_gauge(const struct gauge *gauge, int64_t *value)
{
	struct scale scale = scale_of(gauge);
	int err = file_read_integer(value, "%s", gauge->path);
	int64_t fault;

	if (err == -EACCES || err == -EPERM)
		cell_fail(gauge->cell,
			  "no permission to read %s; run as root, or make the file readable",
			  gauge->path);
	else if (err == -EINVAL)
		cell_fail(gauge->cell, "%s does not hold a number", gauge->path);
	else if (err)
		cell_fail(gauge->cell, "cannot read %s: %s", gauge->path, strerror(-err));
	else if (*value < scale.lowest || *value > scale.highest)
		cell_fail(gauge->cell, "%s holds %" PRId64 ", which cannot be true", gauge->path,
			  *value);
	else if (gauge->fault_path && !file_read_integer(&fault, "%s", gauge->fault_path) && fault)
		cell_fail(gauge->cell, "%s says that the sensor is faulty", gauge->fault_path);
	else
		return true;
	return false;
}

static void add_step(const struct gauge *gauge, int64_t value, double seconds)
{
	int64_t step = value - gauge->previous;
	double joules = (double)(step < 0 ? step + gauge->range : step) / MICRO;

	if (gauge->previous < 0)
		cell_fail(gauge->cell, "%s could not be read at the start", gauge->path);
	else if (joules < 0 || joules > ABSURD_WATTS * (seconds + STEP_SLACK_SECONDS))
		cell_fail(gauge->cell, "%s jumped from %" PRId64 " to %" PRId64, gauge->path,
			  gauge->previous, value);
	else if (gauge->range && seconds > SHORT_GAP_SECONDS &&
		 seconds * HIGH_WATTS > (double)gauge->range / MICRO)
		cell_fail(gauge->cell, "%s was not read for %.0f s, and may have wrapped unseen",
			  gauge->path, seconds);
	else
		cell_add_amount(gauge->cell, joules, seconds, 1);
}

/* A failed reading loses nothing, since the next step starts from the last good one. */
static void sample_counter(struct gauge *gauge)
{
	int64_t value, now_ns;

	if (!read_gauge(gauge, &value))
		return;
	now_ns = clock_ns(CLOCK_MONOTONIC);
	add_step(gauge, value, (double)(now_ns - gauge->read_ns) / SECOND_NS);
	gauge->previous = value;
	gauge->read_ns = now_ns;
}

static void sample_level(struct gauge *gauge)
{
	int64_t value, now_ns = clock_ns(CLOCK_MONOTONIC);
	struct scale scale = scale_of(gauge);

	if ((gauge->slow || gauge->slow_reads >= SLOW_READS) && gauge->read_ns &&
	    now_ns - gauge->read_ns < SLOW_PAUSE_NS)
		return;
	if (read_gauge(gauge, &value))
		cell_add_level(gauge->cell, (double)value * scale.times / scale.over);
	gauge->read_ns = now_ns;
	if (clock_ns(CLOCK_MONOTONIC) - now_ns < SLOW_READ_NS)
		gauge->slow_reads = 0;
	else if (gauge->slow_reads < SLOW_READS)
		gauge->slow_reads++;
}

struct gauges *gauges_create(struct board *board, void **state)
{
	struct gauges *gauges = calloc(1, sizeof(*gauges));

	if (gauges)
		*gauges = (struct gauges){.board = board, .period_ms = DEFAULT_PERIOD_MS};
	*state = gauges;
	return gauges;
}

void gauges_add(struct gauges *gauges, enum quantity_id id, struct place place, struct gauge gauge)
{
	int64_t half_wrap_ms = gauge.range / ABSURD_WATTS / 1000 / 2, value;
	struct gauge *slot;

	if (gauges->arena.failed || !board_wants(gauges->board, id))
		return;
	gauge.id = id;
	gauge.cell = board_add_cell(gauges->board, &quantities[id], place, gauge.path);
	slot = gauge.cell ? array_push(gauges->items, gauges->count) : NULL;
	if (!slot) {
		gauges->arena.failed = true;
		return;
	}
	*slot = gauge;
	if (gauge.range && half_wrap_ms < gauges->period_ms)
		gauges->period_ms =
			half_wrap_ms < SHORTEST_PERIOD_MS ? SHORTEST_PERIOD_MS : (int)half_wrap_ms;
	/* So that a file that cannot be read is known at once, and a later driver may step in. */
	read_gauge(slot, &value);
}

const char *const *gauges_list(struct gauges *gauges, const char *directory, const char *pattern)
{
	static const char *const none[] = {NULL};
	struct dirent **entries;
	int count = directory ? scandir(directory, &entries, NULL, versionsort) : -1, kept = 0;
	const char **names;

	if (count < 0)
		return none;
	names = (const char **)arena_alloc(&gauges->arena, ((size_t)count + 1) * sizeof(char *));
	for (int i = 0; i < count; i++) {
		if (names && !fnmatch(pattern, entries[i]->d_name, 0))
			names[kept++] = arena_copy(&gauges->arena, entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return names ? names : none;
}

int gauges_finish(struct gauges *gauges, struct ktally_error *error)
{
	return !gauges || gauges->arena.failed ? fail_memory(error) : 0;
}

void gauges_start(void *state)
{
	struct gauges *gauges = state;

	for (size_t i = 0; i < gauges->count; i++) {
		struct gauge *gauge = &gauges->items[i];

		if (!is_counter(gauge))
			continue;
		if (!read_gauge(gauge, &gauge->previous))
			gauge->previous = -1;
		gauge->read_ns = clock_ns(CLOCK_MONOTONIC);
	}
}

int gauges_sample(void *state)
{
	struct gauges *gauges = state;

	for (size_t i = 0; i < gauges->count; i++)
		if (is_counter(&gauges->items[i]))
			sample_counter(&gauges->items[i]);
		else
			sample_level(&gauges->items[i]);
	return gauges->count ? gauges->period_ms : -1;
}

void gauges_close(void *state)
{
	struct gauges *gauges = state;

	arena_free(&gauges->arena);
	free(gauges->items);
	free(gauges);
}

int number_after(const char *text, const char *prefix)
{
	const char *digits = text_after(text, prefix);
	long number = digits && isdigit((unsigned char)*digits) ? strtol(digits, NULL, 10) : -1;

	return number <= INT_MAX ? (int)number : -1;
}
