// SPDX-License-Identifier: BSD-2-Clause
/* Saved JSON, read back: against what the writers make of the original reports and records. */
#include <criterion/criterion.h>
#include <errno.h>
#include <json-c/json.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "report/report.h"
#include "support/random.h"

#define NOON_NS 1766664000000000000
#define SEEDS 60

#define COUNT_LINE(final)                                                                          \
	"{\"schema\": 1, \"kind\": \"count\", \"start_ns\": 5, \"end_ns\": 9, \"final\": " final   \
	", \"columns\": {\"faults\": {\"unit\": \"count\", \"adds\": true}}, \"rows\": "           \
	"[{\"key\": {\"comm\": \"cat\"}, \"values\": {\"faults\": 7}}], \"total\": {\"values\": "  \
	"{\"faults\": 7}}}\n"

static const char *const formats[] = {"json", "text", "csv", "perfetto", "folded", "flamegraph"};
static uint64_t state;
static struct arena arena;
static struct ktally_error error;

static void tear_down(void)
{
	arena_free(&arena);
}

TestSuite(saved, .fini = tear_down);

static size_t below(size_t limit)
{
	return random_next(&state) % limit;
}

static const char *some_text(void)
{
	static const char *const texts[] = {
		"cat",	       "",	"a \"b\" \\", "x\ny\x1b[0m",
		"gr\xc3\xbcn", "{},[:", "=1+1",	      "\xf0\x9f\x99\x82"};

	return texts[below(ARRAY_SIZE(texts))];
}

static int64_t some_count(void)
{
	return (int64_t)(random_next(&state) >> (12 + below(52)));
}

static void fill_row(struct ktally_report *report, struct report_row *row, bool timed)
{
	static const struct ktally_bucket buckets[] = {{8, 15, 3}, {1024, 1087, 1}};
	static const struct ktally_errno errnos[] = {{"ENOENT", 3}, {"EAGAIN", 1}};

	row->values[0] = value_integer(some_count());
	row->values[1] = below(4) ? value_integer(some_count()) : value_text(NULL);
	row->values[2] = value_real((double)below(20) / (double)(1 + below(7)));
	report_set_coverage(report, row, 1, (double)(1 + below(6)) / 3);
	if (!timed)
		return;
	row->view.histogram = buckets;
	row->view.bucket_count = below(3);
	row->view.errnos = errnos;
	row->view.errno_count = below(3);
}

static struct ktally_frame some_frame(void)
{
	struct ktally_frame frame = {
		.kernel = !below(3),
		.binary = below(5) ? "/bin/app" : NULL,
		.build_id = "5ab1ec70",
		.binary_address = 0x1000 + below(64),
	};

	if (!below(4))
		return frame;
	frame.function = some_text();
	frame.symbol = below(2) ? "_Z1fv" : frame.function;
	frame.function_start = 0x1000;
	frame.inlined = !below(4);
	frame.file = below(2) ? "app.c" : NULL;
	frame.line = (uint32_t)below(90);
	return frame;
}

static void add_stacks(struct ktally_report *report)
{
	const struct ktally_frame *known[5];

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const struct ktally_frame frame = some_frame();

		known[i] = report_copy_frame(report, &frame);
	}
	for (size_t i = 0; i < report->row_count; i++) {
		const struct ktally_frame **frames = arena_alloc(&report->arena, sizeof(known));
		struct ktally_stack *stack = report_add_stack(report);

		*stack = (struct ktally_stack){report->rows[i]->keys, frames, below(6),
					       .measure = &report->columns[1]};
		for (size_t level = 0; level < stack->depth; level++)
			frames[level] = known[below(ARRAY_SIZE(known))];
		stack->samples = some_count();
		stack->weight = some_count();
		stack->state = below(2) ? "blocked" : NULL;
		stack->cut = below(2);
	}
	report->has_stacks = true;
}

static struct ktally_report *some_report(bool final, bool timed)
{
	struct ktally_report *report = report_create("profile");

	report->final = final;
	report->start_ns = NOON_NS + 1;
	report->end_ns = NOON_NS + some_count();
	report->main_column = 1;
	report_add_key(report, "comm", false);
	report_add_key(report, "container", true);
	report_add_key(report, "cpu", false);
	report_add_column(report, (struct ktally_column){"samples", "count", .adds = true});
	report_add_column(report, (struct ktally_column){"time_spent_ns", "ns", .adds = true});
	report_add_column(report, (struct ktally_column){"ipc", .unit = "ratio"});
	report_add_column(report,
			  (struct ktally_column){"cycles", "count", .unmeasured = "no PMU"});
	for (size_t count = below(6); count--;) {
		struct report_row *row = report_add_row(report, KTALLY_ROW_PLAIN);

		row->keys[0] = value_text(below(5) ? some_text() : NULL);
		row->keys[1] = value_text(below(2) ? some_text() : NULL);
		row->keys[2] = value_integer((int64_t)below(4));
		fill_row(report, row, timed);
	}
	if (below(2))
		fill_row(report,
			 report_add_row(report, below(2) ? KTALLY_ROW_IDLE : KTALLY_ROW_OTHER),
			 timed);
	fill_row(report, report_add_row(report, KTALLY_ROW_TOTAL), timed);
	add_stacks(report);
	report_add_loss(report, "rows", below(3), "raise --max-rows");
	if (below(2))
		report_add_note(report, some_text());
	cr_assert_eq(ktally_report_sort(report, NULL, NULL), 0);
	return report;
}

static void write_some_record(struct ktally_writer *writer)
{
	static const struct ktally_column columns[] = {
		{"pid", .unit = ""},
		{"container", "", .annotation = true},
		{"event", .unit = ""},
		{"delay_ns", .unit = "ns"},
		{"page", "hex", .annotation = true},
		{"mask", "", .annotation = true},
	};
	const struct ktally_value items[] = {value_integer(-1), value_integer(some_count())};
	const struct ktally_array array = {below(3), items};
	const struct ktally_value page = {KTALLY_UNSIGNED, .unsigned_integer = random_next(&state)};
	const struct ktally_field fields[] = {
		{&columns[0], value_integer(7)},
		{&columns[1], value_text(below(2) ? some_text() : NULL)},
		{&columns[2], value_text("cycles")},
		{&columns[3], below(3) ? value_integer(some_count()) : value_text(NULL)},
		{&columns[4], below(2) ? page : value_text(NULL)},
		{&columns[5], {below(2) ? KTALLY_ARRAY : KTALLY_NULL, .array = &array}},
	};
	struct ktally_frame inner = some_frame(), outer = some_frame();
	const struct ktally_frame *stack[] = {&inner, &outer};
	const struct ktally_branch branch = {&inner, &outer, (uint32_t)below(3),
					     .mispredicted = below(2)};
	const struct ktally_branch *branches[] = {&branch};
	struct ktally_record record = {NOON_NS + some_count(), "cycles", fields, 3, fields + 3, 3,
				       .stack = stack};

	inner.address = random_next(&state);
	record.stack_depth = below(3);
	record.branches = below(2) ? branches : NULL;
	record.branch_count = record.branches ? below(2) : 0;
	cr_assert_eq(ktally_write_record(writer, &record, &error), 0, "%s", error.message);
	if (below(2))
		ktally_write_record(writer, NULL, NULL);
}

struct page_out {
	FILE *stream;
	char *text;
	size_t size;
	struct ktally_writer *writer; /* NULL if the format cannot hold that */
};

static void out_open(struct page_out *out, const char *format, uint32_t flags, uint64_t top)
{
	const struct ktally_writer_options options = {sizeof(options), format, top, .flags = flags};

	out->stream = open_memstream(&out->text, &out->size);
	ktally_writer_open(out->stream, &options, &out->writer, NULL);
}

static const char *out_close(struct page_out *out)
{
	ktally_writer_close(out->writer);
	fclose(out->stream);

	const char *text = arena_copy(&arena, out->text);

	free(out->text);
	return text;
}

/* A run as a meter would write it. The seed also decides on records, intervals and --top. */
static const char *direct(uint64_t seed, const char *format)
{
	bool records = seed & 1, intervals = seed & 2, timed = seed & 4;
	struct page_out out;

	state = seed;
	out_open(&out, format,
		 KTALLY_WRITE_STACKS | (records ? KTALLY_WRITE_RECORDS : 0) |
			 (intervals ? KTALLY_WRITE_INTERVALS : 0),
		 seed & 8 ? 2 : 0);
	for (size_t left = intervals ? 3 : 1; out.writer && left--;) {
		for (size_t count = records ? below(3) + !left : 0; count--;)
			write_some_record(out.writer);

		struct ktally_report *report = some_report(!left, timed);

		cr_assert_eq(ktally_write(out.writer, report, &error), 0, "%s", error.message);
		ktally_report_free(report);
	}
	return out_close(&out);
}

static void take_record(void *context, const struct ktally_record *record)
{
	struct page_out *out = context;

	ktally_write_record(out->writer, record, NULL);
}

/* NULL, with `error` set, if the file is refused. */
static const char *rendered_top(const char *saved, const char *format, uint64_t top)
{
	struct page_out out;
	const struct ktally_file_options options = {sizeof(options), .sink = take_record,
						    .sink_context = &out};
	int fd = memfd_create("saved", 0), err;
	struct ktally_report *report;
	struct ktally_file *file;

	cr_assert_eq(pwrite(fd, saved, strlen(saved), 0), (ssize_t)strlen(saved));
	err = ktally_file_open(fd, &options, &file, &error);
	out_open(&out, format, err ? 0 : ktally_file_contents(file), top);
	while (!err && out.writer && !(err = ktally_file_read(file, &report, &error)) && report) {
		ktally_write(out.writer, report, NULL);
		ktally_report_free(report);
	}
	ktally_file_close(file);
	close(fd);

	const char *text = out_close(&out);

	return err ? NULL : text;
}

static const char *rendered(const char *saved, const char *format)
{
	return rendered_top(saved, format, 0);
}

#define expect_in(text, part)                                                                      \
	do {                                                                                       \
		const char *shown = (text) ?: error.message;                                       \
		cr_expect(strstr(shown, part), "\"%s\" is not in:\n%.1500s", part, shown);         \
	} while (0)

#define expect_refused(saved, expected, part)                                                      \
	do {                                                                                       \
		cr_expect_null(rendered(saved, "json"));                                           \
		cr_expect_eq(error.code, expected);                                                \
		expect_in(error.message, part);                                                    \
	} while (0)

Test(saved, every_format_matches_the_direct_one)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		const char *saved = direct(seed, "json");

		for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
			const char *again = rendered(saved, formats[i]);

			cr_assert(again, "seed %d: %s", (int)seed, error.message);
			cr_assert_str_eq(again, direct(seed, formats[i]),
					 "seed %d:\n%s\nis not\n%s", (int)seed, again,
					 direct(seed, formats[i]));
		}
	}
}

static const char *restyled(const char *saved, int style, const char *separator)
{
	char *rest = arena_copy(&arena, saved);
	const char *text = "\xef\xbb\xbf";

	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		json_object *object = json_tokener_parse(line);

		json_object_object_add(object, "later", json_tokener_parse("{\"a\": [{}, null]}"));
		text = arena_format(&arena, "%s%s%s", text,
				    json_object_to_json_string_ext(object, style), separator);
		json_object_put(object);
	}
	return text;
}

Test(saved, layout_and_unknown_fields_make_no_difference)
{
	for (uint64_t seed = 0; seed < 16; seed++) {
		const char *saved = direct(seed, "json");

		cr_assert_str_eq(
			rendered(restyled(saved, JSON_C_TO_STRING_PRETTY, "\r\n\r\n"), "json"),
			saved);
		cr_assert_str_eq(rendered(restyled(saved, JSON_C_TO_STRING_PLAIN, ""), "json"),
				 saved);
	}
}

Test(saved, bytes_that_were_not_utf8_come_back_the_same)
{
	const char *saved = "{\"schema\": 1, \"kind\": \"a\\ufffd\", \"final\": true, \"columns\": "
			    "{}, \"rows\": []}";

	expect_in(rendered(saved, "json"), "\"a\\ufffd\"");
}

Test(saved, report_without_keys_or_main_is_read)
{
	cr_expect_str_eq(rendered(COUNT_LINE("true"), "csv"),
			 "start_ns,end_ns,comm,faults,coverage,lost,special\n5,9,cat,7,1,0,\n");
}

Test(saved, records_without_their_description_keep_one_csv_header)
{
	const char *saved =
		"{\"schema\": 1, \"kind\": \"record\", \"time_ns\": 1, \"key\": "
		"{\"syscall\": \"read\"},"
		" \"values\": {\"duration_ns\": 1500, \"result\": 0, \"arg0\": 2.55e2}}\n"
		"{\"schema\": 1, \"kind\": \"record\", \"time_ns\": 2, \"key\": "
		"{\"syscall\": \"read\"},"
		" \"values\": {\"duration_ns\": 9, \"result\": -2, \"errno\": "
		"\"ENOENT\", \"arg0\": 1}}\n";

	expect_in(rendered(saved, "csv"), "\n1,read,1500,,0,,255,,0\n2,read,9,,-2,ENOENT,1,,0\n");
	expect_in(rendered(saved, "text"), "read(0xff) = 0  1.50 us");
	expect_in(rendered(saved, "text"), "ends at line 2 without its final report");
}

Test(saved, integers_beyond_64_bits_are_not_clamped)
{
	static const char *const cases[][3] = {
		{"a", "18446744073709551615", "18446744073709551615"},
		{"a", "-9223372036854775808", "-9223372036854775808"},
		{"a", "100000000000000000000 ", "1e+20"},
		{"a", "-10000000000000000000", "-1e+19"},
		{"a", "100000000000000000000.0", "1e+20"},
		{"a", "0.500000000000000000000", "0.5"},
		{"a", "\"100000000000000000000\"", "\"100000000000000000000\""},
		{"arg0", "18446744073709552000", "18446744073709551615"},
		{"arg0", "1e+19", "10000000000000000000"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *saved = arena_format(
			&arena,
			"{\"schema\": 1, \"kind\": \"record\", \"time_ns\": 1, \"key\": {}, "
			"\"values\": {\"%s\": %s}}",
			cases[i][0], cases[i][1]);
		const char *wanted = arena_format(&arena, "{\"%s\": %s}", cases[i][0], cases[i][2]);

		expect_in(rendered(saved, "json"), wanted);
	}
}

Test(saved, top_of_a_tree_keeps_the_callers)
{
	static const char *const paths[] = {"main", "main;light", "main;heavy", "other"};
	static const int64_t times[] = {9, 1, 8, 5};
	struct ktally_report *report = report_create("funcs");
	struct page_out whole, cut;

	report->final = true;
	report_add_key(report, "function", false);
	report_add_key(report, "path", false);
	report_add_key(report, "depth", false);
	report_add_column(report, (struct ktally_column){"total_ns", .unit = "ns"});
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct report_row *row = report_add_row(report, KTALLY_ROW_PLAIN);
		const char *callee = strchr(paths[i], ';');

		row->keys[0] = value_text(callee ? callee + 1 : paths[i]);
		row->keys[1] = value_text(paths[i]);
		row->keys[2] = value_integer(callee ? 1 : 0);
		row->values[0] = value_integer(times[i]);
	}
	report_add_row(report, KTALLY_ROW_TOTAL);
	ktally_report_sort(report, NULL, NULL);
	out_open(&whole, "json", 0, 0);
	out_open(&cut, "text", 0, 3);
	ktally_write(whole.writer, report, NULL);
	ktally_write(cut.writer, report, NULL);
	ktally_report_free(report);

	const char *again = rendered_top(out_close(&whole), "text", 3);

	cr_expect_str_eq(again, out_close(&cut));
	expect_in(again, "  heavy");
	cr_expect_null(strstr(again, "light"));
}

Test(saved, damage_is_stepped_over_and_told_with_its_line)
{
	const char *text =
		rendered(COUNT_LINE("false") "{\"schema\": 1, \"ki\n" COUNT_LINE("true"), "json");

	cr_assert(text, "%s", error.message);
	expect_in(text, "\"lost\": {\"damaged\": 1}");
	expect_in(text, "line 2 is cut short");
	expect_in(strchr(text, '\n'), "\"final\": true, \"keys\": [{\"name\": \"comm\"");
	expect_in(rendered("ktally: measuring\n" COUNT_LINE("true"), "text"),
		  "line 1 is not a JSON object");
	expect_in(rendered(COUNT_LINE("true") "\n{\n \"a\": 1,\n \"b\": nope\n}\n", "text"),
		  "line 5 is not valid JSON");
	expect_in(rendered(COUNT_LINE("true") "{'schema': 1}\n", "text"),
		  "line 2 is not valid JSON");
	expect_in(rendered(COUNT_LINE("true") COUNT_LINE("7"), "text"),
		  "line 2 has no boolean for \"final\"");
}

Test(saved, missing_final_report_has_a_null_total)
{
	const char *text = rendered(COUNT_LINE("false"), "json");

	expect_in(text, "\"rows\": [], \"total\": {\"values\": {\"faults\": null}");
	expect_in(text, "ends at line 1 without its final report");
}

Test(saved, other_files_are_refused_with_the_reason)
{
	struct buffer wide = {0};

	expect_refused("", EINVAL, "empty");
	expect_refused("\n\n", EINVAL, "blank");
	expect_refused("start_ns,end_ns\n1,2\n", EINVAL, "--format json");
	expect_refused("\x1f\x8b\x08", EINVAL, "zcat");
	expect_refused("{\"traceEvents\": []}", EINVAL, "line 1 has no \"schema\"");
	expect_refused("{\"schema\": 1, \"kind\": \"count\", \"fin", EINVAL, "line 1 is cut short");
	expect_refused("\n{\"schema\": 2}", EINVAL, "line 2 has schema 2");
	buffer_text(&wide, "{\"rows\": [");
	for (int i = 0; i <= 2000000; i++)
		buffer_text(&wide, "{},");
	expect_refused(buffer_string(&wide), E2BIG, "2000000 objects");
	free(wide.bytes);
}

Test(saved, every_truncation_is_admitted)
{
	for (uint64_t seed = 0; seed < 4; seed++) {
		const char *saved = direct(seed, "json");

		for (size_t size = 1; size < strlen(saved) - 1; size += 1 + below(60)) {
			const char *text =
				rendered(arena_format(&arena, "%.*s", (int)size, saved), "json");

			if (size < strcspn(saved, "\n"))
				cr_assert_null(text);
			else
				cr_assert(text && strstr(text, "\"damaged\""), "%zu bytes", size);
		}
	}
}

/* Swaps a value for one of another type or size, which gets further than a broken byte does. */
static const char *corrupted(const char *saved)
{
	static const char *const values[] = {
		"null", "-1",	"9223372036854775807",	"1e308", "\"\"", "[]",
		"{}",	"true", "18446744073709551615", "0.5",	 "[[]]", "\""};
	const char *at = strpbrk(saved + below(strlen(saved)), ":[,");

	if (!at)
		return saved;
	return arena_format(&arena, "%.*s%s%s", (int)(at + 1 - saved), saved,
			    values[below(ARRAY_SIZE(values))], at + 1 + strcspn(at + 1, ",]}"));
}

Test(saved, what_is_read_from_a_corrupted_file_is_stable)
{
	for (uint64_t seed = 0; seed < 400; seed++) {
		const char *saved = corrupted(direct(seed, "json"));
		const char *once = rendered(saved, "json");

		if (!once) {
			cr_assert_eq(error.code, EINVAL);
			continue;
		}
		for (size_t i = 1; i < ARRAY_SIZE(formats); i++)
			cr_assert(rendered(saved, formats[i]), "seed %d", (int)seed);
		cr_assert_str_eq(rendered(once, "json"), once, "seed %d", (int)seed);
		arena_free(&arena);
	}
}
