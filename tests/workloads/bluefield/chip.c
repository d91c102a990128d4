// SPDX-License-Identifier: BSD-2-Clause
#include "chip.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define NAME_BYTES 32
#define REFERENCE_MHZ 156.25

static const struct {
	const char *name;
	unsigned int event_count;
} types[BLOCK_TYPES] = {{"llt", 172}, {"llt_miss", 76}, {"mss", 155}};

static const struct {
	enum block_type type;
	unsigned int event;
	const char *name;
} named_events[] = {
	{LLT, 0, "HNF0_CYCLES"},
	{LLT, 84, "GDC_BANK0_RD_REQ"},
	{LLT, 85, "GDC_BANK0_WR_REQ"},
	{LLT, 87, "GDC_BANK0_HIT"},
	{LLT, 88, "GDC_BANK0_MISS"},
	{LLT, 123, "GDC_BANK1_RD_REQ"},
	{LLT, 124, "GDC_BANK1_WR_REQ"},
	{LLT, 126, "GDC_BANK1_HIT"},
	{LLT, 127, "GDC_BANK1_MISS"},
	{LLT_MISS, 0, "GDC_MISS_MACHINE_RD_REQ"},
	{LLT_MISS, 1, "GDC_MISS_MACHINE_WR_REQ"},
	{MSS, 0, "SKYLIB_CDN_TX_FLITS"},
	{MSS, 1, "SKYLIB_DDN_TX_FLITS"},
	{MSS, 6, "SKYLIB_DDN_RX_FLITS"},
};

/* The made-up names are long enough for the lists of llt and mss to outgrow a page. */
static const char *event_name(enum block_type type, unsigned int event, char spare[NAME_BYTES])
{
	for (size_t i = 0; i < sizeof(named_events) / sizeof(named_events[0]); i++)
		if (named_events[i].type == type && named_events[i].event == event)
			return named_events[i].name;
	snprintf(spare, NAME_BYTES, "UNNAMED_BLOCK_EVENT_%03u", event);
	return spare;
}

void chip_make_blocks(struct chip *chip)
{
	for (enum block_type type = 0; type < BLOCK_TYPES; type++) {
		unsigned int mask = type == MSS ? chip->mss_mask : chip->llt_mask;

		for (int number = 0; number < BLOCKS_PER_TYPE; number++) {
			struct block *block = &chip->blocks[chip->block_count];

			if (!(mask >> number & 1))
				continue;
			*block = (struct block){.type = type, .number = number};
			snprintf(block->name, sizeof(block->name), "%s%d", types[type].name,
				 number);
			chip->block_count++;
		}
	}
}

static double counter_rate(const struct chip *chip, const struct block *block, unsigned int index)
{
	if (block->count_clock >> index & 1)
		return 1e6 * (block->type == MSS ? chip->mss_mhz : chip->llt_mhz);
	return chip->traffic * events_per_second(block->type, block->number, block->events[index]);
}

static void advance(const struct chip *chip, struct block *block)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	double seconds = (double)(now - block->counted_ns) / SECOND_NS;

	for (unsigned int i = 0; block->enabled && i < chip->counters; i++)
		block->counts[i] += counter_rate(chip, block, i) * seconds;
	block->counted_ns = now;
}

void chip_advance(struct chip *chip)
{
	for (int i = 0; i < chip->block_count; i++)
		advance(chip, &chip->blocks[i]);
}

static uint32_t read_counter(const struct chip *chip, struct block *block, unsigned int index)
{
	uint64_t count;

	advance(chip, block);
	block->read_ns = block->counted_ns;
	count = (uint64_t)block->counts[index];
	return chip->saturate && count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
}

static int show_event(enum block_type type, unsigned int event, char *text, size_t room)
{
	char spare[NAME_BYTES];

	return snprintf(text, room, "0x%x: %s\n", event, event_name(type, event, spare));
}

/* Whole lines, as many as fit, and no sign that there are more. */
static int show_event_list(enum block_type type, char *page)
{
	int length = 0;

	for (unsigned int event = 0; event < types[type].event_count; event++) {
		int added = show_event(type, event, page + length, PAGE_BYTES - length);

		if (length + added >= PAGE_BYTES)
			break;
		length += added;
	}
	return length;
}

static int show_times(const struct chip *chip, char *page)
{
	int length = 0;

	for (const struct block *b = chip->blocks; b < chip->blocks + chip->block_count; b++)
		length += snprintf(page + length, PAGE_BYTES - length,
				   "%s %" PRId64 " %" PRId64 " %" PRId64 "\n", b->name,
				   b->enabled_ns, b->stopped_ns, b->read_ns);
	return length;
}

/* Each has its own, so that a count over another clock's window is wrong. */
static unsigned int clock_window(unsigned int clock)
{
	return 2500 * (clock + 1);
}

static unsigned int clock_count(const struct chip *chip, unsigned int clock)
{
	unsigned int mhz = 100 * clock;

	if (clock == LLT_CLOCK)
		mhz = chip->llt_mhz;
	else if (clock == MSS_CLOCK)
		mhz = chip->mss_mhz;
	return (unsigned int)((double)mhz * clock_window(clock) / REFERENCE_MHZ);
}

int chip_show(struct chip *chip, const struct attribute *attribute, char page[PAGE_BYTES])
{
	struct block *block = attribute->block;
	unsigned int index = attribute->index;

	switch (attribute->kind) {
	case DEVICE_NAME:
		return snprintf(page, PAGE_BYTES, "bfperf\n");
	case EVENT_LIST:
		return show_event_list(block->type, page);
	case EVENT:
		return show_event(block->type, block->events[index], page, PAGE_BYTES);
	case COUNTER:
		return snprintf(page, PAGE_BYTES, "0x%x\n", read_counter(chip, block, index));
	case ENABLE:
		return snprintf(page, PAGE_BYTES, "%d\n", block->enabled);
	case COUNT_CLOCK:
		return snprintf(page, PAGE_BYTES, "%u\n", block->count_clock);
	case CLOCK_COUNT:
		return snprintf(page, PAGE_BYTES, "0x%x\n", clock_count(chip, index));
	case CLOCK_WINDOW:
		return snprintf(page, PAGE_BYTES, "0x%x\n", clock_window(index));
	case TIMES:
		return show_times(chip, page);
	}
	return -EINVAL;
}

/* As the kernel reads one: hex, octal or decimal, and nothing around it. */
static int parse_number(const char *text, uint32_t *number)
{
	char *end;
	unsigned long long value = strtoull(text, &end, 0);

	if (!isdigit((unsigned char)text[0]) || *end)
		return -EINVAL;
	if (value > UINT32_MAX)
		return -ERANGE;
	*number = (uint32_t)value;
	return 0;
}

static int store_event(struct block *block, unsigned int index, const char *text)
{
	uint32_t count = types[block->type].event_count;
	char spare[NAME_BYTES];
	uint32_t event = 0;

	if (isalpha((unsigned char)text[0])) {
		while (event < count && strcmp(text, event_name(block->type, event, spare)) != 0)
			event++;
	} else if (parse_number(text, &event) < 0) {
		return -EINVAL;
	}
	if (event >= count)
		return -EINVAL;
	block->events[index] = event;
	return 0;
}

static int store_counter(struct block *block, unsigned int index, const char *text)
{
	uint32_t value;

	if (parse_number(text, &value) < 0 || value)
		return -EINVAL;
	block->counts[index] = 0;
	return 0;
}

/* The first character decides, so "0x1" stops the block. Only "on" and "off" need a second. */
static int store_enable(struct block *block, const char *text)
{
	bool on = (text[0] && strchr("1yYtT", text[0])) || strncasecmp(text, "on", 2) == 0;
	bool off = (text[0] && strchr("0nNfF", text[0])) || strncasecmp(text, "of", 2) == 0;

	if (!on && !off)
		return -EINVAL;
	if (block->enabled && off)
		block->stopped_ns = block->counted_ns;
	block->enabled = on;
	if (on) {
		memset(block->counts, 0, sizeof(block->counts));
		block->enabled_ns = block->counted_ns;
	}
	return 0;
}

int chip_store(struct chip *chip, const struct attribute *attribute, const char *text)
{
	struct block *block = attribute->block;

	if (!block)
		return -EINVAL;
	advance(chip, block);
	switch (attribute->kind) {
	case EVENT:
		return store_event(block, attribute->index, text);
	case COUNTER:
		return store_counter(block, attribute->index, text);
	case ENABLE:
		return store_enable(block, text);
	case COUNT_CLOCK:
		return parse_number(text, &block->count_clock);
	default:
		return -EINVAL;
	}
}
