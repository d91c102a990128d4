// SPDX-License-Identifier: BSD-2-Clause
/*
 * Hardware counters, on the arm64 guest's emulated PMU. It has a cycle counter and six others, and
 * there every instruction takes one cycle.
 */
#include <sys/utsname.h>

#include "timed.h"

#define COUNTERS 6
#define MILLION INT64_C(1000000)
#define USER "instructions:u"

static void open_on_emulated_pmu(void)
{
	struct utsname system;

	sandbox_open();
	uname(&system);
	if (!sandbox.guest || strcmp(system.machine, "aarch64") != 0)
		cr_skip_test("needs the emulated PMU of an arm64 guest: make test-guests");
}

TestSuite(guest_pmu, .init = open_on_emulated_pmu, .fini = sandbox_close);

/* The figure is logged too, for docs/kernels.md. */
static void expect_within(double percent, json_object *row, const char *column, int64_t expected)
{
	int64_t value = printed_value(row, column);
	double off = 100 * (double)(value - expected) / (double)expected;

	cr_log_info("%s: %" PRId64 " of %" PRId64 " (%+.4f%%), coverage %.3f", column, value,
		    expected, off, printed_coverage(row, column));
	cr_expect(off >= -percent && off <= percent, "%s is %" PRId64 ", %+.4f%% off %" PRId64,
		  column, value, off, expected);
}

/* Events that count user instructions, named PREFIX0, PREFIX1 and so on. */
static const char *copies(const char *prefix, int count, const char *modifiers)
{
	const char *list = "";

	for (int i = 0; i < count; i++)
		list = sandbox_text("%s%sarmv8_pmuv3/inst_retired,name=%s%d/u%s", list,
				    i ? "," : "", prefix, i, modifiers);
	return list;
}

static json_object *total_of(json_object *report)
{
	return printed_member(report, "total");
}

/* Loops in the cgroups "long" and "short" take turns on the CPU with one that is no target. */
static json_object *count_rivals(const char *events, int64_t unit)
{
	struct child *actors[] = {actor_start("join %s", sandbox_cgroup("long")),
				  actor_start("join %s", sandbox_cgroup("short")),
				  actor_start("join %s", sandbox_cgroup("stranger"))};
	const int units[] = {3, 2, 2};
	struct run *run =
		run_start("count --cgroup $CG/long --cgroup $CG/short -e 'cs,%s'", events);
	json_object *report;

	for (size_t i = 0; i < ARRAY_SIZE(actors); i++)
		actor_send(actors[i], "loop %" PRId64, units[i] * unit);
	for (size_t i = 0; i < ARRAY_SIZE(actors); i++)
		actor_await(actors[i]);
	report = run_stop(run);
	cr_expect_geq(printed_sum(report, "cs", "target=$CG/short"), 5, "they took no turns");
	expect_equal(json_object_object_length(printed_member(report, "lost")), 0);
	return report;
}

static void expect_each_its_own_loop(void)
{
	json_object *report = count_rivals(USER ",cycles:u", 20 * MILLION);
	const char *const columns[] = {USER, "cycles:u"};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		expect_within(0.1, printed_row(report, "target=$CG/long"), columns[i],
			      60 * MILLION);
		expect_within(0.1, printed_row(report, "target=$CG/short"), columns[i],
			      40 * MILLION);
		expect_equal(printed_total(report, columns[i]),
			     printed_sum(report, columns[i], "*"));
		cr_expect_eq(printed_coverage(total_of(report), columns[i]), 1);
	}
	cr_expect_float_eq(json_object_get_double(printed_member(
				   printed_member(total_of(report), "values"), "IPC")),
			   1, 0.001);
}

Test(guest_pmu, cgroups_that_share_the_cpu_each_get_their_own_instructions)
{
	expect_each_its_own_loop();
}

Test(guest_pmu, counter_read_gives_each_cgroup_its_own_instructions)
{
	setenv("KTALLY_FALLBACK", "counter-read", 1);
	expect_each_its_own_loop();
}

static void expect_ten_scaled(json_object *row, int64_t expected)
{
	for (int i = 0; i < 10; i++) {
		const char *column = sandbox_text("e%d", i);

		expect_within(5, row, column, expected);
		cr_expect_float_eq(printed_coverage(row, column), COUNTERS / 10.0, 0.3, "%s",
				   column);
	}
}

Test(guest_pmu, ten_multiplexed_events_scale_in_cgroups_that_share_the_cpu)
{
	json_object *report = count_rivals(copies("e", 10, ""), 200 * MILLION);

	expect_ten_scaled(printed_row(report, "target=$CG/long"), 600 * MILLION);
	expect_ten_scaled(printed_row(report, "target=$CG/short"), 400 * MILLION);
}

static void expect_command_scaled(const char *fallback)
{
	json_object *report = run_report("count --fallback %s -e %s -- actor loop 400000000",
					 fallback, copies("e", 10, ""));

	expect_ten_scaled(total_of(report), 400 * MILLION);
}

Test(guest_pmu, counter_read_scales_ten_multiplexed_events)
{
	expect_command_scaled("counter-read");
}

Test(guest_pmu, no_bpf_scales_ten_multiplexed_events)
{
	expect_command_scaled("no-bpf");
}

static void expect_starved_event_to_be_null(void)
{
	json_object *report = run_report("count -e %s," USER " -- actor loop 20000000",
					 copies("pinned", COUNTERS, "D"));
	json_object *rows[] = {printed_row(report, "*"), total_of(report)};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		cr_expect(printed_is_null(rows[i], USER), "%s",
			  json_object_to_json_string(rows[i]));
		cr_expect_eq(printed_coverage(rows[i], USER), 0);
	}
	expect_within(0.5, total_of(report), "pinned5", 20 * MILLION);
}

Test(guest_pmu, event_that_never_ran_is_null_with_no_coverage)
{
	expect_starved_event_to_be_null();
}

Test(guest_pmu, no_bpf_shows_an_event_that_never_ran_as_null)
{
	setenv("KTALLY_FALLBACK", "no-bpf", 1);
	expect_starved_event_to_be_null();
}

Test(guest_pmu, pinned_event_without_a_counter_is_refused)
{
	run_expect_refusal(2, "pinned6", "ktally count -e %s -- actor say 1 ran",
			   copies("pinned", COUNTERS + 1, "D"));
}

Test(guest_pmu, no_bpf_shows_a_pinned_event_without_a_counter_as_null)
{
	struct child *actor = actor_start("name looper");
	struct run *run = run_start("count --fallback no-bpf -p %d -e %s", actor->pid,
				    copies("pinned", COUNTERS + 1, "D"));
	json_object *total;

	actor_do(actor, "loop 20000000");
	total = total_of(run_stop(run));
	expect_within(0.1, total, "pinned5", 20 * MILLION);
	cr_expect(printed_is_null(total, "pinned6"), "%s", json_object_to_json_string(total));
}

Test(guest_pmu, groups_take_turns_as_a_whole)
{
	const char *const groups[] = {"a", "b"};
	json_object *total = total_of(run_report("count -e '{%s},{%s}' -- actor loop 200000000",
						 copies("a", 4, ""), copies("b", 4, "")));

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		const char *leader = sandbox_text("%s0", groups[i]);
		const char *last = sandbox_text("%s3", groups[i]);

		/* Singly, the eight would run for three quarters of the time. */
		cr_expect_float_eq(printed_coverage(total, leader), 0.5, 0.1);
		cr_expect_float_eq(printed_coverage(total, last), printed_coverage(total, leader),
				   0.001);
		expect_within(5, total, leader, 200 * MILLION);
		expect_within(0.1, total, last, printed_value(total, leader));
	}
}

Test(guest_pmu, group_that_cannot_fit_is_refused)
{
	run_expect_refusal(2, "does not fit", "ktally count -e '{%s}' -- actor say 1 ran",
			   copies("e", COUNTERS + 1, ""));
}

Test(guest_pmu, no_bpf_refuses_a_group_that_cannot_fit)
{
	const char *group = copies("e", COUNTERS + 1, "");

	setenv("KTALLY_FALLBACK", "no-bpf", 1);
	run_expect_refusal(2, "does not fit", "ktally count -e '{%s}' -- actor say 1 ran", group);
	run_expect_refusal(2, "does not fit", "ktally count -e '{%s}' -d 0.1 -p %d", group,
			   actor_start("name idler")->pid);
}

Test(guest_pmu, user_and_kernel_add_up_to_all)
{
	json_object *total = total_of(run_report("count -e instructions," USER ",instructions:k"
						 " -- actor loop 30000000 faults 5000"));
	int64_t kernel = printed_value(total, "instructions:k");

	expect_within(0.5, total, USER, 30 * MILLION);
	cr_expect_gt(kernel, 5 * MILLION);
	expect_within(0.1, total, "instructions", printed_value(total, USER) + kernel);
}

Test(guest_pmu, whole_machine_total_is_the_sum_of_its_rows_without_idle)
{
	json_object *report = run_report("count -a --by comm -e instructions," USER
					 " -- actor name looper loop 20000000 sleep 50");

	expect_within(0.1, printed_row(report, "comm=looper"), USER, 20 * MILLION);
	expect_equal(printed_sum(report, USER, "special=idle"), 0);
	cr_expect_gt(printed_sum(report, "instructions", "special=idle"), 0);
	expect_equal(printed_total(report, "instructions"),
		     printed_sum(report, "instructions", "special=null"));
}

Test(guest_pmu, count_passes_32_bits)
{
	json_object *report = run_report("count -e " USER " -- actor loop 4400000000");

	expect_within(0.001, total_of(report), USER, 4400 * MILLION);
}

Test(guest_pmu, doctor_finds_the_counters)
{
	cr_expect_str_eq(run_diagnosis(run_once("ktally doctor"), "hardware counters", "status"),
			 "ok");
}

/* Here an instruction takes a nanosecond, so a call's running time says how many it had. */
Test(guest_pmu, system_call_gets_its_own_instructions_and_not_a_rivals)
{
	struct child *actor = actor_start("name reader");
	struct child *rival = actor_start("name rival");
	struct run *run =
		run_start("syscalls --off-cpu -e instructions," USER " -p %d", actor->pid);
	json_object *report, *reads;

	actor_send(rival, "loop %" PRId64, 150 * MILLION);
	actor_do(actor, "sleep 20 zeros 8000 loop %" PRId64, MILLION);
	actor_await(rival);
	report = run_stop(run);
	reads = printed_row(report, "syscall=pread64");
	cr_expect_gt(printed_value(reads, "cpu_wait_ns"), MILLION, "they took no turns");
	expect_within(1, reads, "instructions", printed_value(reads, "running_ns"));
	expect_between(printed_sum(report, "instructions", "syscall=clock_nanosleep"), 100,
		       MILLION / 10);
	expect_equal(printed_total(report, USER), 0);
}

Test(guest_pmu, function_gets_the_instructions_of_its_loop)
{
	struct child *rival = actor_start("name rival");
	struct child *program = timed_start("subject-pie serve 0");
	struct run *run = run_start("funcs -e " USER " fn_instructions -p %d", program->pid);

	actor_send(rival, "loop %" PRId64, 40 * MILLION);
	actor_do(program, "instructions 100000 burn 2 instructions %" PRId64, 20 * MILLION);
	actor_await(rival);
	expect_within(1, timed_row(run_stop(run), "fn_instructions"), USER, 20 * MILLION + 100000);
}

Test(guest_pmu, metric_group_ipc_is_one)
{
	json_object *total = total_of(run_report("count -g IPC -- actor loop 50000000"));

	cr_expect_float_eq(printed_real(total, "IPC"), 1, 0.001);
	cr_expect_eq(printed_coverage(total, "IPC"), 1);
}

/* A file of that many counters of user instructions, and the ratio of the first to the last. */
static void write_group(const char *name, int count)
{
	const char *events = "";

	for (int i = 0; i < count; i++)
		events = sandbox_text("%sC%d " USER "\n", events, i);
	sandbox_write(name, "EVENTSET\n%s\nMETRICS\nFirst C0\nRatio C0/C%d\n", events, count - 1);
}

Test(guest_pmu, metric_groups_take_turns_and_one_too_big_is_split)
{
	json_object *total;

	write_group("A.txt", COUNTERS - 2);
	write_group("B.txt", COUNTERS - 2);
	write_group("BIG.txt", COUNTERS + 2);
	total = total_of(run_report("count -g A.txt -g B.txt -- actor loop 200000000"));
	for (const char *group = "AB"; *group; group++) {
		const char *ratio = sandbox_text("%c.Ratio", *group);

		/* Each counter is read, and so scaled, at an instant of its own. */
		cr_expect_float_eq(printed_real(total, ratio), 1, 1e-3);
		cr_expect_float_eq(printed_coverage(total, ratio), 0.5, 0.1);
		cr_expect_float_eq(printed_real(total, sandbox_text("%c.First", *group)), 2e8, 1e7);
	}
	total = total_of(run_report("count -g BIG.txt -- actor loop 200000000"));
	cr_expect_float_eq(printed_real(total, "Ratio"), 1, 0.05);
	cr_expect_float_eq(printed_coverage(total, "Ratio"), 0.75, 0.15);
}
