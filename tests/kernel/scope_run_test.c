// SPDX-License-Identifier: BSD-2-Clause
/* ktally scope without a terminal: its curves, its files and its refusals. */
#include <math.h>

#include "plotted.h"

/* As a metric they are not turned into a rate, so the points add up exactly. */
#define PLOT_CALLS "-e " CALLS " --metric made=" CALLS
#define TWO_CGROUPS "--cgroup $CG/one --cgroup $CG/two"

SANDBOXED_SUITE(scope_run);
SANDBOXED_SUITE(scope_files);

static struct child *start_scope(const char *arguments)
{
	return run_adopt(child_start("ktally scope %s", arguments))->child;
}

static const char *interrupt(struct child *scope)
{
	kill(scope->pid, SIGINT);
	child_finish(scope, 0);
	return scope->out.text;
}

static int count_lines(const char *path)
{
	int count = 0;

	for (const char *at = sandbox_read("%s", path); (at = strchr(at, '\n')); at++)
		count++;
	return count;
}

/* Returns a time of the plot with an idle interval on either side, read from the kept reports. */
static double end_phase(const char *path)
{
	int wanted = count_lines(path) + 3, turns = 0;

	while (count_lines(path) < wanted + 1)
		sandbox_retry(&turns, "idle intervals");

	const char *line = sandbox_read("%s", path);
	int64_t start_ns =
		printed_integer(printed_parse(strndupa(line, strcspn(line, "\n"))), "start_ns");

	for (int i = 1; i < wanted; i++)
		line = strchr(line, '\n') + 1;
	return (double)(printed_integer(printed_parse(strndupa(line, strcspn(line, "\n"))),
					"end_ns") -
			start_ns) /
	       1e9;
}

#define expect_sum(curve, from, to, calls)                                                         \
	expect_equal(llround(plotted_sum(curve, from, to)), calls)

Test(scope_run, phases_give_the_expected_curve_for_each_cgroup)
{
	struct child *one = actor_start("join %s", sandbox_cgroup("one"));
	struct child *two = actor_start("join %s", sandbox_cgroup("two"));
	struct child *scope = start_scope(
		TWO_CGROUPS " " PLOT_CALLS " -I 20ms --format json -o kept.json --save end.svg");
	double ends[3];

	actor_do(one, "repeat 10 { calls 1000 sleep 10 }");
	ends[0] = end_phase("kept.json");
	actor_do(two, "repeat 10 { calls 3000 sleep 10 }");
	ends[1] = end_phase("kept.json");
	actor_do(one, "calls 500");
	actor_do(two, "calls 700");
	ends[2] = end_phase("kept.json");
	cr_expect_str_empty(interrupt(scope));

	const char *script = child_output("ktally scope --replay kept.json --format gnuplot");
	const struct plotted *first = plotted_curve(script, "one"),
			     *second = plotted_curve(script, "two");

	expect_sum(first, 0, ends[0], 10000);
	expect_sum(second, 0, ends[0], 0);
	expect_sum(first, ends[0], ends[1], 0);
	expect_sum(second, ends[0], ends[1], 30000);
	expect_sum(first, ends[1], ends[2], 500);
	expect_sum(second, ends[1], ends[2], 700);

	child_output("ktally scope --replay kept.json --save again.svg");
	expect_contains(sandbox_read("end.svg"), "</svg>");
	cr_expect_str_eq(sandbox_read("again.svg"), sandbox_read("end.svg"), "the replay differs");
}

Test(scope_run, command_is_plotted_and_its_output_stays_out_of_the_script)
{
	struct child *scope =
		start_scope(PLOT_CALLS " -I 20 --format gnuplot -- actor say 1 hello repeat 5 { "
				       "calls 1000 sleep 20 } sleep 100 exit 7");

	child_finish(scope, 7);
	expect_sum(plotted_curve(scope->out.text, ""), 0, INFINITY, 5000);
	expect_contains(scope->err.text, "hello");
	cr_expect_null(strstr(scope->out.text, "hello"));
}

Test(scope_run, p99_of_a_system_call_per_cgroup)
{
	struct child *one = actor_start("join %s", sandbox_cgroup("one"));
	struct child *two = actor_start("join %s", sandbox_cgroup("two"));
	struct child *scope = start_scope(
		"syscalls " TWO_CGROUPS
		" --by cgroup --only getppid,clock_nanosleep --plot p99_ns -I 50 --format gnuplot");

	actor_do(one, "repeat 3 { sleep 60 }");
	actor_do(two, "calls 100000");

	const char *script = interrupt(scope);
	const struct plotted *slow = plotted_curve(script, "one"),
			     *quick = plotted_curve(script, "two");

	cr_assert(slow->count && quick->count);
	for (size_t i = 0; i < slow->count; i++)
		expect_between(llround(slow->values[i]), 58000000, 5000000000);
	expect_between(llround(quick->values[quick->count / 2]), 1, 20000000);
}

Test(scope_run, without_a_terminal_one_picture_follows_the_commands_output)
{
	const char *text =
		child_output("ktally scope -e task-clock -I 20 -- actor say 1 hello burn 60");

	cr_expect(!strncmp(text, "hello", strlen("hello")), "%s", text);
	expect_contains(text, "time [s]");
	cr_expect_null(strstr(strstr(text, "time [s]") + 1, "time [s]"));
	cr_expect_null(strchr(text, '\033'));
}

Test(scope_run, top_limits_the_curves_and_not_the_kept_rows)
{
	const char *script = child_output("ktally scope " PLOT_CALLS
					  " --by comm --top 1 -I 1h --format gnuplot -- actor fork "
					  "{ name light calls 10 } name heavy calls 900 reap");

	expect_sum(plotted_curve(script, ""), 0, INFINITY, 900);
	cr_expect_null(strstr(script, "light"));
	child_output("ktally scope " PLOT_CALLS
		     " --by comm --top 1 --format csv -o rows.csv -- actor fork { name light calls "
		     "10 } name heavy calls 900 reap");
	expect_contains(sandbox_read("rows.csv"), "light");
}

Test(scope_run, records_are_left_out_and_their_counts_plotted)
{
	const char *script = child_output("ktally scope trace -I 1h " CALLS
					  " --format gnuplot -- actor calls 300 sleep 50");

	const struct plotted *rate = plotted_curve(script, "");

	cr_assert_eq(rate->count, 1);
	expect_between(llround(rate->values[0] * rate->seconds[0]), 299, 301);
}

Test(scope_run, web_page_stays_up_after_the_command_until_an_interrupt)
{
	struct child *scope = start_scope("--web -e task-clock -- actor exit 3");
	const char *line;

	expect_contains(scope->err.text, "http://127.0.0.1:");
	while ((line = child_line(scope, &scope->err)) && !strstr(line, "stays up"))
		continue;
	cr_assert(line);
	kill(scope->pid, SIGINT);
	child_finish(scope, 3);
	child_output("ktally scope --web -e task-clock -d 30ms -- actor sleep 60000");
}

Test(scope_run, mistakes_are_refused_before_the_command_runs)
{
	static const char *const cases[][2] = {
		{"-I 9ms", "10ms"},
		{"--plot nonesuch", "nonesuch"},
		{"--range 0", "--range"},
		{"--web=70000", "65535"},
		{"--save plot.png", ".svg"},
		{"--save missing/plot.svg", "--save"},
		{"--format pprof -o out", "gnuplot"},
		{"--format gnuplot -o missing/out", "-o"},
		{"syscals", "\"syscalls\""},
		{"doctor", "a verb that measures"},
		{"syscalls --calls", "not plotted"},
		{"--only read", "unknown option"},
		{"--ssh ssh", "--host"},
		{"--replay run.json", "measures nothing"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		run_expect_refusal(2, cases[i][1], "ktally scope %s -- touch ran", cases[i][0]);
	run_expect_refusal(127, "not found", "ktally scope --save plot.svg -- nonesuch");
	cr_expect_str_empty(child_output("ls"));
}

Test(scope_run, help_has_the_options_of_the_verb)
{
	expect_contains(child_output("ktally scope --help"), "--waits");
	expect_contains(child_output("ktally help scope"), "--web[=PORT]");
	expect_contains(child_output("ktally scope syscalls --help"), "--only");
	expect_contains(child_output("ktally scope syscalls --help"), "--replay");
}

/* ---- Files ---- */

static const char *report(int from, int to, int faults, bool final)
{
	return sandbox_text(
		"{\"schema\": 1, \"kind\": \"count\", \"start_ns\": %d000000000, \"end_ns\": "
		"%d000000000, \"final\": %s, "
		"\"columns\": {\"page-faults\": {\"unit\": \"count\", \"adds\": true}}, "
		"\"rows\": [{\"key\": {\"target\": \"job\"}, \"values\": {\"page-faults\": %d}}], "
		"\"lost\": {}, \"unmeasured\": {}}\n",
		from, to, final ? "true" : "false", faults);
}

static void write_run(const char *path, int start, int first, int second)
{
	sandbox_write(path, "%s%s%s", report(start, start + 1, first, false),
		      report(start + 1, start + 2, second, false),
		      report(start, start + 2, first + second, true));
}

Test(scope_files, pipe_and_file_give_the_same_plot)
{
	write_run("run.json", 100, 10, 30);

	const char *script = child_output("ktally scope --replay run.json --format gnuplot");
	const struct plotted *curve = plotted_curve(script, "");

	cr_assert_eq(curve->count, 2);
	cr_expect(curve->seconds[1] == 2 && curve->values[0] == 10 && curve->values[1] == 30);
	cr_expect_str_eq(child_output("sh -c \"sed 's/\\$/\\r/' run.json | ktally scope --replay - "
				      "--format gnuplot\""),
			 script);
}

Test(scope_files, several_files_are_merged_by_their_times)
{
	write_run("late.json", 101, 10, 30);
	write_run("early.json", 100, 5, 7);

	const char *script = child_output(
		"ktally scope --replay late.json --replay early.json --format gnuplot");
	const struct plotted *late = plotted_curve(script, "late"),
			     *early = plotted_curve(script, "early");

	cr_assert(late->count >= 2 && early->count >= 2);
	cr_expect(early->seconds[0] == 1 && early->values[0] == 5);
	cr_expect(late->seconds[late->count - 1] == 3 && late->values[late->count - 1] == 30);
}

Test(scope_files, run_without_intervals_is_one_point)
{
	sandbox_write("total.json", "%s", report(100, 104, 40, true));

	struct child *scope = child_start("ktally scope --replay total.json --format gnuplot");

	child_finish(scope, 0);
	expect_contains(scope->err.text, "record with -I");
	cr_expect(plotted_peak(plotted_curve(scope->out.text, "")) == 10);
}

Test(scope_files, damage_is_told_and_the_rest_plotted)
{
	sandbox_write("cut.json", "%s%.60s", report(100, 101, 40, false),
		      report(101, 102, 1, false));

	struct child *scope = child_start("ktally scope --replay cut.json");

	child_finish(scope, 0);
	expect_contains(scope->out.text, "damaged");
	expect_contains(scope->out.text, "time [s]");
	child_finish(child_start("ktally scope --replay cut.json --strict"), 125);
}

Test(scope_files, interrupt_saves_what_a_silent_pipe_has_brought)
{
	struct child *scope = child_start("ktally scope --replay - --format json --save plot.html");

	for (int i = 0; i < 3; i++)
		dprintf(scope->input, "%s", report(100 + i, 101 + i, 40, false));
	cr_assert(child_line(scope, &scope->out));
	kill(scope->pid, SIGINT);
	while (child_line(scope, &scope->out))
		continue;
	child_finish(scope, 0);
	expect_contains(sandbox_read("plot.html"), "page-faults");
	cr_expect_str_eq(child_output("ls"), "plot.html\n");
}

Test(scope_files, save_holds_the_whole_run_and_the_rest_keeps_the_range)
{
	const char *ranged = "ktally scope --replay run.json --range 0.5 --format gnuplot";

	write_run("run.json", 100, 10, 30);
	child_output("ktally scope --replay run.json --save whole.svg");
	cr_expect_str_eq(child_output("%s --save ranged.svg", ranged), child_output("%s", ranged));
	cr_expect_str_eq(sandbox_read("ranged.svg"), sandbox_read("whole.svg"));
}

Test(scope_files, save_that_fails_leaves_the_older_file)
{
	write_run("run.json", 100, 10, 30);
	sandbox_write("plot.svg", "older");
	run_expect_refusal(
		125, "plot.svg",
		"sh -c 'ulimit -f 1; exec ktally scope --replay run.json --save plot.svg'");
	cr_expect_str_eq(sandbox_read("plot.svg"), "older");
	cr_expect_str_eq(child_output("ls"), "plot.svg\nrun.json\n");
}

Test(scope_files, bad_replays_are_refused)
{
	write_run("run.json", 100, 10, 30);
	sandbox_write("words.txt", "no report\n");
	run_expect_refusal(2, "No such file", "ktally scope --replay missing.json");
	run_expect_refusal(2, "words.txt", "ktally scope --replay words.txt");
	run_expect_refusal(2, "standard input", "ktally scope --replay - </dev/null");
	run_expect_refusal(2, "page-faults", "ktally scope --replay run.json --plot page-fault");
	run_expect_refusal(2, "--by", "ktally scope --replay run.json --by cpu");
	run_expect_refusal(2, "both", "ktally scope --replay run.json -o run.json");
}
