// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "profile/spe_packets.h"
#include "support/random.h"
#include "support/scratch.h"

#define STREAM_SIZE 32768
#define ADDRESS_BITS (UINT64_MAX >> 8)

struct decoded {
	struct spe_decoder decoder;
	struct spe_record *records;
	size_t count;
};

static uint8_t stream[STREAM_SIZE];
static size_t stream_size;

static int keep(void *context, const struct spe_record *record)
{
	struct decoded *decoded = context;

	memcpy(array_push(decoded->records, decoded->count), record, sizeof(*record));
	return 0;
}

static struct decoded decode(const void *bytes, size_t size)
{
	struct decoded decoded = {0};

	cr_assert_eq(spe_decode(&decoded.decoder, bytes, size, keep, &decoded), 0);
	return decoded;
}

static void put(uint8_t header, uint64_t payload)
{
	size_t size = 1U << (header >> 4 & 3);

	stream[stream_size++] = header;
	memcpy(stream + stream_size, &payload, size);
	stream_size += size;
}

static void put_random_packet(uint64_t *state)
{
	static const uint8_t headers[] = {0xb0, 0xb1, 0xb2, 0xb3, 0xb4, 0x98, 0x99,
					  0x9a, 0x9e, 0x42, 0x52, 0x62, 0x72, 0x43,
					  0x53, 0x64, 0x65, 0x48, 0x49, 0x4a};
	uint8_t header = headers[random_next(state) % sizeof(headers)];
	uint64_t payload = random_next(state), extra = random_next(state) % 16;

	if (extra == 0)
		stream[stream_size++] = 0;
	else if (extra == 1)
		stream[stream_size++] = 0xff;
	else if (extra < 6 && header > 0x90)
		stream[stream_size++] = (uint8_t)(0x20 | (extra == 5));
	/* perf prints only the events that it has names for. */
	put(header, (header & 0xcf) == 0x42 ? payload & 0xfff : payload);
}

static void generate(uint64_t seed)
{
	memset(stream, 0, sizeof(stream));
	for (stream_size = 0; stream_size < STREAM_SIZE - 200;) {
		put(0xb0, random_next(&seed));
		for (uint64_t count = random_next(&seed) % 12; count; count--)
			put_random_packet(&seed);
		if (random_next(&seed) % 2)
			put(0x71, random_next(&seed) >> 1);
		else
			stream[stream_size++] = 1;
	}
}

Test(spe_packets, a_load)
{
	static const char bytes[] =
		"\xb0\x00\x01\x40\0\0\0\0\x80\x64\x07\0\0\0\x49\0\x52\x1e\0\x98\x2a\0"
		"\xb2\0\x10\0\x7f\0\0\0\0\x43\x08\x71\xe8\x03\0\0\0\0\0\0";
	struct decoded decoded = decode(bytes, sizeof(bytes) - 1);
	const struct spe_record *record = decoded.records;

	cr_assert_eq(decoded.count, 1);
	cr_expect(record->pc == 0x400100 && !record->kernel && record->context == 7);
	cr_expect(record->events == 0x1e && record->latency == 42 && record->timestamp == 1000);
	cr_expect(record->virtual_address == 0x7f001000 && !(record->present & SPE_PHYSICAL));
	cr_expect_str_eq(spe_operation_name(record), "load");
	cr_expect_str_eq(spe_source_name(0x410fd0c1, record->source), "L2");
	cr_expect_str_eq(spe_source_name(0x480fd060, record->source), "memory");
	cr_expect(!spe_source_name(0, 8) && !spe_source_name(0x410fd0c1, 1ULL << 40));
	cr_expect(strcmp(spe_event_name(3), "l1-miss") == 0 && !spe_event_name(63));
	free(decoded.records);
}

Test(spe_packets, top_bytes_and_alignment)
{
	struct decoded decoded;

	put(0xb0, 0xc0ff800008001000);
	memcpy(stream + stream_size, (const uint8_t[]){0x23, 0, 0x98, 0x98, 0x98, 0x98, 0x98}, 7);
	stream_size = 16;
	put(0xb1, 0x8000000000400000);
	put(0xb2, 0x5aff000012345678);
	put(0xb3, 0xc500000080001000);
	decoded = decode(stream, (stream[stream_size] = 1, stream_size + 1));
	cr_assert(decoded.count == 1 && !decoded.decoder.bad_bytes);
	cr_expect_eq(decoded.records->present, SPE_PC | SPE_TARGET | SPE_VIRTUAL | SPE_PHYSICAL);
	cr_expect(decoded.records->pc == 0xffff800008001000 && decoded.records->kernel);
	cr_expect_eq(decoded.records->target, 0x400000);
	cr_expect_eq(decoded.records->virtual_address, 0xffff000012345678);
	cr_expect_eq(decoded.records->physical_address, 0x80001000);
	free(decoded.records);
}

Test(spe_packets, cuts_make_no_difference)
{
	for (uint64_t seed = 0; seed < 16; seed++) {
		struct decoded whole, cut = {0};
		uint64_t state = seed;

		generate(seed);
		for (size_t i = 0; seed % 2 && i < stream_size; i += 1 + random_next(&state) % 4)
			stream[i] = (uint8_t)random_next(&state) & (i % 3 ? 0xff : 0x23);
		whole = decode(stream, stream_size);
		for (size_t at = 0, size; at < stream_size; at += size) {
			size = random_next(&state) % (1 + seed * 3 + 1);
			size = size < stream_size - at ? size : stream_size - at;
			spe_decode(&cut.decoder, stream + at, size, keep, &cut);
		}
		cr_assert(whole.count > 50 && cut.count == whole.count);
		cr_expect_arr_eq(cut.records, whole.records, whole.count * sizeof(*whole.records));
		cr_expect_eq(cut.decoder.bad_bytes, whole.decoder.bad_bytes);
		free(whole.records);
		free(cut.records);
	}
}

/* One attribute, the record that says "Arm SPE", and one that carries the stream. */
static void write_perf_data(const char *path)
{
	const uint64_t attr[18] = {9 | 128ULL << 32, 0, 1024, PERF_SAMPLE_IP | PERF_SAMPLE_TID};
	const uint64_t records[] = {70 | 32ULL << 48, 4, 9, 1, 71 | 48ULL << 48,
				    STREAM_SIZE,      0, 0, 0, 0};
	const uint64_t header[13] = {0x32454c4946524550,
				     104,
				     sizeof(attr),
				     104,
				     sizeof(attr),
				     104 + sizeof(attr),
				     sizeof(records) + STREAM_SIZE};
	FILE *file = fopen(path, "w");

	cr_assert(file && fwrite(header, sizeof(header), 1, file) &&
		  fwrite(attr, sizeof(attr), 1, file) &&
		  fwrite(records, sizeof(records), 1, file) &&
		  fwrite(stream, STREAM_SIZE, 1, file) && fclose(file) == 0);
}

static uint64_t events_in(const char *text)
{
	static const char *const names[] = {" EXCEPTION-GEN", " RETIRED",	" L1D-ACCESS",
					    " L1D-REFILL",    " TLB-ACCESS",	" TLB-REFILL",
					    " NOT-TAKEN",     " MISPRED",	" LLC-ACCESS",
					    " LLC-REFILL",    " REMOTE-ACCESS", " ALIGNMENT"};
	uint64_t events = 0;

	for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++)
		events |= (uint64_t)(strstr(text, names[bit]) != NULL) << bit;
	return events;
}

/* What perf printed of a record. */
struct printed {
	struct spe_record record;
	const char *operation;
};

static unsigned int read_latency(struct spe_record *record, const char *kind, uint32_t cycles)
{
	if (strstr(kind, "TOT"))
		return record->latency = cycles, SPE_LATENCY;
	if (strstr(kind, "ISSUE"))
		return record->issue_latency = cycles, SPE_ISSUE_LATENCY;
	if (strstr(kind, "XLAT"))
		return record->translation_latency = cycles, SPE_TRANSLATION_LATENCY;
	return 0;
}

/* Returns the field that the line is about. */
static unsigned int read_packet(struct printed *printed, const char *word, const char *rest)
{
	static const char *const operations[][2] = {{"LD", "load"},
						    {"ST", "store"},
						    {"B", "branch"},
						    {"OTHER", "other"},
						    {"SVE-OTHER", "other"}};
	struct spe_record *record = &printed->record;
	const struct {
		const char *word;
		uint64_t *value;
		unsigned int field;
	} numbers[] = {{"PC", &record->pc, SPE_PC},
		       {"TGT", &record->target, SPE_TARGET},
		       {"VA", &record->virtual_address, SPE_VIRTUAL},
		       {"PA", &record->physical_address, SPE_PHYSICAL},
		       {"DATA-SOURCE", &record->source, SPE_SOURCE},
		       {"TS", &record->timestamp, SPE_TIMESTAMP}};
	uint64_t number = strtoull(rest, NULL, 0);

	if (strcmp(word, "PC") == 0)
		record->kernel = !strstr(rest, "el0");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (strcmp(word, numbers[i].word) == 0)
			return *numbers[i].value = number, numbers[i].field;
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (strcmp(word, operations[i][0]) == 0)
			return printed->operation = operations[i][1], SPE_OPERATION;
	if (strcmp(word, "CONTEXT") == 0)
		return record->context = (uint32_t)number, SPE_CONTEXT;
	if (strcmp(word, "EV") == 0)
		return record->events = events_in(rest), SPE_EVENTS;
	return strcmp(word, "LAT") == 0 ? read_latency(record, rest, (uint32_t)number) : 0;
}

/* perf prints addresses without making their top byte whole. */
static void expect_same(const struct spe_record *ours, const struct printed *printed)
{
	const struct spe_record *theirs = &printed->record;

	cr_assert_eq(ours->present, theirs->present, "%#x, %#x", ours->present, theirs->present);
	cr_assert((ours->pc & ADDRESS_BITS) == theirs->pc && ours->kernel == theirs->kernel &&
		  (ours->target & ADDRESS_BITS) == theirs->target &&
		  !((ours->virtual_address ^ theirs->virtual_address) & ADDRESS_BITS) &&
		  ours->physical_address == theirs->physical_address);
	cr_assert(ours->events == theirs->events && ours->source == theirs->source &&
		  ours->timestamp == theirs->timestamp && ours->context == theirs->context);
	cr_assert(ours->latency == theirs->latency &&
		  ours->issue_latency == theirs->issue_latency &&
		  ours->translation_latency == theirs->translation_latency);
	cr_assert_str_eq(spe_operation_name(ours) ?: "none", printed->operation ?: "none");
}

static void compare_with_dump(FILE *dump, const struct decoded *decoded)
{
	const size_t text_column = 62;
	struct printed printed = {0};
	size_t count = 0, bad_bytes = 0;
	char line[400], word[40];
	int used;

	while (fgets(line, sizeof(line), dump)) {
		if (strncmp(line, ".  0000", 7) != 0 || line[11] != ':' ||
		    strlen(line) <= text_column ||
		    sscanf(line + text_column, "%39s%n", word, &used) != 1)
			continue;
		bad_bytes += strcmp(word, "Bad") == 0;
		printed.record.present |= read_packet(&printed, word, line + text_column + used);
		if (strcmp(word, "END") != 0 && strcmp(word, "TS") != 0)
			continue;
		cr_assert_lt(count, decoded->count);
		expect_same(&decoded->records[count++], &printed);
		printed = (struct printed){0};
	}
	cr_expect(count == decoded->count && count > 500, "perf has %zu of %zu", count,
		  decoded->count);
	cr_expect_eq(bad_bytes, decoded->decoder.bad_bytes);
}

Test(spe_packets, agrees_with_perf)
{
	char *directory, path[300], command[400];

	if (system("perf --version >/dev/null 2>&1") != 0) /* NOLINT(cert-env33-c) */
		cr_skip_test("needs perf");
	directory = scratch_create();
	snprintf(path, sizeof(path), "%s/perf.data", directory);
	snprintf(command, sizeof(command), "perf report -D -i '%s' 2>/dev/null", path);
	for (uint64_t seed = 100; seed < 103; seed++) {
		struct decoded decoded;
		FILE *dump;

		generate(seed);
		write_perf_data(path);
		decoded = decode(stream, STREAM_SIZE);
		dump = popen(command, "r"); /* NOLINT(cert-env33-c) */
		cr_assert_not_null(dump);
		compare_with_dump(dump, &decoded);
		pclose(dump);
		free(decoded.records);
	}
	scratch_remove(directory);
}
