// SPDX-License-Identifier: BSD-2-Clause
#include "calls/spread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "calls_types.h"

#define FIRST_KERNEL_ERRNO 512

/* Finds or makes the item whose first word is `key`, in an array that is sorted by that word. */
static void *obtain(void *items_address, uint32_t *count, size_t size, uint64_t key)
{
	char *items;
	uint32_t at = 0;

	memcpy(&items, items_address, sizeof(items));
	while (at < *count && *(uint64_t *)(items + at * size) < key)
		at++;
	if (at < *count && *(uint64_t *)(items + at * size) == key)
		return items + at * size;
	items = reallocarray(items, (size_t)*count + 1, size);
	if (!items)
		return NULL;
	memcpy(items_address, &items, sizeof(items));
	memmove(items + (at + 1) * size, items + at * size, ((*count)++ - at) * size);
	return memcpy(memset(items + at * size, 0, size), &key, sizeof(key));
}

int spread_merge(struct spread *to, const struct spread *from)
{
	for (uint32_t i = 0; i < from->range_count; i++) {
		struct range *range = obtain(&to->ranges, &to->range_count, sizeof(*range),
					     from->ranges[i].index);

		if (!range)
			return -ENOMEM;
		for (int bucket = 0; bucket < RANGE_BUCKETS; bucket++)
			range->counts[bucket] += from->ranges[i].counts[bucket];
	}
	for (uint32_t i = 0; i < from->errno_count; i++) {
		struct errno_count *sum =
			obtain(&to->errnos, &to->errno_count, sizeof(*sum), from->errnos[i].code);

		if (!sum)
			return -ENOMEM;
		sum->count += from->errnos[i].count;
	}
	return 0;
}

void spread_free(struct spread *spread)
{
	free(spread->ranges);
	free(spread->errnos);
	*spread = (struct spread){0};
}

static size_t place_count(const struct spread *spread)
{
	return (size_t)spread->range_count * RANGE_BUCKETS;
}

static uint64_t count_at(const struct spread *spread, size_t place)
{
	return spread->ranges[place / RANGE_BUCKETS].counts[place % RANGE_BUCKETS];
}

static struct ktally_bucket bucket_at(const struct spread *spread, size_t place)
{
	__u32 index = (__u32)(spread->ranges[place / RANGE_BUCKETS].index * RANGE_BUCKETS +
			      place % RANGE_BUCKETS);

	return (struct ktally_bucket){
		.low_ns = (int64_t)histogram_low(index),
		.high_ns = (int64_t)histogram_low(index + 1) - 1,
		.count = (int64_t)count_at(spread, place),
	};
}

uint64_t spread_at_rank(const struct spread *spread, uint64_t rank)
{
	struct ktally_bucket bucket;
	size_t place = 0;

	for (; place + 1 < place_count(spread) && count_at(spread, place) < rank; place++)
		rank -= count_at(spread, place);
	bucket = bucket_at(spread, place);
	return (uint64_t)(bucket.low_ns + bucket.high_ns) / 2;
}

void spread_bounds(const struct spread *spread, uint64_t *low_ns, uint64_t *high_ns)
{
	size_t first = 0, last = place_count(spread) - 1;

	while (first < last && !count_at(spread, first))
		first++;
	while (last > first && !count_at(spread, last))
		last--;
	*low_ns = (uint64_t)bucket_at(spread, first).low_ns;
	*high_ns = (uint64_t)bucket_at(spread, last).high_ns;
}

void spread_show_histogram(const struct spread *spread, struct ktally_report *report,
			   struct report_row *row)
{
	struct ktally_bucket *buckets;
	size_t used = 0;

	for (size_t place = 0; place < place_count(spread); place++)
		used += count_at(spread, place) != 0;
	row->view.histogram = buckets = arena_alloc(&report->arena, used * sizeof(*buckets));
	for (size_t place = 0; buckets && place < place_count(spread); place++)
		if (count_at(spread, place))
			buckets[row->view.bucket_count++] = bucket_at(spread, place);
}

const char *errno_name(uint64_t code, char buffer[ERRNO_NAME_SIZE])
{
	/* These are meant to stay inside the kernel, but are what a call has when it ends. */
	static const char *const in_kernel[] = {
		"ERESTARTSYS", "ERESTARTNOINTR",	"ERESTARTNOHAND",
		"ENOIOCTLCMD", "ERESTART_RESTARTBLOCK", [12] = "ENOTSUPP",
	};
	const char *name = strerrorname_np((int)code);

	if (code == OUTCOME_SIGSYS)
		return "SIGSYS";
	if (code == OUTCOME_SOME_ERROR)
		return "other";
	if (!name && code - FIRST_KERNEL_ERRNO < ARRAY_SIZE(in_kernel))
		name = in_kernel[code - FIRST_KERNEL_ERRNO];
	if (!name)
		snprintf(buffer, ERRNO_NAME_SIZE, "E%u", (unsigned int)code);
	return name ? name : buffer;
}

static int more_frequent_first(const void *first, const void *second)
{
	const struct ktally_errno *a = first, *b = second;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return strcmp(a->name, b->name);
}

void spread_show_errnos(const struct spread *spread, struct ktally_report *report,
			struct report_row *row)
{
	struct ktally_errno *errnos =
		arena_alloc(&report->arena, spread->errno_count * sizeof(*errnos));
	char buffer[ERRNO_NAME_SIZE];

	for (uint32_t i = 0; errnos && i < spread->errno_count; i++) {
		errnos[i].name =
			arena_copy(&report->arena, errno_name(spread->errnos[i].code, buffer));
		errnos[i].count = (int64_t)spread->errnos[i].count;
	}
	if (!errnos || report->arena.failed)
		return;
	qsort(errnos, spread->errno_count, sizeof(*errnos), more_frequent_first);
	row->view.errnos = errnos;
	row->view.errno_count = spread->errno_count;
}
