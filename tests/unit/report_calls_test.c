// SPDX-License-Identifier: BSD-2-Clause
/* Reports of timed calls, in each format. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "report/report.h"
#include "support/random.h"

enum {
	CALLS,
	ERRORS,
	TOTAL,
	MEAN,
	P50,
	P99,
	MAX,
	UNFINISHED,
	UNFINISHED_NS,
	RUNNING,
	WAIT,
	BLOCKED,
	COLUMNS
};

static const struct ktally_errno errnos[] = {{"ENOENT", 3}, {"EAGAIN", 2}, {"EINTR", 1}};
static const struct ktally_bucket buckets[] = {
	{1024, 1087, 89}, {1984, 2047, 10}, {1 << 20, (17 << 16) - 1, 1}};

static struct ktally_report *report;
static struct report_row *first;
static char *output;

static struct report_row *add_row(enum ktally_row_kind kind, const char *name, const char *abi)
{
	static const int64_t numbers[COLUMNS] = {100,	  6, 1000000, 10000,  1050,   2000,
						 1100000, 0, 0,	      200000, 300000, 500000};
	struct report_row *row = report_add_row(report, kind);

	row->keys[0] = report_text(report, name);
	row->keys[1] = report_text(report, abi);
	for (size_t i = 0; i < COLUMNS; i++)
		row->values[i] = value_integer(numbers[i]);
	row->view.errnos = errnos;
	row->view.errno_count = ARRAY_SIZE(errnos);
	row->view.histogram = buckets;
	row->view.bucket_count = ARRAY_SIZE(buckets);
	return row;
}

static void set_up(void)
{
	static const char *const names[COLUMNS] = {
		"calls",  "errors",	"total_ns",	 "mean_ns",    "p50_ns",      "p99_ns",
		"max_ns", "unfinished", "unfinished_ns", "running_ns", "cpu_wait_ns", "blocked_ns"};

	report = report_create("syscalls");
	report->main_column = TOTAL;
	report_add_key(report, "syscall", false);
	report_add_key(report, "abi", true);
	for (size_t i = 0; i < COLUMNS; i++)
		report_add_column(report,
				  (struct ktally_column){names[i],
							 strstr(names[i], "_ns") ? "ns" : "count",
							 .adds = true});
	add_row(KTALLY_ROW_TOTAL, NULL, NULL);
	first = add_row(KTALLY_ROW_PLAIN, "clock_nanosleep", "x86_64");
}

static void tear_down(void)
{
	ktally_report_free(report);
	free(output);
}

TestSuite(report_calls, .init = set_up, .fini = tear_down);

static const char *render(const char *format, uint32_t width)
{
	const struct ktally_writer_options options = {sizeof(options), format, .width = width};
	struct ktally_writer *writer;
	FILE *stream;
	size_t size;

	free(output);
	stream = open_memstream(&output, &size);
	cr_assert_eq(ktally_writer_open(stream, &options, &writer, NULL), 0);
	cr_assert_eq(ktally_write(writer, report, NULL), 0);
	ktally_writer_close(writer);
	fclose(stream);
	return output;
}

static void expect_part(const char *actual, const char *part)
{
	cr_expect(strstr(actual, part), "no %s in:\n%s", part, actual);
}

Test(report_calls, json)
{
	expect_part(render("json", 0),
		    "500000}, \"histogram\": [[1024, 1087, 89], [1984, 2047, 10], [1048576, "
		    "1114111, 1]], \"errnos\": {\"ENOENT\": 3, \"EAGAIN\": 2, \"EINTR\": 1}, ");
	first->view.histogram = NULL;
	first->view.bucket_count = first->view.errno_count = 0;
	expect_part(render("json", 0), "500000}, \"errnos\": {}, ");
}

Test(report_calls, csv)
{
	expect_part(render("csv", 0), "blocked_ns,errnos,histogram,coverage,");
	expect_part(output,
		    ",ENOENT=3 EAGAIN=2 EINTR=1,1024-1087=89 1984-2047=10 1048576-1114111=1,1,");
	report->row_count = 0;
	report_add_loss(report, "rows", 3, "");
	expect_part(render("csv", 0), "\n0,0,,,,,,,,,,,,,,,,,,3,lost\n");
}

Test(report_calls, text_hides_what_says_nothing)
{
	add_row(KTALLY_ROW_PLAIN, NULL, NULL);
	cr_expect_null(strstr(render("text", 0), "abi"));
	cr_expect_null(strstr(output, "unfinished"));
	add_row(KTALLY_ROW_PLAIN, "read", "i386")->values[UNFINISHED] = value_integer(1);
	expect_part(render("text", 0), " i386 ");
	expect_part(output, " unfinished  unfinished_time ");
}

Test(report_calls, text_shows_errnos_as_room_allows)
{
	expect_part(render("text", 0), " 6  ENOENT=3 EAGAIN=2 +1 ");
	expect_part(render("text", 110), " 6  ENOENT +2 ");
}

Test(report_calls, text_keeps_the_three_parts_and_the_tail)
{
	expect_part(render("text", 80), " run  wait  block ");
	expect_part(output, " 20%   30%    50% ");
	expect_part(output, " 2.00 us");
	for (uint32_t width = 50; width < 100; width++)
		for (const char *line = render("text", width); *line; line = strchr(line, '\n') + 1)
			cr_assert_leq(strcspn(line, "\n"), width, "%s", output);
}

Test(report_calls, chart_goes_by_powers_of_two_unless_narrow)
{
	expect_part(render("text", 56), "\n\nclock_nanosleep\n"
					"   1.02 us - 2.05 us      99  99.0% ####################\n"
					"          ...\n"
					"   1.05 ms - 2.10 ms       1   1.0% .\n");
	first->view.bucket_count = 2;
	expect_part(render("text", 80), "\n   1.02 us - 1.15 us      89 ");
	expect_part(output, "\n   1.92 us - 2.05 us      10 ");
}

Test(report_calls, chart_shows_every_call)
{
	struct ktally_bucket spread[8];
	uint64_t seed = 2;

	first->view.histogram = spread;
	first->view.bucket_count = ARRAY_SIZE(spread);
	for (int round = 0; round < 300; round++) {
		int64_t ns = 0, calls = 0;

		for (size_t i = 0; i < ARRAY_SIZE(spread); i++) {
			ns += 1 + (int64_t)(random_next(&seed) >> (20 + round % 44));
			spread[i] = (struct ktally_bucket){ns, ns,
							   1 + (int64_t)(random_next(&seed) % 999)};
			calls += spread[i].count;
		}
		for (const char *line = strstr(render("text", 0), "\n\n");
		     (line = strstr(line, " - ")); line++)
			calls -= strtol(line + strlen(" - 1.02 us "), NULL, 10);
		cr_assert_eq(calls, 0, "%s", output);
	}
}
