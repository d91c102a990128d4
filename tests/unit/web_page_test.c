// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <poll.h>
#include <pthread.h>

#include "made_up_web_plot.h"
#include "plot/files.h"
#include "support/browser.h"
#include "support/scratch.h"
#include "web/plot_server.h"

#define ENTRY(index) "document.querySelectorAll('.legend .entry')[" #index "]"
#define BY_ID(id) "document.getElementById('" id "')"

static struct browser *browser;
static struct plot_server *server;
static pthread_t server_thread;
static pthread_mutex_t plot_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool stopping;
static char *scratch;

static void *serve(void *unused)
{
	while (!stopping) {
		poll(&(struct pollfd){plot_server_fd(server), POLLIN, 0}, 1, 10);
		pthread_mutex_lock(&plot_lock);
		plot_server_run(server);
		pthread_mutex_unlock(&plot_lock);
	}
	return unused;
}

static void stop_serving(void)
{
	stopping = true;
	if (server)
		pthread_join(server_thread, NULL);
	plot_server_close(server);
	server = NULL;
}

static void clean_up(void)
{
	browser_stop(browser);
	stop_serving();
	if (scratch)
		scratch_remove(scratch);
}

TestSuite(web_page, .fini = clean_up);

static void open_live(void)
{
	browser = browser ?: browser_start(1280, 720);
	cr_assert_eq(plot_server_open(&server, &plot, 0), 0);
	stopping = false;
	cr_assert_eq(pthread_create(&server_thread, NULL, serve, NULL), 0);
	browser_open(browser, plot_server_url(server));
}

static void open_saved(void)
{
	static int count;
	char url[512];
	FILE *file;

	browser = browser ?: browser_start(1280, 720);
	scratch = scratch ?: scratch_create();
	snprintf(url, sizeof(url), "file://%s/%d.html", scratch, count++);
	file = fopen(url + strlen("file://"), "w");
	cr_assert(file);
	plot_write_html(&plot, file);
	cr_assert_eq(fclose(file), 0);
	browser_open(browser, url);
}

/* After the next frame, the text of all that match, joined by "|". */
static const char *texts(const char *selector)
{
	char script[512];

	snprintf(
		script, sizeof(script),
		"new Promise(requestAnimationFrame).then(() => [...document.querySelectorAll('%s')]"
		".filter(e => e.checkVisibility()).map(e => e.textContent).join('|'))",
		selector);
	return browser_run(browser, script);
}

static void expect_texts(const char *selector, const char *expected)
{
	const char *found = texts(selector);

	for (int frame = 0; frame < 2000 && strcmp(found, expected) != 0; frame++)
		found = texts(selector);
	cr_assert_str_eq(found, expected, "%s: \"%s\", not \"%s\"", selector, found, expected);
}

/* At that share of the first chart's width. */
static void mouse(const char *type, double share, const char *more)
{
	char text[512];

	snprintf(text, sizeof(text),
		 "(box => `\"x\": ${box.x + box.width * %f}, \"y\": ${box.y + box.height / 2}`)"
		 "(document.querySelector('.area').getBoundingClientRect())",
		 share);
	snprintf(text, sizeof(text), "{\"type\": \"%s\", %s%s}", type, browser_run(browser, text),
		 more);
	browser_send(browser, "Input.dispatchMouseEvent", text);
}

static void drag(double from, double to)
{
	mouse("mousePressed", from, ", \"button\": \"left\", \"clickCount\": 1");
	mouse("mouseMoved", to, ", \"button\": \"left\"");
	mouse("mouseReleased", to, ", \"button\": \"left\", \"clickCount\": 1");
}

static void expect_hover(double share, const char *values)
{
	mouse("mouseMoved", share, "");
	expect_texts(".tooltip .value", values);
}

/* Whether the first chart has anything but grey near that share of its width and height. */
static bool is_painted(double across, double up)
{
	char script[512];

	snprintf(script, sizeof(script),
		 "(c => c.getContext('2d').getImageData(c.width * %f - 3, (c.height - 8) * %f + 1, "
		 "6, 6).data.some((v, i, d) => i %% 4 == 0 && Math.abs(v - d[i + 2]) > 60))"
		 "(document.querySelector('canvas'))",
		 across, 1 - up);
	return strcmp(browser_run(browser, script), "true") == 0;
}

static void check_values(void)
{
	expect_texts(".chart .title:not(.time)", "Bandwidth [MB/s]|p99");
	expect_texts(".ticks.left span", "0|2K|4K|6K|8K|10K");
	expect_texts(".ticks.right span", "0|2 ms|4 ms|6 ms|8 ms|10 ms");
	expect_texts(".legend .value", "10K|501|10 ms");
	cr_expect(is_painted(0.75, 0.75) && is_painted(0.35, 0.05));
	cr_expect(!is_painted(0.75, 0.5) && !is_painted(0.5, 0.05), "a gap has no line");
	expect_hover(0.31, "3,000 MB/s|3 ms|500.5 MB/s");
	browser_click(browser, ENTRY(2));
	expect_hover(0.5, "no value|5,000 MB/s");
	browser_click(browser, ENTRY(0));
	expect_texts(".ticks.left span", "0|100|200|300|400|500|600");
	browser_click(browser, ENTRY(1));
	browser_click(browser, ENTRY(0));
}

static void check_zoom(void)
{
	drag(0.6, 0.2);
	expect_hover(0.25, "3,000 MB/s");
	expect_hover(0.98, "6,000 MB/s");
	browser_click(browser, BY_ID("reset"));
	expect_hover(0.98, "10,000 MB/s");
	mouse("mouseWheel", 0.8, ", \"deltaX\": 0, \"deltaY\": -300");
	expect_texts("#reset:enabled", "Reset zoom");
	expect_hover(0.8, "8,000 MB/s");
	expect_hover(0.05, "4,000 MB/s");
	browser_press(browser, "Escape");
	expect_hover(0.1, "1,000 MB/s");
}

static void check_looks(void)
{
	static const char ground[] = "getComputedStyle(document.body).backgroundColor";

	cr_expect_str_eq(browser_run(browser, ground), "rgb(246, 245, 242)");
	browser_prefer_dark(browser, true);
	expect_texts(".dark h1", "ktally scope");
	cr_expect_str_eq(browser_run(browser, ground), "rgb(19, 21, 25)");
	browser_click(browser, BY_ID("theme"));
	cr_expect_str_eq(browser_run(browser, ground), "rgb(246, 245, 242)");
	browser_send(
		browser, "Emulation.setDeviceMetricsOverride",
		"{\"width\": 600, \"height\": 700, \"deviceScaleFactor\": 2, \"mobile\": false}");
	expect_texts(".ticks.time span", "0 s|2 s|4 s|6 s|8 s|10 s");
	cr_expect_str_eq(browser_run(browser,
				     "(c => c.clientWidth < 600 && c.width / c.clientWidth)"
				     "(document.querySelector('canvas'))"),
			 "2");
	browser_screenshot(browser, "scope-narrow");
}

Test(web_page, saved_page_shows_known_values)
{
	make_plot();
	open_saved();
	expect_texts("#state", "Saved");
	check_values();
	check_zoom();
	check_looks();
	cr_expect_eq(browser_errors(browser), 0);
	cr_expect_eq(browser_requests(browser), 1);
}

static void advance(int second, bool ended)
{
	pthread_mutex_lock(&plot_lock);
	for (size_t i = 0; i < 3; i++)
		add_point(i, second, second);
	plot.ended = ended;
	pthread_mutex_unlock(&plot_lock);
}

Test(web_page, live_page_follows_pauses_and_ends)
{
	make_plot();
	plot.range_seconds = 8;
	open_live();
	expect_texts("#state", "Live");
	advance(11, false);
	expect_texts(".legend .value", "11|11|11 ns");
	expect_hover(0.125, "4,000 MB/s|4 ms|500.5 MB/s");

	browser_click(browser, BY_ID("pause"));
	advance(12, false);
	expect_texts("#state", "Paused");
	while (!strstr(texts("#summary"), "12.0 s"))
		continue;
	expect_texts(".legend .value", "11|11|11 ns");
	browser_click(browser, BY_ID("pause"));
	expect_texts(".legend .value", "12|12|12 ns");
	advance(13, true);
	expect_texts("#state", "Ended");
	cr_expect_str_eq(browser_run(browser,
				     "performance.getEntriesByType('resource').every("
				     "e => e.name.startsWith(location + 'data.json?since='))"),
			 "true");
	cr_expect_eq(browser_errors(browser), 0);
	stop_serving();

	plot = (struct plot){0};
	open_live();
	expect_texts("#waiting", "Waiting for the first interval…");
	pthread_mutex_lock(&plot_lock);
	make_plot();
	pthread_mutex_unlock(&plot_lock);
	expect_texts(".legend .value", "10K|501|10 ms");
	stop_serving();
	expect_texts("#state", "Disconnected");
	expect_texts(".legend .value", "10K|501|10 ms");
}

static void check_markup(void)
{
	static const struct plot_host hosts[] = {{MARKUP, NULL}, {"node2", MARKUP}};
	static const char *const notes[] = {MARKUP};

	make_plot();
	plot.kind = curves[0].label = panels[0].x_title = MARKUP;
	curves[1].label = "bad\xff";
	curves[1].coverage = 0.5;
	panels[0].rows_omitted = 7;
	panels[1] = (struct plot_panel){.title = MARKUP, .unmeasured = MARKUP};
	plot.panel_count = plot.host_count = 2;
	plot.hosts = hosts;
	plot.notes = notes;
	plot.note_count = 1;
	open_saved();
	mouse("mouseMoved", 0.3, "");
	expect_texts(".tooltip .label", MARKUP "|cpu 2|bad?");
	expect_texts(".legend .label", MARKUP "|bad?|cpu 2");
	expect_texts(".legend .coverage", "50% counted");
	expect_texts("#hosts li", MARKUP "|node2 lost: " MARKUP);
	expect_texts("#notes li", MARKUP);
	expect_texts("h2", "MEM|" MARKUP);
	expect_texts(".remark", "The 7 lightest rows are not drawn.|Not measured: " MARKUP);
	cr_expect_str_eq(browser_run(browser, "document.images.length"), "0");
	browser_screenshot(browser, "scope-remarks");
}

Test(web_page, names_stay_text_and_peaks_stay_visible)
{
	check_markup();
	make_empty_plot(MADE_CURVES);
	for (int i = 0; i < MADE_CURVES; i++)
		for (int step = 1; step <= MADE_POINTS; step++)
			add_point(i, step / 10.0, 10 * i + 20 + 20 * sin(step * step + i));
	points[0][2001].value = 1000;
	open_saved();
	cr_expect(is_painted(0.5, 0.95), "one point of 256,000 stands out");
	cr_expect(!is_painted(0.4, 0.95));
	mouse("mouseMoved", 0.3, "");
	expect_texts(".tooltip p:last-child", "and 54 further from the pointer");
	browser_screenshot(browser, "scope-crowded");
	cr_expect_eq(browser_errors(browser), 0);
	cr_expect_eq(browser_requests(browser), 2);
}
