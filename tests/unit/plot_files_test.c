// SPDX-License-Identifier: BSD-2-Clause
#include <string.h>
#include <unistd.h>

#include "plot/files.h"
#include "plot_feed.h"
#include "support/scratch.h"
#include "support/tool.h"

/* Each that gnuplot obeyed would leave the file "ran" in the test's directory. */
static const char *const odd_names[] = {
	"`touch ran`",
	"\".system(\"touch ran\").\"",
	"'.system('touch ran').'",
	"\nEND\n!touch ran\n",
	"\\\"`touch ran`\\",
	"a_b^c @d {/=9 e}",
	"</text><script>&amp;]]>",
	"\xff\x01\xef\xbf\xbf\xed\xa0\x80 \xc3\xa9",
};

static char *root;

static void enter_scratch(void)
{
	root = scratch_create();
	cr_assert_eq(chdir(root), 0);
}

static void leave_scratch(void)
{
	scratch_remove(root);
}

TestSuite(plot_files, .init = enter_scratch, .fini = leave_scratch);

static void save(const struct plot *plot, void (*writer)(const struct plot *, FILE *))
{
	FILE *file = fopen("plot", "we");

	cr_assert(file);
	writer(plot, file);
	cr_assert_eq(fclose(file), 0);
}

static void expect_output(const char *command, const char *expected)
{
	char *output = tool_run("%s", command);

	cr_expect_str_eq(output, expected, "%s gave %s", command, output);
	free(output);
}

/* The name stands wherever one can. */
static struct plot *plot_named(const char *name)
{
	struct feed feed = {name, "comm",
			    COLUMNS(METRIC(name, name, name, "a", LEFT), {.name = "b",
									  .unit = "",
									  .group = name,
									  .formula = "b",
									  .axis = KTALLY_AXIS_RIGHT,
									  .unmeasured = name}),
			    .host = name};

	feed_start(&feed, (struct plot_options){0});
	feed_row(&feed, name, 1);
	report_add_note(feed.report, name);
	feed_interval(&feed, 1000);
	plot_mark_host(feed.plot, name, name);
	return feed.plot;
}

/* A line, a gap and a lone point on the left; nothing but gaps on the right. */
static struct plot *plot_with_gap(void)
{
	struct feed feed = {"count", NULL, COLUMNS(LEVEL("a", ""), LEVEL("b", "W")), .now_ms = 0};
	const double values[] = {0, 5, NAN, 10};

	feed_start(&feed, (struct plot_options){.left = "a", .right = "b"});
	for (int i = 0; i < 4; i++) {
		feed_row(&feed, NULL, values[i], NAN);
		feed_interval(&feed, 1000);
	}
	return feed.plot;
}

Test(plot_files, svg_has_the_points_where_they_belong)
{
	struct plot *plot = plot_with_gap();

	save(plot, plot_write_svg);
	/* The frame spans x from 92 to 868, and y from 250 up to 80. */
	expect_output("grep '<title>a' plot",
		      "<g class=\"curve c0\"><title>a</title><path d=\"M286.0 250.0L480.0 165.0\"/>"
		      "<circle cx=\"868.0\" cy=\"80.0\" r=\"2.2\"/>\n");
	expect_output("grep '<title>b' plot", "<g class=\"curve c1 right\"><title>b</title>\n");
	plot_free(plot);
}

Test(plot_files, svg_keeps_names_as_text)
{
	tool_require("xmllint");
	for (size_t i = 0; i < sizeof(odd_names) / sizeof(*odd_names); i++) {
		struct plot *plot = plot_named(odd_names[i]);

		save(plot, plot_write_svg);
		expect_output("xmllint --xpath 'count(//*[local-name()=\"script\"])' plot", "0\n");
		if (strchr(odd_names[i], '<'))
			expect_output("xmllint --xpath 'string(//*[@class=\"title\"][2])' plot",
				      "</text><script>&amp;]]>\n");
		plot_free(plot);
	}
}

Test(plot_files, gnuplot_draws_it_twice_in_a_row)
{
	struct plot *plot = plot_with_gap();

	tool_require("gnuplot");
	save(plot, plot_write_gnuplot);
	expect_output("sed -n '/_1_1 <</,/END/p' plot",
		      "$ktally_1_1 << END\n1.000000 0 0\n2.000000 5 0\n\n4.000000 10 0.6\n\nEND\n");
	expect_output("cat plot plot | LC_ALL=C.UTF-8 "
		      "gnuplot -e 'set term dumb 100,30; set output \"out\"' - && "
		      "grep -c 'ktally count' out",
		      "2\n");
	plot_free(plot);
}

Test(plot_files, gnuplot_shows_names_and_runs_none)
{
	tool_require("gnuplot");
	for (size_t i = 0; i < sizeof(odd_names) / sizeof(*odd_names); i++) {
		struct plot *plot = plot_named(odd_names[i]);
		char *picture;

		save(plot, plot_write_gnuplot);
		picture = tool_run("gnuplot -e 'set term dumb 200,50 enhanced' plot");
		cr_expect_neq(access("ran", F_OK), 0);
		if (!strpbrk(odd_names[i], "\n\x01"))
			cr_expect(strstr(picture, odd_names[i]), "%s", picture);
		free(picture);
		plot_free(plot);
	}
}
