// SPDX-License-Identifier: BSD-2-Clause
#include "support/browser.h"
#include "support/random.h"
#include "unit/made_up_profile.h"

#define ID(id) "document.getElementById('" id "')"
#define SHOWN "[...document.querySelectorAll('#names div')]"
#define BOX(name) SHOWN ".find(box => box.textContent === '" name "')"
#define PERCENT(name) "Math.round(100 * " BOX(name) ".offsetWidth / " BOX("all") ".offsetWidth)"
/* As painted, near the right end of the box. */
#define COLOUR(name)                                                                               \
	"(box => " ID("canvas") ".getContext('2d').getImageData(box.offsetLeft + box.offsetWidth " \
				"- 6, box.offsetTop + 9, 1, 1).data.join())(" BOX(name) ")"
#define HOSTILE "</script><img src=x onerror=alert(1)><!--{{script}}"

static struct browser *browser;

static void tear_down(void)
{
	browser_stop(browser);
	profile_end();
}

TestSuite(flamegraph, .init = profile_begin, .fini = tear_down);

static void open_page(void)
{
	browser = browser ?: browser_start(1280, 640);
	browser_open(browser, arena_format(&report->arena, "file://%s", write_as("flamegraph")));
}

static void expect(const char *expression, const char *expected)
{
	const char *got = browser_run(browser, expression);

	cr_expect_str_eq(got, expected, "%s is \"%s\", not \"%s\"", expression, got, expected);
}

static void expect_part(const char *expression, const char *part)
{
	const char *got = browser_run(browser, expression);

	EXPECT_IN(got, part);
}

static const char *kept(const char *expression)
{
	return arena_copy(&report->arena, browser_run(browser, expression));
}

static void use_the_mouse(void)
{
	expect(PERCENT("often"), "60");
	expect(PERCENT("seldom"), "20");
	browser_hover(browser, BOX("often"));
	expect(ID("details") ".innerText",
	       "often\n60.0% total, 60 samples\n10.0% self, 10 samples\n/bin/app\napp.c");
	browser_screenshot(browser, "flamegraph-light");
	browser_click(browser, BOX("seldom"));
	expect(PERCENT("seldom"), "100");
	expect(SHOWN ".map(box => box.textContent).sort().join()", "all,leaf,main,seldom");
	browser_click(browser, ID("reset"));
	expect(PERCENT("seldom"), "20");
}

static void search(void)
{
	const char *plain = kept(COLOUR("leaf"));

	browser_press(browser, "/");
	browser_type(browser, "LEAF");
	/* It calls itself in one stack, which counts once. */
	expect(ID("matched") ".value", "70.0% matched");
	cr_expect_str_neq(browser_run(browser, COLOUR("leaf")), plain);
	browser_screenshot(browser, "flamegraph-search");
	browser_click(browser, BOX("often"));
	expect(ID("matched") ".value", "70.0% matched, 83.3% of zoom");
	browser_press(browser, "Escape");
	expect(COLOUR("leaf"), plain);
	browser_click(browser, ID("search"));
	browser_type(browser, "/^(sel|fau)/");
	expect(ID("matched") ".value", "30.0% matched");
	browser_type(browser, "(/");
	expect(ID("matched") ".value", "Not a regular expression");
	browser_press(browser, "Escape");
}

static void use_the_keys(void)
{
	browser_press(browser, "ArrowUp");
	browser_press(browser, "ArrowUp");
	browser_press(browser, "ArrowRight");
	expect_part(ID("details") ".innerText", "seldom\n20.0% total");
	browser_press(browser, "Enter");
	expect(PERCENT("seldom"), "100");
	browser_press(browser, "Escape");
	expect(PERCENT("seldom"), "20");
}

static void switch_event_and_colours(void)
{
	const char *light;

	browser_run(browser, ID("measure") ".focus()");
	browser_press(browser, "ArrowDown");
	expect_part(ID("summary") ".textContent", "wall  ·  4 ms");
	expect(PERCENT("[blocked]"), "50");
	expect(ID("legend") ".innerText", "user\nkernel\nblocked\nwaiting for a CPU");
	light = kept(COLOUR("main"));
	browser_prefer_dark(browser, true);
	cr_expect_str_neq(browser_run(browser, COLOUR("main")), light);
	browser_screenshot(browser, "flamegraph-dark");
}

Test(flamegraph, is_clicked_searched_and_steered_by_keys)
{
	add_stack(&cycles, "main|often|i:step|leaf|leaf", 40);
	add_stack(&cycles, "main|often|i:step|leaf|k:fault", 10);
	add_stack(&cycles, "main|often", 10);
	add_stack(&cycles, "main|seldom|leaf", 20);
	add_stack(&cycles, "?|" HOSTILE "\n", 20)->cut = true;
	add_stack(&wall, "main|work", 1)->state = "running";
	add_stack(&wall, "main|work", 1)->state = "waiting";
	add_stack(&wall, "main|k:sleep", 2)->state = "blocked";
	report_add_loss(report, "samples", 3, "lower the rate");
	report_add_note(report, HOSTILE);
	open_page();
	expect(PERCENT(HOSTILE "\\\\x0a"), "20");
	expect(ID("notes") ".innerText", HOSTILE);
	expect(ID("losses") ".innerText", "lost: 3 samples: lower the rate");
	expect("document.images.length", "0");
	use_the_mouse();
	search();
	use_the_keys();
	switch_event_and_colours();
	cr_expect_eq(browser_errors(browser), 0);
	cr_expect_eq(browser_requests(browser), 1);
	expect("fetch('data:,x').then(() => 'fetched', () => 'refused')", "refused");
}

/* Paths part more and more towards their leaves, as in a real program. */
static void add_random_stack(uint64_t *seed, const char *leaf)
{
	size_t depth = 4 + random_next(seed) % 12, used = 0;
	char path[512];

	for (size_t i = 0; i < depth; i++)
		used += (size_t)sprintf(path + used, "%sstage%zu_part%d|",
					i > 11	     ? "k:"
					: i % 4 == 3 ? "i:"
						     : "",
					i, i ? __builtin_ctzll(random_next(seed) | 64) : 0);
	snprintf(path + used, sizeof(path) - used, "%s", leaf);
	add_stack(&cycles, path, 1);
}

Test(flamegraph, holds_no_stack_or_a_hundred_thousand)
{
	char deep[2 * 3000] = "r";
	uint64_t seed = 1;

	open_page();
	expect_part("document.body.innerText", "no samples");
	for (size_t i = 0; i < 100000; i++)
		add_random_stack(&seed, i % 4 ? "hay" : "needle");
	open_page();
	expect_part(ID("summary") ".textContent", "100,000 samples");
	expect("document.querySelectorAll('*').length < 2000", "true");
	browser_screenshot(browser, "flamegraph-large");
	browser_press(browser, "/");
	browser_type(browser, "nee");
	expect(ID("matched") ".value", "25.0% matched");

	for (size_t i = 1; i + 2 < sizeof(deep); i += 2)
		memcpy(deep + i, "|r", 3);
	report->stack_count = 1;
	add_stack(&cycles, deep, 9);
	open_page();
	expect(PERCENT("r"), "90");
	cr_expect_eq(browser_errors(browser), 0);
}
