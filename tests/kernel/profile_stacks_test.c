// SPDX-License-Identifier: BSD-2-Clause
/* Whole, named stacks from programs of every build, wherever they run and however they end. */
#include "profiled.h"

#define OFTEN "profile -F 1999"
#define must(call) cr_assert((call) >= 0, #call ": %s", error.message)

SANDBOXED_SUITE(profile_stacks);

static int64_t permille(json_object *report, const char *function, const char *column)
{
	json_object *values = printed_member(timed_row(report, function), "values");

	return (int64_t)(1000 * json_object_get_double(printed_member(values, column)));
}

Test(profile_stacks, split_without_frame_pointers_by_default)
{
	json_object *report = run_report("profile -- busy-static split 800");

	expect_split(report, "main");
	expect_between(permille(report, "heavy", "total_share"), 720, 780);
	expect_between(permille(report, "light", "total_share"), 220, 280);
	expect_between(permille(report, "leaf", "self_share"), 850, 1000);
	expect_between(permille(report, "main", "total_share"), 970, 1000);
	expect_equal(printed_sum(report, "samples", "*"), printed_total(report, "samples"));
	expect_no_loss(report);
}

Test(profile_stacks, split_in_a_dynamic_pie)
{
	expect_split(run_report(OFTEN " -- busy-pie split 400"), "__libc_start_main*;main");
}

Test(profile_stacks, split_in_a_thread_has_its_keys)
{
	json_object *report = run_report(OFTEN " --by thread,cpu --pin %d -- busy-pie thread 400",
					 sandbox.last_cpu);
	json_object *row = timed_row(report, "leaf");

	expect_split(report, "worker");
	cr_expect_str_eq(printed_key(row, "comm"), "worker");
	cr_expect_str_eq(printed_key(row, "cpu"), sandbox_text("%d", sandbox.last_cpu));
	cr_expect_str_neq(printed_key(row, "tid"), printed_key(row, "pid"));
}

Test(profile_stacks, split_in_a_container_that_has_exited)
{
	struct run *run;

	sandbox_mkdir("/run/app");
	sandbox_mkdir("/run/root/run/app");
	child_output("cp %s /run/app/program", timed_path("busy-other"));
	child_output("cp %s /run/root/run/app/program", timed_path("busy-static"));
	run = run_start(OFTEN " --cgroup $CG/%s --by container", sandbox_cgroup("pods"));
	child_finish(child_start_container("ktally-web", "pods/web", "/run/app/program split 400"),
		     0);
	child_output("rm -r /run/root");
	expect_split(run_stop(run), "main");
	expect_equal(printed_count(run->final,
				   "function=leaf container=ktally-web binary=/run/app/program"),
		     1);
	expect_equal(profiled_samples(run->final, "*wrong*"), 0);
}

Test(profile_stacks, split_with_frame_pointers_and_a_frameless_leaf)
{
	expect_split(run_report(OFTEN " -- bare"), "main");
}

Test(profile_stacks, split_with_frame_pointers_forced)
{
	expect_split(run_report(OFTEN " --unwind fp -- busy-fp split 400"), "main");
}

Test(profile_stacks, split_in_a_deleted_program)
{
	struct child *program;
	struct run *run;

	child_output("cp %s /run/program", timed_path("busy-pie"));
	program = timed_start("/run/program await 0 split 400");
	cr_assert(unlink("/run/program") == 0);
	run = run_start(OFTEN " -p %d", program->pid);
	child_finish(program, 0);
	expect_split(run_finish(run, 0), "main");
}

Test(profile_stacks, split_in_a_short_program_that_starts_later)
{
	struct run *run = run_start(OFTEN " --cgroup $CG/%s", sandbox_cgroup("jobs"));

	child_output("sh -c 'echo $$ >$CG_DIR/jobs/cgroup.procs; exec busy-pie split 300'");
	expect_split(run_stop(run), "main");
}

Test(profile_stacks, inlined_frames_and_lines)
{
	struct run *run = run_start("profile --by line -- busy-pie inline 150");
	json_object *report = run_finish(run, 0);
	int line = (int)profiled_said(run->child->err.text, "line");
	json_object *row = printed_row(report, "function=innermost line=%d", line);

	expect_contains(printed_key(row, "file"), "profiled/busy.c");
	expect_between(printed_value(row, "samples"), printed_total(report, "samples") * 3 / 4,
		       INT64_MAX);
	expect_equal(profiled_samples(report, "*;main;with_inlining;middle;innermost;*"),
		     printed_value(row, "total_samples"));
}

Test(profile_stacks, elf_symbols_know_no_inlining)
{
	json_object *report = run_report("profile --symbols elf -- busy-pie inline 100");

	expect_between(profiled_samples(report, "*;main;with_inlining;"), 50, INT64_MAX);
	expect_equal(profiled_samples(report, "*innermost*"), 0);
}

Test(profile_stacks, jit_is_named_by_its_map)
{
	struct child *program = timed_start("busy-fp await 0 jit 150");
	struct run *run = run_start("profile -p %d", program->pid);

	child_finish(program, 0);
	run_finish(run, 0);
	unlink(sandbox_text("/tmp/perf-%d.map", program->pid));
	expect_between(profiled_samples(run->final, "*;Script.count down;*"),
		       printed_total(run->final, "samples") * 3 / 4 + 1, INT64_MAX);
}

static void expect_records(const char *verb, const char *pattern)
{
	struct run *run = run_start("%s --stacks -- busy-pie calls 20", verb);

	expect_no_loss(run_finish(run, 0));
	expect_equal((int64_t)run->record_count, 20);
	expect_equal(profiled_records(run, pattern), 20);
}

Test(profile_stacks, syscalls_have_stacks_without_frame_pointers)
{
	expect_records("syscalls --only getppid", "*;main;calls;ask_parent;syscall;*");
}

Test(profile_stacks, records_say_which_binary_has_no_names)
{
	child_output("strip -o /run/bare %s", timed_path("busy-pie"));
	expect_contains(
		printed_notes(run_report("syscalls --only getppid --stacks -- /run/bare calls 2")),
		"no function names for /run/bare");
}

Test(profile_stacks, funcs_have_stacks_without_frame_pointers)
{
	expect_records("funcs busy-pie:ask_parent", "*;main;calls;*");
}

Test(profile_stacks, tracepoints_have_stacks_without_frame_pointers)
{
	expect_records("trace " CALLS, "*;main;calls;ask_parent;syscall;*");
}

Test(profile_stacks, library_names_frames_after_the_exit)
{
	struct child *program = timed_start("busy-pie await 0 inline 100");
	const struct ktally_selector selector = {.kind = KTALLY_SELECT_PROCESS, .id = program->pid};
	const struct ktally_options options = {sizeof(options), &selector, 1, .symbols = "none",
					       .fallbacks = sandbox_fallbacks(NULL)};
	const struct ktally_profile_options profile = {.size = sizeof(profile)};
	const struct ktally_stack *stack, *heaviest = NULL;
	const struct ktally_frame *const *frames;
	struct ktally_report *report;
	struct ktally_meter *meter;
	struct ktally_error error;
	size_t count;

	must(ktally_profile_open(&options, &profile, &meter, &error));
	must(ktally_enable(meter, &error));
	actor_send(program, "go");
	while (!ktally_target_ended(meter))
		must(ktally_collect(meter, 20 * MILLISECOND_NS, &error));
	child_finish(program, 0);
	must(ktally_read(meter, KTALLY_TOTAL, &report, &error));
	for (size_t i = 0; (stack = ktally_report_stack(report, i)); i++)
		heaviest = !heaviest || stack->samples > heaviest->samples ? stack : heaviest;
	cr_assert(heaviest && heaviest->depth >= 2);
	cr_expect_null(heaviest->frames[0]->function);
	must(ktally_resolve(meter, heaviest->frames[0], "dwarf", &frames, &count, &error));
	cr_assert_eq(count, 3);
	cr_expect_str_eq(frames[0]->function, "innermost");
	cr_expect_str_eq(frames[2]->function, "with_inlining");
	expect_equal(frames[0]->line, profiled_said(program->out.text, "line"));
	must(ktally_resolve(meter, heaviest->frames[1], "elf", &frames, &count, &error));
	cr_expect_str_eq(frames[0]->function, "main");
	ktally_report_free(report);
	ktally_close(meter);
}
