// SPDX-License-Identifier: BSD-2-Clause
/* The reader of perf.data, on recordings whose contents are known by construction. */
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "perfdata/queue.h"
#include "support/perf_stream.h"
#include "support/random.h"

#define SPE_PMU 9
#define SAMPLE_BYTES 48

static const struct perf_event_attr cpu_clock = {.type = PERF_TYPE_SOFTWARE, .sample_period = 10};

static struct bytes stream;
static struct reading reading;
static char seen[1024];

/* "TIME PID/TID COMM EVENT PERIOD BINARY;" */
static void describe(void *context, const struct ktally_record *record)
{
	size_t used = strlen(seen);

	(void)context;
	if (!record)
		return;
	snprintf(seen + used, sizeof(seen) - used,
		 "%" PRId64 " %" PRId64 "/%" PRId64 " %s %s %" PRId64 " %s;", record->time_ns,
		 record_field(record, "pid").integer, record_field(record, "tid").integer,
		 record_field(record, "comm").text ?: "-", record_field(record, "event").text,
		 record_field(record, "period").integer, record->stack[0]->binary ?: "-");
}

static void set_up(void)
{
	stream_begin(&stream);
	reading.options.sink = describe;
}

static void tear_down(void)
{
	free(stream.data);
	ktally_report_free(reading.report);
}

TestSuite(perf_data, .init = set_up, .fini = tear_down);

static int64_t read_part(size_t size)
{
	seen[0] = 0;
	cr_assert_eq(reading_of_bytes(&reading, stream.data, size), 0, "%s", reading.error.message);
	return reading_value(&reading, NULL, "samples");
}

static int64_t read_all(void)
{
	return read_part(stream.size);
}

static void expect_refusal(int code, const char *mention)
{
	cr_expect_eq(reading_of_bytes(&reading, stream.data, stream.size), -code, "%s", mention);
	cr_expect(strstr(reading.error.message, mention), "%s", reading.error.message);
}

static void add_samples(uint32_t count)
{
	for (uint32_t i = 1; i <= count; i++)
		stream_sample(&stream, i, i, 0x1000);
}

static void add_task(uint32_t type, uint64_t time, uint32_t pid, uint32_t tid, uint32_t parent)
{
	stream_record(
		&stream, type, 0,
		WORDS(PAIR(pid, parent), PAIR(tid, parent), time, PAIR(pid, tid), time, 0, 1));
}

Test(perf_data, news_from_a_later_round_comes_before_its_samples)
{
	stream_event(&stream, cpu_clock, 1);
	stream_sample(&stream, 20, 7, 0x1010);
	stream_sample(&stream, 40, 7, 0x1010);
	stream_sample(&stream, 41, 8, 0x1010);
	stream_round(&stream);
	stream_comm(&stream, 10, 7, 7, "old");
	stream_map(&stream, 11, 7, 0x1000, "/no/old");
	add_task(PERF_RECORD_FORK, 25, 8, 8, 7);
	stream_comm(&stream, 30, 7, 7, "new");
	stream_map(&stream, 31, 7, 0x1000, "/no/new");
	stream_round(&stream);
	for (int form = 0; form < 2; form++) {
		cr_expect_eq(read_all(), 3);
		cr_expect_str_eq(seen, "20 7/7 old cpu-clock 10 /no/old;"
				       "40 7/7 new cpu-clock 10 /no/new;"
				       "41 8/8 old cpu-clock 10 /no/old;");
		stream = form ? stream : stream_to_file(stream);
	}
	cr_expect_str_eq(ktally_report_kind(reading.report), "report");
	cr_expect(ktally_report_is_final(reading.report));
	cr_expect_eq(ktally_report_start_ns(reading.report), 20);
	cr_expect_eq(ktally_report_end_ns(reading.report), 41);
}

Test(perf_data, mappings_outlast_the_first_thread)
{
	const uint64_t minute = 60000000000;

	stream_event(&stream, cpu_clock, 1);
	stream_map(&stream, 1, 7, 0x1000, "/no/app");
	add_task(PERF_RECORD_FORK, 2, 7, 8, 7);
	add_task(PERF_RECORD_EXIT, 3, 7, 7, 1);
	add_task(PERF_RECORD_EXIT, minute, 9, 9, 1);
	stream_record(&stream, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		      WORDS(1, 0x1010, PAIR(7, 8), 2 * minute, 0));
	read_all();
	cr_expect_str_eq(seen, "120000000000 7/8 - cpu-clock 10 /no/app;");
}

static void check_fields(void *context, const struct ktally_record *record)
{
	if (!record)
		return;
	describe(context, record);
	cr_assert(record->stack_depth == 3 && record->branch_count == 2);
	cr_expect(record->stack[0]->kernel && !record->stack[1]->kernel);
	cr_expect_eq(record->stack[2]->address, 0x1020);
	cr_expect(record->branches[0]->mispredicted && record->branches[0]->cycles == 5);
	cr_expect(record->branches[1]->predicted && record->branches[1]->to->address == 0x1060);
	cr_expect_eq(record_field(record, "cpu").integer, 3);
}

Test(perf_data, all_fields_of_a_sample_and_the_counts_of_its_group)
{
	const uint64_t kernel = 0xffffffff81000000;
	struct perf_event_attr attr = cpu_clock;

	attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
			   PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
			   PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_REGS_USER |
			   PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
	attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
	attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | 1U << 19; /* and counters */
	attr.sample_regs_user = 3;
	stream_event(&stream, attr, 1);
	attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	stream_event(&stream, attr, 2);
	for (uint64_t i = 1; i <= 2; i++)
		stream_record(&stream, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
			      WORDS(1, kernel, PAIR(7, 7), i, 99, 1, 1, 3, 10, /* to the period */
				    2, 99, 100 * i * i, 1, 4, 2,	       /* counts */
				    5, PERF_CONTEXT_KERNEL, kernel, PERF_CONTEXT_USER, 0x1010,
				    0x1020, PAIR(12, 99), 99, /* raw */
				    2, 99, 0x1030, 0x1040, 0x51, 0x1050, 0x1060, 2, 99, 99,
				    PERF_SAMPLE_REGS_ABI_32, 99, 99, 8, 99, 8, 99, 99));
	reading.options.sink = check_fields;
	cr_expect_eq(read_all(), 3);
	cr_expect_str_eq(seen, "1 7/7 - cpu-clock 100 [kernel];1 7/7 - page-faults 4 [kernel];"
			       "2 7/7 - cpu-clock 300 [kernel];");
	cr_expect_eq(reading_loss(&reading, "damaged"), 0);
}

Test(perf_data, losses_are_counted_once)
{
	stream_event(&stream, cpu_clock, 1);
	stream_record(&stream, PERF_RECORD_LOST, 0, WORDS(1, 30, 0, 5, 0, 1));
	stream_record(&stream, PERF_RECORD_LOST_SAMPLES, 0, WORDS(2, 0, 6, 0, 1));
	read_all();
	cr_expect_eq(reading_loss(&reading, "records"), 30);
	/* perf's sum at the end includes 4 that the kernel had no room to announce. */
	stream_record(&stream, PERF_RECORD_LOST_SAMPLES, 0, WORDS(34, 0, 0, 0, 1));
	read_all();
	cr_expect_eq(reading_loss(&reading, "records"), 34);
	cr_expect_eq(reading_loss(&reading, "samples"), 2);
}

Test(perf_data, names_that_nothing_vouches_for_get_a_note)
{
	const struct {
		uint64_t feature;
		uint32_t size;
		char name[12];
	} host = {3, sizeof(host.name), "not/a/host"};

	stream_event(&stream, cpu_clock, 1);
	add_samples(1);
	read_all();
	cr_expect(!reading_notes(&reading, "another host"));
	stream_record(&stream, 80, 0, &host, sizeof(host));
	read_all();
	cr_expect(reading_notes(&reading, "another host"));
	reading.options.root = "/";
	read_all();
	cr_expect(!reading_notes(&reading, "another host"));
	reading.options.root = "/dev/null";
	expect_refusal(EINVAL, "Not a directory");
}

Test(perf_data, rows_past_the_limit_go_to_other)
{
	stream_event(&stream, cpu_clock, 1);
	add_samples(50);
	reading.options = (struct ktally_file_options){.by = "process,cpu", .max_rows = 10};
	cr_expect_eq(read_all(), 50);
	cr_expect_eq(reading_loss(&reading, "max-rows"), 40);
}

Test(perf_data, every_cut_gives_the_whole_samples_before_it)
{
	size_t first;

	stream_event(&stream, cpu_clock, 1);
	add_samples(4);
	stream = stream_to_file(stream);
	first = stream.size - (size_t)4 * SAMPLE_BYTES;
	for (size_t size = 8; size < first; size++)
		cr_expect_eq(reading_of_bytes(&reading, stream.data, size), -EBADMSG, "%zu", size);
	for (size_t size = first; size <= stream.size; size++) {
		cr_expect_eq(read_part(size), (int64_t)(size - first) / SAMPLE_BYTES);
		cr_expect_eq(reading_loss(&reading, "damaged"), size < stream.size);
	}
	memset(stream.data + 48, 0, 8); /* the size of the data */
	cr_expect_eq(read_all(), 4);
	cr_expect(reading_loss(&reading, "damaged") && reading_notes(&reading, "perf is killed"));
}

Test(perf_data, reading_goes_on_after_damage)
{
	char place[40];
	size_t first;

	stream_event(&stream, cpu_clock, 1);
	first = stream.size;
	add_samples(20);
	memset(stream.data + first + (size_t)5 * SAMPLE_BYTES, 0, (size_t)2 * SAMPLE_BYTES);
	cr_expect_eq(read_all(), 18);
	cr_expect_eq(reading_loss(&reading, "damaged"), 1);
	snprintf(place, sizeof(place), "at byte %zu:", first + (size_t)5 * SAMPLE_BYTES);
	cr_expect(reading_notes(&reading, place));
}

static void shrink(void *fd, const struct ktally_record *record)
{
	if (!record)
		cr_assert_eq(ftruncate(*(int *)fd, 100), 0);
}

Test(perf_data, file_may_shrink_while_it_is_read)
{
	int fd = memfd_create("perf.data", MFD_CLOEXEC);

	stream_event(&stream, cpu_clock, 1);
	add_samples(1);
	stream_round(&stream);
	stream_round(&stream);
	add_samples(20000);
	stream = stream_to_file(stream);
	cr_assert_eq(pwrite(fd, stream.data, stream.size, 0), (ssize_t)stream.size);
	reading.options = (struct ktally_file_options){.sink = shrink, .sink_context = &fd};
	cr_assert_eq(reading_of_fd(&reading, fd), 0);
	cr_expect(reading_value(&reading, NULL, "samples") && reading_notes(&reading, "cut short"));
	close(fd);
}

Test(perf_data, both_forms_come_through_a_pipe)
{
	stream_event(&stream, cpu_clock, 1);
	add_samples(9);
	for (int form = 0, ends[2]; form < 2; form++) {
		cr_assert_eq(pipe(ends), 0);
		cr_assert_eq(write(ends[1], stream.data, stream.size), (ssize_t)stream.size);
		close(ends[1]);
		cr_assert_eq(reading_of_fd(&reading, ends[0]), 0, "%s", reading.error.message);
		cr_expect_eq(reading_value(&reading, NULL, "samples"), 9);
		cr_expect_null(ktally_report_loss(reading.report, 0));
		close(ends[0]);
		stream = form ? stream : stream_to_file(stream);
	}
}

/* Moves all that follows `start` into compressed records, of both kinds, that split it anywhere. */
static void compress_from(size_t start)
{
	size_t room = ZSTD_compressBound(stream.size);
	uint8_t *packed = malloc(room);
	size_t size = ZSTD_compress(packed, room, stream.data + start, stream.size - start, 1);

	cr_assert(!ZSTD_isError(size));
	stream.size = start;
	for (size_t at = 0, part; at < size; at += part) {
		uint64_t padded[130] = {part = size - at < 1001 ? size - at : 1001};

		memcpy(padded + 1, packed + at, part);
		if (at % 2)
			stream_record(&stream, 83, 0, padded, sizeof(padded));
		else
			stream_record(&stream, 81, 0, padded + 1, part);
	}
	free(packed);
}

Test(perf_data, compressed_records_form_one_stream)
{
	size_t start;

	stream_event(&stream, cpu_clock, 1);
	start = stream.size;
	add_samples(12000);
	compress_from(start);
	reading.options.sink = NULL;
	cr_expect_eq(read_all(), 12000);
	cr_expect_eq(reading_loss(&reading, "damaged"), 0);
	cr_expect_gt(read_part(stream.size / 2 | 1), 0);
	cr_expect_eq(reading_loss(&reading, "damaged"), 1);
	stream.data[start + 8] ^= 1;
	cr_expect_eq(read_all(), 0);
	cr_expect(reading_notes(&reading, "cannot be unpacked"));
}

Test(perf_data, refusals_name_their_cause)
{
	expect_refusal(EBADMSG, "before its first event");
	stream_event(&stream, cpu_clock, 1);
	add_samples(1);
	reading.options.flags = KTALLY_FILE_BRANCHES;
	expect_refusal(ENODATA, "no branch records");
	reading.options.flags = KTALLY_FILE_SPE;
	expect_refusal(ENODATA, "no Arm SPE");
	reading.options = (struct ktally_file_options){.by = "comm,container"};
	expect_refusal(EINVAL, "--by takes process, thread, comm, cpu and line");
	reading.options.by = NULL;
	stream = stream_to_file(stream);
	stream.data[72 + 3] = 1; /* feature 24 */
	expect_refusal(EOPNOTSUPP, "directory");
	memcpy(stream.data, "2ELIFREP", 8);
	expect_refusal(EOPNOTSUPP, "big-endian");
	memcpy(stream.data, "PERFFILE", 8);
	expect_refusal(EOPNOTSUPP, "old format");
}

static void add_packet(struct bytes *trace, uint8_t header, uint64_t payload)
{
	bytes_add(trace, &header, 1);
	bytes_add(trace, &payload, (size_t)1 << (header >> 4 & 3));
}

/* A load that took `latency` cycles. A context of 0 is left out. */
static void add_load(struct bytes *trace, uint64_t ticks, uint32_t context, uint16_t latency)
{
	add_packet(trace, 0xb0, 0x1010 | 1ULL << 63);
	if (context)
		add_packet(trace, 0x64, context);
	add_packet(trace, 0x49, 0);
	add_packet(trace, 0x98, latency);
	add_packet(trace, 0x43, 8);
	add_packet(trace, 0x71, ticks);
}

static void add_trace(const uint8_t *bytes, size_t size, uint32_t tid)
{
	stream_record(&stream, 71, 0, WORDS(size, 0, 0, PAIR(0, tid), PAIR(0, 0)));
	bytes_add(&stream, bytes, size);
}

static void make_spe_recording(uint32_t kind)
{
	struct bytes trace = {0};

	stream_event(&stream, (struct perf_event_attr){.type = SPE_PMU, .sample_period = 1024}, 1);
	stream_record(&stream, 78, 0, WORDS(2, 1, 0x657073));	/* the name "spe" */
	stream_record(&stream, 79, 0, WORDS(1, 4, 1000));	/* 2 ns a tick, from 1000 */
	stream_record(&stream, 70, 0, WORDS(kind, SPE_PMU, 1)); /* the kind of trace */
	stream_comm(&stream, 1, 7, 8, "worker");
	stream_map(&stream, 2, 5, 0x1000, "/no/five");
	stream_map(&stream, 2, 7, 0x1000, "/no/seven");
	stream_map(&stream, 2, 9, 0x1000, "/no/nine");
	stream_record(&stream, PERF_RECORD_SWITCH_CPU_WIDE, 0, WORDS(0, PAIR(9, 9), 1100, 0, 1));
	stream_record(&stream, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT,
		      WORDS(PAIR(5, 5), PAIR(9, 9), 1500, 0, 1));
	stream_map(&stream, 1600, 9, 0x1000, "/no/later");
	/* The trace comes rounds after all this. */
	stream_round(&stream);
	stream_round(&stream);
	add_load(&trace, 10, 0, 10);
	add_load(&trace, 100, 0, 20);
	add_load(&trace, 200, 8, 90);
	add_trace(trace.data, 28, 5);
	add_trace(trace.data + 28, trace.size - 28, 5);
	free(trace.data);
}

Test(perf_data, spe_records_find_their_thread_and_mapping)
{
	make_spe_recording(4);
	stream = stream_to_file(stream);
	for (int view = 0; view < 2; view++) {
		reading.options.flags = view ? KTALLY_FILE_SPE : 0;
		cr_expect_eq(read_all(), 3);
		cr_expect_str_eq(seen, "1020 5/5 - spe 1024 /no/five;1200 9/9 - spe 1024 /no/nine;"
				       "1400 7/8 worker spe 1024 /no/seven;");
		cr_expect_null(ktally_report_loss(reading.report, 0));
	}
	cr_expect_eq(reading_value(&reading, NULL, "latency_cycles"), 120);
	cr_expect_eq(read_part(stream.size - 1), 2);
	cr_expect_eq(reading_loss(&reading, "damaged"), 1);
}

Test(perf_data, other_traces_are_skipped_with_a_note)
{
	make_spe_recording(1);
	add_samples(2);
	cr_expect_eq(read_all(), 2);
	cr_expect(reading_notes(&reading, "other than Arm SPE"));
}

Test(perf_data, damaged_traces_and_compression_are_survived)
{
	uint64_t seed = 1;
	size_t start;
	int reports = 0;

	make_spe_recording(4);
	start = stream.size;
	add_samples(20);
	compress_from(start);
	reading.options = (struct ktally_file_options){.by = "process,comm,cpu"};
	for (int turn = 0; turn < 600; turn++) {
		uint8_t *copy = memcpy(malloc(stream.size), stream.data, stream.size);

		for (int i = 0; i < 3; i++)
			copy[random_next(&seed) % stream.size] = (uint8_t)random_next(&seed);
		reading.options.flags = turn % 2 ? KTALLY_FILE_SPE : 0;
		reports += !reading_of_bytes(&reading, copy, stream.size);
		free(copy);
	}
	cr_expect_gt(reports, 450);
}

struct delivery {
	uint64_t time;
	uint64_t serial;
	size_t count;
};

static int check_order(void *context, const void *record)
{
	struct delivery *last = context;
	const struct delivery *next = record;

	if (next->time < last->time || (next->time == last->time && next->serial < last->serial))
		return -1;
	*last = (struct delivery){next->time, next->serial, last->count + 1};
	return 0;
}

Test(perf_data, queue_is_stable_and_holds_two_rounds_at_most)
{
	struct delivery last = {0};
	struct queue queue = {.deliver = check_order, .context = &last};
	uint64_t seed = 2, serial = 0;

	for (uint64_t round = 0; round < 50; round++) {
		for (int i = 0; i < 300; i++) {
			struct delivery next = {100 * round + random_next(&seed) % 200, serial++,
						0};

			cr_assert_eq(queue_add(&queue, next.time, &next, sizeof(next)), 0);
		}
		cr_assert_eq(queue_end_round(&queue), 0);
		cr_assert_leq(queue.count, 300);
	}
	cr_expect(!queue_drain(&queue) && last.count == serial);
	queue_free(&queue);
}

Test(perf_data, queue_is_bounded_without_rounds)
{
	static struct delivery next[2048];
	struct delivery last = {0};
	struct queue queue = {.deliver = check_order, .context = &last};

	for (uint64_t i = 0; i < 1500; i++) {
		next->time = i ^ 15;
		cr_assert_eq(queue_add(&queue, next->time, next, sizeof(next)), 0);
		cr_assert_lt(queue.held.size, (size_t)32 << 20);
	}
	cr_expect(!queue_drain(&queue) && last.count == 1500);
	queue_free(&queue);
}
