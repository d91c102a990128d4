// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <string.h>

#include "message.h"
#include "plot_feed.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ASan's own */
size_t __sanitizer_get_current_allocated_bytes(void);

static const struct plot_curve *find(const struct plot *plot, size_t panel, const char *label)
{
	cr_assert_lt(panel, plot->panel_count);
	for (size_t i = 0; i < plot->panels[panel]->curve_count; i++)
		if (strcmp(plot->panels[panel]->curves[i]->label, label) == 0)
			return plot->panels[panel]->curves[i];
	return NULL;
}

static void expect_points(const struct plot *plot, size_t panel, const char *label,
			  const char *expected)
{
	const struct plot_curve *curve = find(plot, panel, label);
	char text[500] = "";

	cr_assert(curve, "no curve %s", label);
	for (size_t i = 0; i < curve->point_count; i++)
		sprintf(text + strlen(text), "%s%g:%.4g", i ? " " : "", curve->points[i].seconds,
			curve->points[i].value);
	cr_expect_str_eq(text, expected, "%s has %s, not %s", label, text, expected);
}

/* Each panel as TITLE|LEFT|RIGHT; */
static void expect_panels(const char *kind, const struct ktally_column *columns,
			  struct plot_options options, const char *expected)
{
	struct feed feed = {.kind = kind, .columns = columns};
	char text[1000] = "";

	feed_start(&feed, options);
	cr_assert_eq(plot_prepare(feed.plot, feed_report(&feed)), 0);
	for (size_t i = 0; i < feed.plot->panel_count; i++) {
		const struct plot_panel *panel = feed.plot->panels[i];

		sprintf(text + strlen(text), "%s|%s|%s;", panel->title, panel->left.title ?: "",
			panel->right.title ?: "");
	}
	cr_expect_str_eq(text, expected, "%s, not %s", text, expected);
	ktally_report_free(feed.report);
	plot_free(feed.plot);
}

#define NO_PMU                                                                                     \
	{                                                                                          \
		.name = "cycles", .unit = "count", .adds = true, .unmeasured = "no PMU"            \
	}
#define CALLS                                                                                      \
	COLUMNS(SUM("calls", "count"), SUM("total_ns", "ns"), LEVEL("p50_ns", "ns"),               \
		LEVEL("p99_ns", "ns"), LEVEL("unfinished", "count"), LEVEL("unfinished_ns", "ns"))
#define GROUPS                                                                                     \
	COLUMNS(SUM("cpu-clock", "ns"), METRIC("FLOPS", "Runtime [s]", "s", "time", NONE),         \
		METRIC("FLOPS", "DP [MFLOP/s]", "MFLOP/s", "1.0E-06*(a+b)/time", LEFT),            \
		METRIC("FLOPS", "FLOPS.CPI", "", "c/i", RIGHT),                                    \
		{.name = "reads", .unit = "count", .adds = true, .group = "RAW"},                  \
		{.name = "cpu/event=1,umask=2/", .unit = "bytes", .adds = true, .group = "RAW"},   \
		METRIC(NULL, "mine", "", "2 * reads / time", NONE))

Test(plot_model, each_verb_has_its_panels)
{
	const struct plot_options none = {0};

	expect_panels("count",
		      COLUMNS(NO_PMU, SUM("a", "count"), SUM("cpu-clock", "ns"), SUM("b", "bytes"),
			      SUM("cpu_wait_ns", "ns"), SUM("c", "count"), SUM("d", "count"),
			      SUM("e", "count")),
		      none, "CPUs in use|CPUs|;a|a/s|;b|b [bytes/s]|;c|c/s|;d|d/s|;");
	expect_panels("syscalls", CALLS, none, "p99|p99|;");
	expect_panels("profile", COLUMNS(SUM("self", "ns"), SUM("samples", "count")), none,
		      "samples|samples/s|;");
	expect_panels("new", COLUMNS(LEVEL("a", "W"), NO_PMU, LEVEL("b", "V"), LEVEL("c", "W")),
		      none, "a, c|W|;b|b [V]|;");
	expect_panels("count", GROUPS, none,
		      "FLOPS|DP [MFLOP/s]|CPI;RAW|reads/s|cpu/event=1,umask=2/ [bytes/s];"
		      "mine|mine|;");
}

Test(plot_model, chosen_columns_share_an_axis_by_unit)
{
	const struct plot_titles titles = {.title = "T", .right = "R"};

	expect_panels("syscalls", CALLS,
		      (struct plot_options){.left = "P??, calls", .right = "total"},
		      "p50, p99, total|p50, p99|total [s/s];calls|calls/s|;");
	expect_panels("syscalls", CALLS, (struct plot_options){.right = "unfinished"},
		      "unfinished||unfinished;");
	expect_panels(
		"count", GROUPS,
		(struct plot_options){
			.left = "flops.dp", .right = "cpi", .titles = &titles, .title_count = 1},
		"T|DP [MFLOP/s]|R;");
	expect_panels("count", GROUPS,
		      (struct plot_options){.left = "cpu/event=1,umask=2/,dp [mflop/s]"},
		      "cpu/event=1,umask=2/|cpu/event=1,umask=2/ [bytes/s]|;"
		      "DP [MFLOP/s]|DP [MFLOP/s]|;");
}

Test(plot_model, a_group_has_one_panel_as_in_likwid)
{
	const struct ktally_column *columns = COLUMNS(METRIC("G", "G.a [W]", "W", "x", LEFT),
						      METRIC("G", "b [J]", "J", "x", LEFT));

	expect_panels("count", columns, (struct plot_options){0}, "G|a [W]|;G|b [J]|;");
	expect_panels("count", columns, (struct plot_options){.likwid_labels = true},
		      "G|a [W], b [J]|;");
}

Test(plot_model, a_column_that_no_host_has_is_refused, .init = cr_redirect_stderr)
{
	struct feed feed = {.kind = "count", .columns = COLUMNS(SUM("a", "count")), .host = "one"};

	feed_start(&feed, (struct plot_options){.left = "a,b"});
	plot_mark_host(feed.plot, "two", NULL);
	feed_interval(&feed, 1000);
	feed.host = "two";
	cr_expect_eq(feed_try(&feed, 1000), STATUS_USAGE);
	cr_expect_stderr_eq_str("ktally: there is no column \"b\" to plot; count has a\n");
	plot_free(feed.plot);
}

Test(plot_model, sums_are_per_second_and_absent_rows_are_zero_or_gaps)
{
	struct feed feed = {"count", "comm",
			    COLUMNS(SUM("cpu-clock", "ns"), METRIC(NULL, "ratio", "r", "a/b", NONE),
				    METRIC(NULL, "rate", "", "1E-06*(a+b) / time", NONE),
				    METRIC(NULL, "rest", "x", "1 - a/time", NONE)),
			    .now_ms = 0};

	feed_start(&feed, (struct plot_options){.left = "*"});
	feed_row(&feed, "a", 5e8, 2, 7, 1);
	feed_row(&feed, NULL, 5e8)->view.kind = KTALLY_ROW_IDLE;
	feed_interval(&feed, 1000);
	feed_row(&feed, "b", 3e9, 3, NAN, 1);
	feed_row(&feed, NULL, 2e8)->view.kind = KTALLY_ROW_OTHER;
	feed_interval(&feed, 2000);
	feed.now_ms += 10000;
	feed_row(&feed, "a", 1e9, 4, 8, 1);
	feed_interval(&feed, 1000);
	cr_expect_eq(feed.plot->panels[0]->curve_count, 3);
	expect_points(feed.plot, 0, "a", "1:0.5 3:0 8:nan 14:1");
	expect_points(feed.plot, 0, "b", "1:0 3:1.5 8:nan 14:0");
	expect_points(feed.plot, 0, "(other)", "1:0 3:0.1 8:nan 14:0");
	expect_points(feed.plot, 1, "a", "1:2 3:nan 8:nan 14:4");
	expect_points(feed.plot, 2, "b", "1:0 3:nan 8:nan 14:0");
	expect_points(feed.plot, 3, "b", "3:1 8:nan 14:nan");
	for (size_t i = 0; i < 4; i++)
		cr_expect_eq(find(feed.plot, i, "b")->color, 1);
	plot_free(feed.plot);
}

Test(plot_model, a_last_sliver_makes_no_spike)
{
	struct feed feed = {.kind = "trace", .columns = COLUMNS(SUM("records", "count"))};

	feed_start(&feed, (struct plot_options){0});
	feed_row(&feed, NULL, 100);
	feed_interval(&feed, 1000);
	feed_row(&feed, NULL, 1);
	feed_interval(&feed, 1);
	expect_points(feed.plot, 0, "records", "1:100 1.001:100.9");
	plot_free(feed.plot);
}

Test(plot_model, a_final_report_counts_only_when_alone_and_losses_add_up)
{
	struct feed feed = {.kind = "trace", .columns = COLUMNS(SUM("records", "count"))};

	feed_start(&feed, (struct plot_options){0});
	for (int i = 0; i < 3; i++) {
		feed_row(&feed, NULL, 10);
		feed.report->final = i == 2;
		report_add_loss(feed.report, "records", i == 2 ? 6 : 3, "raise it");
		report_add_note(feed.report, "a remark");
		feed_interval(&feed, 1000);
	}
	expect_points(feed.plot, 0, "records", "1:10 2:10");
	cr_assert_eq(feed.plot->note_count, 2);
	cr_expect_str_eq(feed.plot->notes[0], "lost: 6 records: raise it");
	cr_expect_str_eq(feed.plot->notes[1], "a remark");
	feed.host = "far";
	feed_row(&feed, NULL, 10);
	feed.report->final = true;
	feed_interval(&feed, 2000);
	expect_points(feed.plot, 0, "far", "5:5");
	plot_free(feed.plot);
}

Test(plot_model, hosts_may_differ_in_their_columns)
{
	struct feed feed = {"count", "comm", COLUMNS(SUM("a", "count"), NO_PMU), .host = "vm"};
	struct feed metal = {"count", "comm", COLUMNS(SUM("cycles", "count"), SUM("a", "count")),
			     .host = "metal"};

	feed_start(&feed, (struct plot_options){.left = "a", .right = "cycles"});
	metal.plot = feed.plot;
	feed_row(&feed, "x", 1);
	feed_interval(&feed, 1000);
	feed_row(&metal, "x", 2, 3);
	feed_interval(&metal, 1000);
	plot_mark_host(feed.plot, "vm", "gone");
	cr_expect_eq(feed.plot->panels[0]->curve_count, 3);
	expect_points(feed.plot, 0, "vm x: a", "1:1");
	expect_points(feed.plot, 0, "metal x: a", "1:3");
	expect_points(feed.plot, 0, "metal x: cycles", "1:2");
	cr_expect(find(feed.plot, 0, "metal x: cycles")->right);
	cr_expect_neq(find(feed.plot, 0, "metal x: cycles")->color,
		      find(feed.plot, 0, "metal x: a")->color);
	cr_expect_str_eq(feed.plot->panels[0]->unmeasured, "vm: no PMU");
	cr_expect_str_eq(feed.plot->hosts[0].problem, "gone");
	plot_free(feed.plot);
}

/* `keys` are NAME=VALUE; a name that starts with ? only describes. */
static void add_keyed(struct plot *plot, const char *keys, int64_t second)
{
	struct ktally_report *report = report_create("count");
	char names[8][32], values[8][32];
	struct report_row *row;
	int count = 0, used;

	for (; sscanf(keys, " %31[^=]=%31s%n", names[count], values[count], &used) == 2;
	     keys += used) {
		report_add_key(report, names[count] + (*names[count] == '?'), *names[count] == '?');
		count++;
	}
	report_add_column(report, SUM("a", "count"));
	row = report_add_row(report, KTALLY_ROW_PLAIN);
	for (int i = 0; i < count; i++)
		if (*values[i] >= '0' && *values[i] <= '9')
			row->keys[i] = value_integer(strtol(values[i], NULL, 10));
		else if (*values[i] != '-')
			row->keys[i] = report_text(report, values[i]);
	report->start_ns = second * 1000000000;
	report->end_ns = report->start_ns + 1000000000;
	cr_assert_eq(plot_add(plot, report, NULL, 0), 0);
	ktally_report_free(report);
}

Test(plot_model, rows_are_named_as_people_say_them)
{
	static const char *const cases[][2] = {
		{"cpu=3", "cpu 3"},
		{"pid=812 ?comm=nginx", "nginx 812"},
		{"pid=812 tid=813 ?comm=-", "tid 813"},
		{"container=web container_id=abc ?pod=shop ?namespace=n", "shop/web"},
		{"container=- container_id=abcdefabcdefabcdef", "abcdefabcdef"},
		{"container=- container_id=- syscall=read ?abi=i386", "(none) read (i386)"},
		{"cgroup=/a/b ?container=- ?unit=b.service cpu=1", "b.service cpu 1"},
		{"cgroup=/a/b ?container=- syscall=read ?abi=x86_64", "/a/b read"},
		{"function=- binary=/lib/libc.so", "[libc.so]"},
		{"function=f ?binary=/a path=main;f caller=main depth=1", "main;f"},
	};
	struct plot *plot;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		plot_create(&plot, &(struct plot_options){0});
		add_keyed(plot, cases[i][0], 0);
		cr_expect(find(plot, 0, cases[i][1]), "%s", plot->panels[0]->curves[0]->label);
		plot_free(plot);
	}
	plot_create(&plot, &(struct plot_options){.likwid_labels = true});
	add_keyed(plot, "cpu=3 pid=7 ?comm=sh", 0);
	add_keyed(plot, "cpu=3 pid=7 ?comm=cc", 1);
	expect_points(plot, 0, "C3 cc 7: a", "1:nan 2:nan");
	plot_free(plot);
}

Test(plot_model, the_heaviest_rows_stay_and_dead_ones_make_way)
{
	struct feed feed = {"syscalls", "syscall", CALLS, .now_ms = 0};
	uint64_t id = 0;

	feed_start(&feed, (struct plot_options){.max_rows = 2});
	for (int i = 0; i < 20; i++) {
		feed_row(&feed, "rare", 1, 1, 0, 9000);
		feed_row(&feed, "first", 1, i % 2 ? 90 : 110, 0, 1);
		feed_row(&feed, "second", 1, 100, 0, 1);
		feed_row(&feed, "heavy", 1, 1000, 0, 1);
		feed_row(&feed, NULL, 0);
		feed_interval(&feed, 100);
		cr_assert(find(feed.plot, 0, "heavy") && find(feed.plot, 0, "first"));
		id = id ?: find(feed.plot, 0, "first")->id;
		cr_assert_eq(find(feed.plot, 0, "first")->id, id);
		cr_assert_eq(feed.plot->panels[0]->rows_omitted, 2);
	}
	for (int i = 0; i < 10; i++) {
		feed_row(&feed, "rare", 1, 1, 0, 9000);
		feed_interval(&feed, 100);
	}
	cr_expect(find(feed.plot, 0, "heavy") && find(feed.plot, 0, "rare"));
	cr_expect_eq(feed.plot->panels[0]->rows_omitted, 0);
	plot_free(feed.plot);
}

Test(plot_model, a_range_hides_rows_of_the_past_until_all_is_shown)
{
	struct feed feed = {"trace", "comm", COLUMNS(SUM("records", "count")), .now_ms = 0};

	feed_start(&feed, (struct plot_options){.range_seconds = 2});
	for (int i = 0; i < 4; i++) {
		feed_row(&feed, i ? "late" : "early", 1);
		feed_interval(&feed, 1000);
		cr_expect_eq(!find(feed.plot, 0, "early"), i == 3);
	}
	cr_assert_eq(plot_set_range(feed.plot, 0), 0);
	expect_points(feed.plot, 0, "early", "1:1 2:0 3:0 4:0");
	plot_free(feed.plot);
}

Test(plot_model, memory_is_bounded_under_churn)
{
	struct feed feed = {"trace", "comm", COLUMNS(SUM("records", "count")), .now_ms = 0};
	size_t before = __sanitizer_get_current_allocated_bytes(), halfway = 0;
	char name[32];

	feed_start(&feed, (struct plot_options){.max_rows = 4});
	for (int i = 0; i < 8000; i++) {
		snprintf(name, sizeof(name), "job%d", i);
		feed_row(&feed, "steady", 100);
		feed_row(&feed, name, i % 7);
		report_add_note(feed.report, name);
		report_add_loss(feed.report, name, 1, "none");
		feed_interval(&feed, 60000);
		halfway = i == 4000 ? __sanitizer_get_current_allocated_bytes() : halfway;
	}
	cr_expect_gt(halfway, before);
	cr_expect_leq(__sanitizer_get_current_allocated_bytes(), halfway + 100000);
	cr_expect_leq(__sanitizer_get_current_allocated_bytes(), before + 400000);
	cr_expect_eq(feed.plot->panels[0]->curve_count, 4);
	cr_expect_lt(find(feed.plot, 0, "steady")->points[0].seconds, 2000);
	plot_free(feed.plot);
}

#define OF_FAMILY(family, name_, unit_, adds_)                                                     \
	{                                                                                          \
		.name = (name_), .unit = (unit_), .group = (family), .adds = (adds_)               \
	}

Test(plot_model, devices_have_a_panel_per_family)
{
	expect_panels("devices",
		      COLUMNS(OF_FAMILY("energy", "energy_dram", "J", true),
			      OF_FAMILY("energy", "power_dram", "W", false),
			      OF_FAMILY("temperature", "temperature", "C", false),
			      OF_FAMILY("temperature", "temperature_max", "C", false)),
		      (struct plot_options){0},
		      "energy|power_dram [W]|;temperature|temperature [C]|;");
}

Test(plot_model, sockets_have_curves_of_their_own_beside_the_limit)
{
	struct feed feed = {.kind = "count",
			    .key = "container",
			    .columns = COLUMNS(METRIC("CPU", "busy", "", "a/time", LEFT),
					       METRIC("MEM", "read", "", "b/time", LEFT))};

	feed_start(&feed, (struct plot_options){.max_rows = 1});
	for (int i = 0; i < 3; i++) {
		report_add_key(feed_report(&feed), "socket", true);
		feed_row(&feed, "web", 5, NAN);
		feed_row(&feed, "db", 1, NAN);
		feed_row(&feed, NULL, NAN, 70)->keys[1] = value_integer(0);
		if (i == 1)
			feed_row(&feed, NULL, NAN, 9)->keys[1] = value_integer(1);
		feed_interval(&feed, 1000);
	}
	cr_expect_eq(feed.plot->panels[0]->curve_count, 1);
	cr_expect_eq(feed.plot->panels[1]->curve_count, 2);
	expect_points(feed.plot, 0, "web", "1:5 2:5 3:5");
	expect_points(feed.plot, 1, "socket 0", "1:70 2:70 3:70");
	expect_points(feed.plot, 1, "socket 1", "2:9 3:nan");
	plot_free(feed.plot);
}
