// SPDX-License-Identifier: BSD-2-Clause
/* The files that ktally profile writes, and ktally report on those of every verb. */
#include "profiled.h"

SANDBOXED_SUITE(profile_output);

Test(profile_output, perf_data_reads_the_same_in_perf_and_in_ktally)
{
	need_program("perf");
	child_output("ktally profile -F 1999 --format perf -o perf.data -- busy-pie split 400 "
		     "inline 100");

	json_object *report = run_once("ktally report --symbols elf --format json");
	const char *theirs = child_output(
		"perf report -i perf.data --stdio --no-children -g none -q -F sample,sym");

	expect_split(report, "main");
	for (size_t i = 0; i < 2; i++) {
		json_object *row = printed_row_at(report, i);
		char *rest;

		cr_expect_str_eq(printed_key(row, "function"), i ? "with_inlining" : "leaf");
		expect_equal(strtoll(theirs, &rest, 10), printed_value(row, "samples"));
		theirs = strchrnul(rest, '\n');
		expect_contains(sandbox_text("%.*s", (int)(theirs - rest), rest),
				printed_key(row, "function"));
	}
}

Test(profile_output, saved_json_of_every_verb_comes_back_the_same)
{
	static const char *const runs[] = {
		"count -I 10 --by cpu --top 1 -- busy-pie split 30",
		"syscalls --hist --stacks --off-cpu -- busy-pie calls 3 nap 1",
		"funcs busy-pie:calls busy-pie:ask_parent --tree --calls -- busy-pie calls 3",
		"trace sched:sched_process_exit kmem:kfree -- busy-pie calls 3",
		"profile --samples -I 20 -- busy-pie split 30 inline 20",
		"profile --wall --by thread -- busy-pie half 40",
		"list syscalls '*stat*'",
	};

	for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
		int verb = (int)strcspn(runs[i], " ");

		child_output("ktally %.*s --format json -o saved%s", verb, runs[i], runs[i] + verb);
		child_output("ktally report saved --format json -o again");
		child_output("cmp saved again");
		child_output("sh -c 'cat saved | ktally report - --format json | cmp saved -'");
	}
}

Test(profile_output, saved_profile_is_rendered_and_never_overwritten)
{
	child_output("ktally profile -e " CALLS " --format json -o saved -- busy-pie calls 42");

	const char *saved = sandbox_read("saved");
	struct child *hinted = child_start("ktally report saved -o profile.html");

	child_finish(hinted, 0);
	expect_contains(hinted->err.text, "--format flamegraph");
	expect_contains(sandbox_read("profile.html"), "ask_parent");
	expect_contains(child_output("ktally report saved --format folded"),
			";main;calls;ask_parent;syscall");
	child_output("ln saved link");
	run_expect_refusal(2, "both the input and the output", "ktally report saved -o link");
	run_expect_refusal(2, "both the input and the output", "ktally report - -o saved <saved");
	run_expect_refusal(2, "--by is for perf.data", "ktally report saved --by cpu");
	run_expect_refusal(2, "--format perf", "ktally report saved --format perf -o profile.html");
	run_expect_refusal(2, "no such column", "ktally report saved --sort nope -o profile.html");
	expect_contains(sandbox_read("profile.html"), "ask_parent");
	cr_expect_str_eq(sandbox_read("saved"), saved);
}

Test(profile_output, damage_fails_strict_and_reaches_stderr)
{
	child_output("ktally count -e task-clock -I 10 --format json -o saved -- busy-pie nap 50");
	child_output("truncate -s -20 saved");

	struct child *lenient = child_start("ktally report saved --format csv");

	child_finish(lenient, 0);
	expect_contains(lenient->out.text, "busy-pie");
	expect_contains(lenient->err.text, "is cut short");
	child_finish(child_start("ktally report saved --strict"), 125);
}

Test(profile_output, csv_finds_records_that_follow_an_interval)
{
	child_output("ktally trace " CALLS
		     " -I 10 --format json -o saved -- busy-pie nap 100 calls 2");
	expect_contains(child_output("ktally report saved --format csv"), "time_ns,pid,");
	expect_contains(child_output("sh -c 'cat saved | ktally report - --format csv --samples'"),
			"time_ns,pid,");
	child_output("ktally list topology --format json -o listing");
	child_output("ktally count -e task-clock --format json -o counts -- true");
	run_expect_refusal(2, "different columns",
			   "sh -c 'cat listing counts | ktally report - --format csv -o csv'");
}

Test(profile_output, bad_usage_names_the_fix)
{
	run_expect_refusal(2, "32K", "ktally profile --stack-size lots -- true");
	run_expect_refusal(2, "above 0", "ktally profile -F 0 -- true");
	run_expect_refusal(2, "add --stacks", "ktally syscalls --unwind fp -- true");
	run_expect_refusal(2, "perf.data", "ktally report");
	run_expect_refusal(2, "directory", "ktally report /run");
	run_expect_refusal(2, "--format json", "ktally report /dev/zero");
	run_expect_refusal(2, "-o profile.html",
			   "ktally profile --format flamegraph -- true >/dev/ptmx");
}
