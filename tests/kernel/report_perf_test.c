// SPDX-License-Identifier: BSD-2-Clause
/* ktally report on what perf has just recorded of tests/workloads/faulter.c. */
#include "harness.h"

#define RECORD "perf record -q -N --no-bpf-event -m 512 -c 1 "
#define FAULTS "-e page-faults:u "
/* The first use of its code, its variables and its stack may fault too. */
#define STRAY_FAULTS 4

SANDBOXED_SUITE(report_perf);

static int64_t samples_under(const char *folded, const char *family, const char *caller)
{
	const char *path = sandbox_text("main;%s_%s;%s_touch ", family, caller, family);
	int64_t sum = 0;

	for (const char *at = folded; (at = strstr(at, path)); at++)
		sum += strtoll(at + strlen(path), NULL, 10);
	return sum;
}

static void expect_split(const char *folded, const char *family)
{
	expect_between(samples_under(folded, family, "often"), 150, 150 + STRAY_FAULTS);
	expect_between(samples_under(folded, family, "seldom"), 50, 50 + STRAY_FAULTS);
}

static void record(const char *options, const char *family)
{
	need_program("perf");
	child_output(RECORD "-o perf.data %s faulter %s", options, family);
}

Test(report_perf, frame_pointers_and_processes)
{
	json_object *report;

	record(FAULTS "-g -k monotonic", "framed");
	expect_split(child_output("ktally report perf.data --format folded"), "framed");
	report = run_once("ktally report perf.data --by process");
	expect_no_loss(report);
	expect_equal(printed_count(report, "function=framed_touch comm=faulter"), 2);
	expect_between(clock_ns(CLOCK_REALTIME) - printed_integer(report, "start_ns"), 0,
		       600 * SECOND_NS);
}

Test(report_perf, compressed_stack_copies_are_unwound)
{
	record(FAULTS "-z --call-graph dwarf", "bare");
	expect_split(child_output("ktally report perf.data --format folded"), "bare");
	expect_no_loss(run_once("ktally report perf.data"));
	cr_expect(strstr(child_output("ktally report perf.data --by cpu"), "--sample-cpu"));
}

Test(report_perf, pipe_from_perf)
{
	need_program("perf");
	expect_split(child_output("sh -c '" RECORD FAULTS "--call-graph dwarf -o - faulter bare | "
				  "ktally report - --format folded'"),
		     "bare");
}

Test(report_perf, kernel_is_named_without_build_ids)
{
	need_program("perf");
	cr_expect(strstr(child_output("sh -c '" RECORD "-e sched:sched_switch -g -o - sleep 0.01 | "
				      "ktally report - --format folded'"),
			 "schedule_[k]"));
}

Test(report_perf, directory_is_read_as_its_refusal_advises)
{
	record(FAULTS "--threads -g", "framed");
	expect_split(
		child_output("sh -c 'perf inject -i perf.data | ktally report - --format folded'"),
		"framed");
}

Test(report_perf, group_that_its_leader_samples)
{
	const char *ours, *perfs;

	record("-e '{page-faults:u,minor-faults:u}:S' -d --weight --no-inherit", "bare");
	ours = child_output("sh -c 'ktally report perf.data --samples --format json | "
			    "grep record | grep -c event.:.*minor-faults'");
	perfs = child_output("sh -c 'perf script -i perf.data -F event | grep -c minor-faults'");
	cr_expect_str_eq(ours, perfs);
	cr_expect_geq(strtol(ours, NULL, 10), 150);
}

Test(report_perf, binary_of_another_build_is_not_used)
{
	need_program("perf");
	sandbox_mkdir("root/run");
	child_output("cp \"$(command -v faulter)\" app");
	child_output(RECORD FAULTS "-g -o perf.data ./app framed");
	child_output("mv app root/run/app");
	child_output("cp \"$(command -v plain)\" app");
	expect_equal(printed_count(run_once("ktally report perf.data"), "function=main"), 0);
	expect_split(child_output("ktally report perf.data --root root --format folded"), "framed");
}
