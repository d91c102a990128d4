// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <fcntl.h>
#include <math.h>
#include <pty.h>
#include <unistd.h>

#include "plot/glyph.h"
#include "plot/terminal.h"
#include "plot/terminal_keys.h"
#include "plot/terminal_panel.h"
#include "plot/transcript.h"
#include "support/random.h"

#define CURVES 64
#define POINTS 1000

static struct plot_point points[CURVES][POINTS];
static struct plot_curve curves[CURVES];
static const struct plot_curve *curve_list[CURVES];
static char labels[CURVES][16];
static struct plot_panel panel;
static const struct plot_panel *panel_list[] = {&panel, &panel, &panel, &panel, &panel};
static struct plot plot;
static struct canvas canvas;
static char *written;
static size_t written_size;

/* One curve in sight; curve N is level at N for ten seconds. */
static void set_up(void)
{
	setenv("LC_ALL", "C.UTF-8", 1);
	setenv("TERM", "xterm-256color", 1);
	unsetenv("NO_COLOR");
	for (int i = 0; i < CURVES; i++) {
		for (int j = 0; j < POINTS; j++)
			points[i][j] = (struct plot_point){10.0 * j / (POINTS - 1), i};
		snprintf(labels[i], sizeof(labels[i]), "cpu %d", i);
		curves[i] = (struct plot_curve){.label = labels[i],
						.color = i % PLOT_COLORS,
						.coverage = 1,
						.points = points[i],
						.point_count = POINTS};
		curve_list[i] = &curves[i];
	}
	panel = (struct plot_panel){.title = "CPU",
				    .x_title = "time [s]",
				    .left = {"busy", "%"},
				    .curves = curve_list,
				    .curve_count = 1};
	plot = (struct plot){.now_seconds = 10, .panels = panel_list, .panel_count = 1};
	canvas.look = look_from_environment();
}

TestSuite(terminal, .init = set_up);

static FILE *start_writing(void)
{
	free(written);
	return open_memstream(&written, &written_size);
}

static const char *picture(uint32_t width, uint32_t height)
{
	FILE *stream = start_writing();

	plot_write_text(&plot, stream, width, height);
	fclose(stream);
	return written;
}

#define expect_shown(text) cr_expect(strstr(written, text), "no '%s' in:\n%s", text, written)

/* 100 by 40 dots, for 10 seconds and values up to 39: a value is its dot's height. */
static void draw_dots(void)
{
	struct panel_view view = {&panel, 10, {0, 10, 1}, {{0, 39, 1}, {0, 390, 1}}, {0}, false};

	cr_assert(canvas_resize(&canvas, 50, 10));
	curves_draw(&canvas, (struct box){0, 0, 50, 10}, &view);
}

/* Bit N is the dot at height N. */
static uint64_t dots_at(int x)
{
	static const int numbers[2][4] = {{1, 2, 3, 7}, {4, 5, 6, 8}};
	uint64_t dots = 0;

	for (int y = 0; y < 40; y++) {
		uint32_t code = canvas.cells[y / 4 * canvas.width + x / 2].code;

		if (code >> 8 == 0x28 && code >> (numbers[x % 2][y % 4] - 1) & 1)
			dots |= 1ULL << (39 - y);
	}
	return dots;
}

Test(terminal, phases_and_gaps_land_on_their_dots)
{
	for (int j = 0; j < POINTS; j++)
		points[0][j].value = j < 300 ? 5 : j < 600 ? 30 : j < 800 ? NAN : 0;
	draw_dots();
	for (int x = 0; x < 100; x++) {
		uint64_t step = (1ULL << 31) - (1ULL << 5);
		uint64_t wanted = x < 30    ? 1ULL << 5
				  : x == 30 ? step
				  : x < 60  ? 1ULL << 30
					    : x >= 79;

		cr_expect_eq(dots_at(x), wanted, "column %d: %lx", x, dots_at(x));
	}
}

Test(terminal, sparse_points_are_joined_from_beyond_the_edge)
{
	points[0][0] = (struct plot_point){-10, 0};
	points[0][1] = (struct plot_point){10, 38};
	curves[0].point_count = 2;
	draw_dots();
	for (int x = 0; x < 100; x++) {
		cr_expect_eq(__builtin_popcountll(dots_at(x)), 1);
		cr_expect_float_eq(__builtin_ctzll(dots_at(x)), 19 + 19.0 * x / 99, 0.7);
	}
}

Test(terminal, right_curves_are_dashed_on_their_own_scale_and_lose_no_peak)
{
	curves[0].right = true;
	for (int peak = 500; peak < 540; peak++) {
		int inked = 0;

		for (int j = 0; j < POINTS; j++)
			points[0][j].value = j == peak ? 370 : 100;
		draw_dots();
		cr_expect_eq(dots_at((int)lround(peak * 99.0 / (POINTS - 1))) >> 37, 1);
		for (int x = 0; x < 40; x++)
			inked += dots_at(x) == 1 << 10;
		cr_expect_eq(inked, 20);
	}
}

Test(terminal, picture_names_axes_values_coverage_and_losses)
{
	static const struct plot_host hosts[] = {{"a", NULL}, {"b", "timed out"}};
	static const char *const notes[] = {"lost 3 records"};

	panel.curve_count = 3;
	panel.right = (struct plot_axis){"wait", "ns"};
	panel.rows_omitted = 7;
	curves[1].coverage = 0.5;
	curves[2].right = true;
	points[0][POINTS - 1].value = NAN;
	points[2][POINTS - 1].value = 2e7;
	plot.hosts = hosts;
	plot.host_count = 2;
	plot.notes = notes;
	plot.note_count = 1;
	picture(100, 24);
	expect_shown("CPU  busy [%]");
	expect_shown("▸ wait\n");
	expect_shown("├ 20 ms");
	expect_shown("time [s]");
	expect_shown("*─ cpu 0 -");
	expect_shown("o─ cpu 1 1 (50%)");
	expect_shown("x▸ cpu 2 20 ms");
	expect_shown("7 lighter rows");
	expect_shown("\nlost b: timed out\nlost 3 records\n");
}

Test(terminal, crowded_legend_keeps_the_highest_and_counts_the_rest)
{
	int listed = 0;
	char more[32];

	panel.curve_count = CURVES;
	picture(80, 24);
	for (const char *at = written; (at = strstr(at, "cpu ")); at++)
		listed++;
	snprintf(more, sizeof(more), "+%d more", CURVES - listed);
	expect_shown(more);
	expect_shown("cpu 63 63");
	cr_expect_null(strstr(written, "cpu 0 "));
	picture(200, 50);
	expect_shown("cpu 0  0");
	cr_expect_null(strstr(written, "more"));
}

Test(terminal, says_what_it_cannot_show)
{
	plot.panel_count = 5;
	picture(80, 24);
	expect_shown("3 of 5 panels fit");
	panel.curve_count = 0;
	panel.unmeasured = "this machine exposes no hardware counters";
	picture(40, 24);
	expect_shown("CPU\n  not measured: this machine exposes no\n  hardware counters\n");
}

Test(terminal, any_size_names_and_values_stay_within_the_frame)
{
	const char *names[] = {"日本語の長い名前のコンテナ、まだ続く", "\033[2J\r\n\a",
			       "\xc2\x9b\xff\xe2", "e\xcc\x81", ""};
	const double values[] = {0, 1, -3e9, 1e300, 1e-300, NAN, INFINITY};
	uint64_t seed = 1;

	panel.right = (struct plot_axis){names[0], names[1]};
	for (int round = 0; round < 600; round++) {
		uint32_t width = random_next(&seed) % 90, height = random_next(&seed) % 30;
		uint32_t column = 0, lines = 0;
		bool ascii = round % 3 == 0;

		setenv("TERM", ascii ? "linux" : "xterm", 1);
		plot.panel_count = random_next(&seed) % 4;
		panel.curve_count = random_next(&seed) % 12;
		panel.title = panel.x_title = names[random_next(&seed) % 5];
		panel.unmeasured = round % 2 ? NULL : names[random_next(&seed) % 5];
		for (size_t i = 0; i < panel.curve_count; i++) {
			curves[i].label = names[random_next(&seed) % 5];
			curves[i].right = random_next(&seed) % 2;
			points[i][round].value = values[random_next(&seed) % 7];
		}
		for (const char *at = picture(width, height); *at;) {
			if (*at == '\n') {
				at++, lines++, column = 0;
				continue;
			}

			bool plain = *at >= ' ' && *at <= '~';
			struct glyph glyph = glyph_next(&at);

			column += glyph.width;
			if (column > width || (!plain && (ascii || glyph.code == '?')))
				cr_assert_fail("round %d:\n%s", round, written);
		}
		cr_assert_eq(lines, height);
	}
}

static const char *changes(struct canvas *shown)
{
	FILE *stream = start_writing();

	canvas_write_changes(&canvas, shown, stream);
	fclose(stream);
	return written;
}

Test(terminal, only_changed_cells_are_sent)
{
	struct canvas shown = {0};

	cr_assert(canvas_resize(&canvas, 40, 5) && canvas_resize(&shown, 40, 5));
	canvas_text(&canvas, 2, 1, 40, "count 1234 of 1234", INK_PLAIN);
	cr_expect_str_eq(changes(&shown), "\033[2;3Hcount 1234 of 1234");
	cr_expect_str_eq(changes(&shown), "");
	canvas_text(&canvas, 2, 1, 40, "count 1235 of 1236", INK_PLAIN);
	cr_expect_str_eq(changes(&shown), "\033[2;12H5\033[7C6");
	cr_expect_eq(canvas_name(&canvas, 0, 4, 6, "日本語 812", INK_BOLD), 6);
	cr_expect_str_eq(changes(&shown), "\033[5;1H\033[1m日\033[5;3H…\033[5;4H812\033[m");
	canvas_free(&shown);
}

static const char *replay(struct transcript *transcript)
{
	FILE *stream = start_writing();

	transcript_write(transcript, stream);
	fclose(stream);
	transcript_free(transcript);
	return written;
}

Test(terminal, output_is_tamed_however_it_is_split)
{
	const char output[] = "\033[2J\033[1;31mred\033[m\r\n10%\r100%\n\033]0;title\a\033(0a\0b\bc"
			      "\033Pq\033\\\té\xc2\x9b\xff\033]unfinished\nend";

	for (size_t cut = 0; cut < sizeof(output); cut++) {
		struct transcript transcript = {0};

		transcript_add(&transcript, output, cut);
		transcript_add(&transcript, output + cut, sizeof(output) - 1 - cut);
		cr_assert_str_eq(replay(&transcript), "red\n100%\nac\té??\nend\n");
	}
}

Test(terminal, output_past_the_limit_is_counted)
{
	struct transcript transcript = {0};
	char line[1024];
	size_t total = 0;

	memset(line, 'x', sizeof(line));
	line[sizeof(line) - 1] = '\n';
	for (; total < TRANSCRIPT_MAX_BYTES; total += sizeof(line))
		transcript_add(&transcript, line, sizeof(line));
	cr_expect_eq(transcript.dropped_bytes, 0);
	transcript_add(&transcript, "last\n", 5);
	cr_expect_eq(transcript.dropped_bytes + transcript.text.length, total + 5);
	cr_expect_eq(replay(&transcript), strstr(written, "ktally: the first 8389632 bytes"));
	cr_expect_str_eq(written + written_size - 7, "x\nlast\n");
}

static struct picture_view after_keys(const char *typed)
{
	struct keys keys = {.now_seconds = 60, .panel_count = 3};
	struct picture_view view = {0};

	for (; *typed; typed++)
		cr_assert_not(keys_take(&keys, *typed, &view));
	return view;
}

Test(terminal, keys_zoom_pan_and_choose_panels)
{
	cr_expect_eq(after_keys("++").range_seconds, 20);
	cr_expect_eq(after_keys("++-").range_seconds, 50);
	cr_expect_eq(after_keys("++--").range_seconds, 0);
	cr_expect_eq(after_keys("++\033[D\033OD").paused_seconds, 50);
	cr_expect_eq(after_keys("++<<<<<<<<<<<<").paused_seconds, 20);
	cr_expect_not(after_keys("++\033[D\033[C").paused);
	cr_expect_eq(after_keys("\t\t").first_panel, 1);
	cr_expect_eq(after_keys("\033[Z").first_panel, 2);
	cr_expect_eq(after_keys("\033\t").first_panel, 2);
	cr_expect_not(after_keys("\t\t\t\t").alone);
	cr_expect(after_keys(" \033OQ\033[20~").paused, "function keys do nothing");
}

Test(terminal, stalled_terminal_is_not_waited_for, .timeout = 60)
{
	struct terminal *terminal;
	char bytes[4096];
	int master, slave, frames = 0;

	cr_assert_eq(openpty(&master, &slave, NULL, NULL, NULL), 0);
	dup2(slave, STDOUT_FILENO);
	dup2(slave, STDIN_FILENO);
	cr_assert_eq(terminal_open(&terminal), 0);
	do
		terminal_refresh(terminal);
	while (terminal_draw(terminal, &plot) < 0 && ++frames < 10000);
	cr_expect_lt(frames, 10000, "nobody reads, so it asks to be called again");
	cr_expect_eq(fcntl(STDOUT_FILENO, F_GETFL) & O_NONBLOCK, 0);
	while (terminal_draw(terminal, &plot) >= 0)
		cr_assert_gt(read(master, bytes, sizeof(bytes)), 0);
	close(master);
	terminal_close(terminal, &plot);
}
