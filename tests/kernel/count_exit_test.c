// SPDX-License-Identifier: BSD-2-Clause
/* How a run ends: exit statuses, signals, refusals, and what it leaves behind. */
#include <bpf/bpf.h>
#include <linux/capability.h>

#include "harness.h"

SANDBOXED_SUITE(count_exit);

Test(count_exit, status_is_the_commands)
{
	json_object *report =
		run_finish(run_start("count -e " CALLS " -- actor calls 9 exit 7"), 7);

	expect_equal(printed_total(report, CALLS), 9);
	run_finish(run_start("count -- actor raise %d", SIGKILL), 128 + SIGKILL);
}

Test(count_exit, command_that_cannot_run_gives_126_or_127)
{
	sandbox_write("plain-file", "text\n");
	run_expect_refusal(127, "no-such-command", "ktally count -- no-such-command");
	run_expect_refusal(126, "plain-file", "ktally count -- ./plain-file");
}

Test(count_exit, sigint_and_sigterm_print_the_final_report)
{
	const int signals[] = {SIGINT, SIGTERM};

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct run *run =
			run_start("count --cgroup $CG/%s -e " CALLS, sandbox_cgroup("web"));

		child_output("actor join web calls 31");
		kill(run->child->pid, signals[i]);
		expect_calls(run_finish(run, 0), 31, "target=$CG/web");
	}
}

Test(count_exit, sigterm_ends_the_command_too)
{
	struct run *run = run_start("count -e " CALLS " -- actor calls 12 say 2 ready await");

	cr_assert_str_eq(child_line(run->child, &run->child->err), "ready");
	kill(run->child->pid, SIGTERM);
	expect_equal(printed_total(run_finish(run, 128 + SIGTERM), CALLS), 12);
}

Test(count_exit, duration_ends_the_run)
{
	int64_t before = clock_ns(CLOCK_REALTIME);
	json_object *report = run_report("count --cgroup $CG/%s -d 150ms", sandbox_cgroup("web"));

	cr_expect_geq(printed_duration_ns(report), 150 * MILLISECOND_NS);
	expect_between(printed_integer(report, "start_ns"), before, clock_ns(CLOCK_REALTIME));
	expect_between(printed_integer(report, "end_ns"), before, clock_ns(CLOCK_REALTIME));
}

Test(count_exit, slips_suggest_the_nearest_name)
{
	run_expect_refusal(2, "\"count\"", "ktally cuont -- actor exit 0");
	run_expect_refusal(2, "page-faults", "ktally count -e page-fualts -- actor say 1 ran");
	run_expect_refusal(2, "container", "ktally count --by contianer -- actor say 1 ran");
}

Test(count_exit, bad_usage_gives_one_message)
{
	run_expect_refusal(2, "--frobnicate", "ktally count --frobnicate -- actor say 1 ran");
	run_expect_refusal(2, "yaml", "ktally count --format yaml -- actor say 1 ran");
	run_expect_refusal(2, "soon", "ktally count -d soon -- actor say 1 ran");
	run_expect_refusal(2, "nonesuch", "ktally count --sort nonesuch -- actor say 1 ran");
	run_expect_refusal(2, "nonesuch", "ktally count --fallback nonesuch -- actor say 1 ran");
}

Test(count_exit, missing_target_gives_one_message)
{
	struct child *gone = child_start("actor exit 0");

	child_finish(gone, 0);
	run_expect_refusal(2, "nowhere", "ktally count -d 0.1 --cgroup $CG/nowhere");
	run_expect_refusal(2, sandbox_text("%d", gone->pid), "ktally count -d 0.1 -p %d",
			   gone->pid);
	run_expect_refusal(2, sandbox_text("%d", gone->pid), "ktally count -d 0.1 -t %d",
			   gone->pid);
	run_expect_refusal(2, "4000", "ktally count -C 4000 -- actor say 1 ran");
	run_expect_refusal(2, "4000", "ktally count --pin 4000 -- actor say 1 ran");
	run_expect_refusal(2, "nowhere/report",
			   "ktally count -o nowhere/report -- actor say 1 ran");
}

Test(count_exit, missing_privilege_is_named)
{
	run_expect_refusal(125, "CAP_BPF", "%s count -d 0.1 --cgroup $CG/%s", run_as_nobody(0),
			   sandbox_cgroup("web"));
}

Test(count_exit, cap_bpf_and_cap_perfmon_are_enough)
{
	struct child *actor = actor_start("join %s faults 1", sandbox_cgroup("web"));
	struct run *run =
		run_adopt(child_start("%s count --format json --cgroup $CG/web",
				      run_as_nobody(1ULL << CAP_BPF | 1ULL << CAP_PERFMON)));

	actor_do(actor, "faults 800");
	expect_between(printed_total(run_stop(run), "page-faults"), 800, 810);
}

static void await_release(const char *descriptors, const char *label, int (*open_by_id)(__u32))
{
	int seen = 0;

	for (const char *at = descriptors; (at = strstr(at, label)); at++, seen++) {
		__u32 id = (__u32)figures_after(at, label);

		for (int turns = 0, object; (object = open_by_id(id)) >= 0;) {
			close(object);
			sandbox_retry(&turns, sandbox_text("%s %u to go", label, id));
		}
	}
	cr_expect_gt(seen, 0, "ktally held no %s", label);
}

Test(count_exit, kill_leaves_no_program_or_map)
{
	struct run *run = run_start("count --cgroup $CG/%s --waits", sandbox_cgroup("web"));
	struct child *reader = child_start("sh -c 'cat /proc/%d/fdinfo/*'", run->child->pid);

	child_wait(reader);
	kill(run->child->pid, SIGKILL);
	child_finish(run->child, -SIGKILL);
	await_release(reader->out.text, "prog_id:", bpf_prog_get_fd_by_id);
	await_release(reader->out.text, "map_id:", bpf_map_get_fd_by_id);
}
