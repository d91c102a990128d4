// SPDX-License-Identifier: BSD-2-Clause
/* Finding functions: in libraries, by their other names, in debug files and in deleted files. */
#include "timed.h"

/* Where a debugger would look for the build id that subject-static is linked with. */
#define BUILD_ID_DIRECTORY "/run/jail/usr/lib/debug/.build-id/5a"
#define BUILD_ID_FILE BUILD_ID_DIRECTORY "/b1ec705ab1ec705ab1ec705ab1ec705ab1ec70.debug"

SANDBOXED_SUITE(funcs_symbols);

Test(funcs_symbols, linked_library_is_found_by_its_short_name)
{
	json_object *report = timed_report("borrower work 300", "libtoy:toy_work");

	expect_timed(report, "toy_work", 300, 0);
	expect_equal(printed_count(report, "binary=%s", timed_path("libtoy.so.1")), 1);
	expect_no_loss(report);
}

Test(funcs_symbols, library_beside_the_program_is_exact_from_its_dlopen)
{
	json_object *report = timed_report("borrower work 1 plugin 300", "libplugin:plugin_work");

	expect_timed(report, "plugin_work", 300, 0);
	expect_no_loss(report);
}

Test(funcs_symbols, library_from_elsewhere_is_probed_after_its_dlopen)
{
	struct child *program;
	json_object *report;

	sandbox_mkdir("/run/plugins");
	child_output("cp %s %s .", timed_path("borrower"), timed_path("libtoy.so.1"));
	child_output("cp %s plugins", timed_path("libplugin.so"));
	program = timed_start("env LD_LIBRARY_PATH=/run/plugins ./borrower serve 0");
	report = timed_expect_once_probed(
		run_start("funcs libplugin:plugin_work -I 20 -p %d", program->pid), program,
		"plugin");
	expect_equal(printed_count(report, "function=plugin_work binary=/run/plugins/libplugin.so"),
		     1);
}

Test(funcs_symbols, without_a_binary_the_commands_libraries_are_searched)
{
	json_object *report = timed_report("borrower work 40", "toy_work step_work");

	expect_timed(report, "toy_work", 40, 0);
	expect_timed(report, "step_work", 1, 0);
}

Test(funcs_symbols, without_a_binary_the_mappings_of_a_process_are_searched)
{
	struct child *program = timed_start("borrower plugin 1 serve 0");
	struct run *run = run_start("funcs toy_work plugin_work -p %d", program->pid);

	actor_do(program, "work 40 plugin 50");
	expect_timed(run_stop(run), "toy_work", 40, 0);
	expect_timed(run->final, "plugin_work", 50, 0);
	expect_no_loss(run->final);
}

Test(funcs_symbols, libc_malloc_and_indirect_strlen_are_counted_in_the_target_alone)
{
	struct child *program = timed_start("borrower malloc 1 serve 0");
	struct child *stranger = timed_start("borrower serve 0");
	struct run *run = run_start("funcs libc:malloc libc:strlen -p %d", program->pid);

	actor_do(stranger, "malloc 77 strlen 77");
	actor_do(program, "malloc 300 strlen 200");
	expect_timed(run_stop(run), "malloc", 300, 0);
	expect_equal(printed_sum(run->final, "calls", "function=strlen"), 200);
	expect_equal(printed_total(run->final, "calls"), 500);
	expect_no_loss(run->final);
	timed_finish(program, "borrower strlen 200");
}

Test(funcs_symbols, libc_is_probed_from_the_start_of_a_command)
{
	json_object *report = timed_report("borrower malloc 300", "libc:malloc");

	/* The loader and stdio may allocate too. */
	expect_between(printed_value(timed_row(report, "malloc"), "calls"), 300, 305);
	expect_no_loss(report);
}

Test(funcs_symbols, indirect_function_is_timed_and_not_its_resolver)
{
	json_object *report = timed_report("borrower indirect 300", "libtoy:toy_indirect");

	expect_timed(report, "toy_indirect", 300, 0);
}

Test(funcs_symbols, alias_is_the_same_function_and_counted_once)
{
	const char *const command = "borrower work 30 alias 40";

	expect_timed(timed_report(command, "libtoy:toy_alias"), "toy_alias", 70, 0);
	expect_equal(
		printed_total(timed_report(command, "libtoy:toy_alias libtoy:toy_work"), "calls"),
		70);
}

static int64_t versioned_calls(const char *version)
{
	return printed_total(
		timed_report("borrower old 30 new 400", "libtoy:toy_versioned%s", version),
		"calls");
}

Test(funcs_symbols, version_picks_one_function_and_a_bare_name_all)
{
	expect_equal(versioned_calls("@TOY_1"), 30);
	expect_equal(versioned_calls("@TOY_2"), 400);
	expect_equal(versioned_calls(""), 430);
}

Test(funcs_symbols, debuglink_names_static_functions)
{
	child_output("cp %s %s .", timed_path("subject-stripped"),
		     timed_path("subject-static.debug"));
	expect_timed(timed_report("./subject-stripped leaf 300", "fn_leaf"), "fn_leaf", 300, 0);
}

Test(funcs_symbols, debuglink_to_another_build_is_rejected)
{
	child_output("cp %s .", timed_path("subject-stripped"));
	child_output("cp %s subject-static.debug", timed_path("subject-other.debug"));
	run_expect_refusal(2, "stripped", "ktally funcs fn_framed -- ./subject-stripped framed 1");
}

/* In a root of its own, so that the machine's debug directory stays as it is. */
static struct child *start_with_build_id_file(const char *debug_file)
{
	sandbox_mkdir(BUILD_ID_DIRECTORY);
	child_output("cp %s /run/jail/program", timed_path("subject-stripped"));
	child_output("cp %s " BUILD_ID_FILE, timed_path(debug_file));
	return timed_start("chroot /run/jail /program serve 0");
}

Test(funcs_symbols, build_id_names_static_functions)
{
	struct child *program = start_with_build_id_file("subject-static.debug");
	struct run *run = run_start("funcs fn_leaf -p %d", program->pid);

	actor_do(program, "leaf 300");
	expect_timed(run_stop(run), "fn_leaf", 300, 0);
}

Test(funcs_symbols, build_id_file_of_another_build_is_rejected)
{
	struct child *program = start_with_build_id_file("subject-other.debug");

	run_expect_refusal(2, "stripped", "ktally funcs fn_framed -d 1 -p %d", program->pid);
}

Test(funcs_symbols, deleted_and_replaced_binary_is_read_from_the_process)
{
	const char *const specs[] = {"fn_leaf", "program:fn_leaf", "/run/program:fn_leaf"};
	struct child *program;

	child_output("cp %s program", timed_path("subject-static"));
	program = timed_start("./program serve 0");
	cr_assert(unlink("program") == 0);
	child_output("cp %s program", timed_path("subject-other"));
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		struct run *run = run_start("funcs %s -p %d", specs[i], program->pid);

		actor_do(program, "leaf 300");
		expect_timed(run_stop(run), "fn_leaf", 300, 0);
	}
}

Test(funcs_symbols, later_program_of_a_cgroup_is_found_without_a_binary)
{
	struct run *run = run_start("funcs fn_leaf -I 20 --cgroup $CG/%s", sandbox_cgroup("jobs"));
	struct child *program = timed_start("actor join jobs exec subject-pie serve 0");

	timed_row(timed_expect_once_probed(run, program, "leaf"), "fn_leaf");
}
