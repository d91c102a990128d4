// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "report/report.h"
#include "support/random.h"

#define NOON_NS 1766664000000000000

enum {
	PID,
	TID,
	COMM,
	CPU,
	CGROUP,
	CONTAINER,
	ABI,
	KEYS
};
enum {
	DURATION,
	RESULT,
	ERRNO,
	ARG0,
	ARG1,
	VALUES
};

static const struct ktally_column key_columns[KEYS] = {
	{"pid", .unit = ""},
	{"tid", .unit = ""},
	{"comm", .unit = ""},
	{"cpu", .unit = ""},
	{"cgroup", .unit = ""},
	{"container", "", .annotation = true},
	{"abi", "", .annotation = true},
};
static const struct ktally_column value_columns[VALUES] = {
	{"duration_ns", .unit = "ns"}, {"result", .unit = ""},	{"errno", "", .annotation = true},
	{"arg0", .unit = "hex"},       {"arg1", .unit = "hex"},
};

static struct ktally_field keys[KEYS], values[VALUES];
static struct ktally_record record;
static struct ktally_writer *writer;
static struct json_object *parsed;
static FILE *stream;
static char *output;
static size_t output_size;

static struct ktally_value value_unsigned(uint64_t number)
{
	return (struct ktally_value){.type = KTALLY_UNSIGNED, .unsigned_integer = number};
}

static void set_up(void)
{
	const struct ktally_value key_values[KEYS] = {
		value_integer(7),   value_integer(8), value_text("cat"),   value_integer(1),
		value_text("/web"), value_text(NULL), value_text("x86_64")};
	const struct ktally_value value_values[VALUES] = {
		value_integer(12345678), value_integer(-2), value_text("ENOENT"), value_unsigned(3),
		value_unsigned(UINT64_MAX)};

	setenv("TZ", "UTC", 1);
	for (size_t i = 0; i < KEYS; i++)
		keys[i] = (struct ktally_field){&key_columns[i], key_values[i]};
	for (size_t i = 0; i < VALUES; i++)
		values[i] = (struct ktally_field){&value_columns[i], value_values[i]};
	record = (struct ktally_record){NOON_NS + 1000002003, "read", keys, KEYS, values,
					.value_count = VALUES};
	stream = open_memstream(&output, &output_size);
}

static void tear_down(void)
{
	ktally_writer_close(writer);
	json_object_put(parsed);
	fclose(stream);
	free(output);
}

TestSuite(records, .init = set_up, .fini = tear_down);

static void open_writer(const char *format, uint32_t flags)
{
	const struct ktally_writer_options options = {sizeof(options), format,
						      .flags = flags | KTALLY_WRITE_RECORDS};

	cr_assert_eq(ktally_writer_open(stream, &options, &writer, NULL), 0);
}

static void put_record(void)
{
	cr_assert_eq(ktally_write_record(writer, &record, NULL), 0);
}

static void put_report(bool final, uint64_t lost)
{
	struct ktally_report *report = report_create("syscalls");

	report->start_ns = NOON_NS;
	report->end_ns = NOON_NS + 2000000000;
	report->final = final;
	report_add_row(report, KTALLY_ROW_TOTAL);
	report_add_loss(report, "records", lost, "");
	cr_assert_eq(ktally_write(writer, report, NULL), 0);
	ktally_report_free(report);
}

static const char *flushed(void)
{
	cr_assert_eq(ktally_write_record(writer, NULL, NULL), 0);
	return output;
}

#define EXPECT_OUTPUT(expected) cr_expect_str_eq(flushed(), expected, "got:\n%s", output)
#define EXPECT_PART(part) cr_expect(strstr(flushed(), part), "no %s in:\n%s", part, output)

static void add_stack(void)
{
	static const struct ktally_frame frames[] = {
		{.address = 0xffffffff81000000, .kernel = true}, {.address = 0x401000}};
	static const struct ktally_frame *const stack[] = {&frames[0], &frames[1]};

	record.stack = stack;
	record.stack_depth = 2;
}

static void make_tracepoint_hit(void)
{
	static const struct ktally_column columns[] = {{"pid", "", .annotation = true},
						       {"mask", .unit = ""},
						       {"result", .unit = ""},
						       {"absent", "", .annotation = true}};
	static const struct ktally_value items[] = {{KTALLY_INTEGER, .integer = -1},
						    {KTALLY_UNSIGNED, .unsigned_integer = 2}};
	static const struct ktally_array array = {2, items};

	values[0] = (struct ktally_field){&columns[0], value_integer(9)};
	values[1] = (struct ktally_field){&columns[1], {KTALLY_ARRAY, .array = &array}};
	values[2] = (struct ktally_field){&columns[2], value_text("a b")};
	values[3] = (struct ktally_field){&columns[3], value_text(NULL)};
	record.value_count = 4;
	record.name = "a:b";
}

static struct json_object *parse_all(void)
{
	struct json_tokener *tokener = json_tokener_new();

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	parsed = json_tokener_parse_ex(tokener, flushed(), -1);
	json_tokener_free(tokener);
	cr_assert(parsed, "not JSON:\n%s", output);
	return parsed;
}

static size_t count_parts(const char *part)
{
	size_t count = 0, length = strlen(part);

	flushed();
	for (size_t i = 0; i + length <= output_size; i++)
		count += output[i] == *part && memcmp(output + i, part, length) == 0;
	return count;
}

Test(records, json)
{
	open_writer("json", 0);
	put_record();
	EXPECT_PART("{\"schema\": 1, \"kind\": \"record\", \"time_ns\": 1766664001000002003, "
		    "\"key\": {\"pid\": 7, \"tid\": 8, \"comm\": \"cat\", \"cpu\": 1, "
		    "\"cgroup\": \"/web\", \"abi\": \"x86_64\"}, "
		    "\"values\": {\"duration_ns\": 12345678, \"result\": -2, \"errno\": "
		    "\"ENOENT\", \"arg0\": 3, \"arg1\": 18446744073709551615}, \"stack\": [], "
		    "\"fields\": {\"key\": [{\"name\": \"pid\", \"unit\": \"\", \"annotation\": "
		    "false}, ");
	EXPECT_PART("{\"name\": \"arg1\", \"unit\": \"hex\", \"annotation\": false}]}}\n");
	put_record();
	EXPECT_PART("\"stack\": []}\n");
	make_tracepoint_hit();
	add_stack();
	keys[PID].value = value_text(NULL);
	put_record();
	EXPECT_PART("{\"pid\": null, ");
	EXPECT_PART(
		"{\"pid\": 9, \"mask\": [-1, 2], \"result\": \"a b\"}, \"stack\": [{\"address\": "
		"\"0xffffffff81000000\", \"kernel\": true}, {\"address\": \"0x401000\"}], "
		"\"fields\": ");
}

Test(records, text)
{
	open_writer("text", 0);
	put_record();
	EXPECT_OUTPUT("12:00:01.000002 cat             7/8             cpu1  /web  read(0x3, "
		      "0xffffffffffffffff) = -1 ENOENT  12.3 ms\n");
	record.time_ns += 3660 * (int64_t)1000000000;
	keys[COMM].value = value_text("\033[2J\n");
	keys[CONTAINER].value = value_text("db");
	keys[ABI].value = value_text("i386");
	values[RESULT].value = value_integer(5);
	values[ERRNO].value = value_text(NULL);
	put_record();
	EXPECT_PART("\n13:01:01.000002 \\x1b[2J\\x0a ");
	EXPECT_PART(" db  read(0x3, 0xffffffffffffffff) = 5  12.3 ms abi=i386\n");
}

Test(records, text_of_a_tracepoint_between_reports)
{
	open_writer("text", KTALLY_WRITE_INTERVALS);
	make_tracepoint_hit();
	add_stack();
	put_report(false, 0);
	put_record();
	put_report(true, 0);
	EXPECT_PART("counted\n\n12:00:01");
	EXPECT_PART("a:b pid=9 mask=[-1,2] result=\"a b\"\n    0xffffffff81000000 [kernel]\n    "
		    "0x401000\n\nsyscalls ");
}

Test(records, csv_holds_each_loss_once)
{
	open_writer("csv", KTALLY_WRITE_INTERVALS);
	make_tracepoint_hit();
	add_stack();
	keys[COMM].value = value_text("=a,b");
	put_report(false, 3);
	put_record();
	put_report(false, 0);
	put_report(false, 4);
	put_report(true, 7);
	EXPECT_OUTPUT("time_ns,pid,tid,comm,cpu,cgroup,container,abi,field_pid,mask,result,absent,"
		      "stack,lost\n"
		      "1766664002000000000,,,,,,,,,,,,,3\n"
		      "1766664001000002003,7,8,\"'=a,b\",1,/web,,x86_64,9,[-1 2],a "
		      "b,,\"0xffffffff81000000 [kernel];0x401000\",0\n"
		      "1766664002000000000,,,,,,,,,,,,,4\n");
}

Test(records, csv_without_records)
{
	open_writer("csv", 0);
	put_report(true, 3);
	EXPECT_OUTPUT("time_ns,stack,lost\n1766664002000000000,,3\n");
}

Test(records, csv_refuses_other_fields)
{
	open_writer("csv", 0);
	put_record();
	make_tracepoint_hit();
	cr_expect_eq(ktally_write_record(writer, &record, NULL), -EINVAL);
}

Test(records, formats_that_need_the_flag)
{
	struct ktally_writer_options options = {sizeof(options), .format = "perfetto"};

	cr_expect_eq(ktally_writer_open(stream, &options, &writer, NULL), -EINVAL);
	options.format = "csv";
	cr_assert_eq(ktally_writer_open(stream, &options, &writer, NULL), 0);
	cr_expect_eq(ktally_write_record(writer, &record, NULL), -EINVAL);
}

Test(records, perfetto)
{
	open_writer("perfetto", KTALLY_WRITE_INTERVALS);
	keys[CONTAINER].value = value_text("db");
	put_record();
	put_report(false, 3);
	make_tracepoint_hit();
	add_stack();
	put_record();
	put_report(true, 3);
	cr_expect_eq(json_object_array_length(json_object_object_get(parse_all(), "traceEvents")),
		     5);
	EXPECT_PART("{\"name\": \"read\", \"ph\": \"X\", \"dur\": 12345.678, \"ts\": 2.003, "
		    "\"pid\": 7, \"tid\": 8, ");
	EXPECT_PART("\"container\": \"db\"");
	EXPECT_PART("\"arg1\": \"0xffffffffffffffff\"");
	EXPECT_PART("{\"name\": \"a:b\", \"ph\": \"i\", ");
	EXPECT_PART("\"otherData\": {\"zero_ns\": \"1766664001000000000\", \"lost\": {\"records\": "
		    "3}}");
	cr_expect_eq(ktally_write_record(writer, &record, NULL), -EINVAL);
}

Test(records, perfetto_without_records)
{
	open_writer("perfetto", 0);
	put_report(true, 0);
	cr_expect_eq(json_object_array_length(json_object_object_get(parse_all(), "traceEvents")),
		     0);
}

Test(records, perfetto_names_a_task_again_if_renamed_or_forgotten)
{
	const int others = 65536;

	open_writer("perfetto", 0);
	record.value_count = 0;
	put_record();
	put_record();
	cr_expect_eq(count_parts("thread_name"), 1);
	keys[COMM].value = value_text("dog");
	put_record();
	cr_expect_eq(count_parts("thread_name"), 2);
	cr_expect_eq(count_parts("process_name"), 1);
	for (int tid = 8 + others; tid >= 8; tid--) {
		keys[TID].value = value_integer(tid);
		if (ktally_write_record(writer, &record, NULL))
			cr_assert_fail();
	}
	cr_expect_eq(count_parts("thread_name"), 3 + (size_t)others);
}

Test(records, perfetto_stays_json_with_any_name)
{
	uint64_t seed = 4;
	char comm[16] = "";

	open_writer("perfetto", 0);
	keys[COMM].value = keys[CGROUP].value = value_text(comm);
	record.name = comm;
	for (int round = 0; round < 300; round++) {
		for (size_t i = 0; i < sizeof(comm) - 1; i++)
			comm[i] = (char)random_next(&seed);
		put_record();
	}
	put_report(true, 0);
	cr_expect_geq(json_object_array_length(json_object_object_get(parse_all(), "traceEvents")),
		      300);
}

Test(records, a_full_disk_shows_before_a_flush)
{
	const struct ktally_writer_options options = {.size = sizeof(options)};
	FILE *full = fopen("/dev/full", "we");
	int result = 0;

	cr_assert_eq(ktally_writer_open(full, &options, &writer, NULL), 0);
	for (int i = 0; i < 10000 && !result; i++)
		result = ktally_write_record(writer, &record, NULL);
	cr_expect_eq(result, -ENOSPC);
	fclose(full);
}

Test(records, numbers_match_printf)
{
	struct buffer buffer = {0};
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint64_t number = random_next(&seed) >> round % 64;
		char expected[80];

		snprintf(expected, sizeof(expected), "%" PRIu64 "0x%" PRIx64 "%06" PRIu64, number,
			 number, number);
		buffer.length = 0;
		buffer_unsigned(&buffer, number);
		buffer_hex(&buffer, number);
		buffer_padded(&buffer, number, 6);
		buffer_add(&buffer, "", 1);
		cr_assert_str_eq(buffer.bytes, expected);
	}
	free(buffer.bytes);
}
