// SPDX-License-Identifier: BSD-2-Clause
/* A meter's life cycle, through the public header. */
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "harness.h"

#define must(call) cr_assert((call) >= 0, #call ": %s", error.message)

static struct ktally_error error;

SANDBOXED_SUITE(count_library);

static int try_open(struct ktally_selector selector, const char *events,
		    struct ktally_meter **meter)
{
	struct ktally_options options = {
		.size = sizeof(options),
		.selectors = &selector,
		.selector_count = 1,
		.fallbacks = sandbox_fallbacks(NULL),
	};
	struct ktally_count_options count = {.size = sizeof(count), .events = events};

	return ktally_count_open(&options, &count, meter, &error);
}

static struct ktally_meter *open_on(enum ktally_selector_kind kind, int id)
{
	struct ktally_meter *meter = NULL;

	must(try_open((struct ktally_selector){.kind = kind, .id = id}, CALLS, &meter));
	return meter;
}

static void make_calls(int count)
{
	while (count-- > 0)
		syscall(SYS_getppid);
}

static int64_t calls_in(struct ktally_meter *meter, enum ktally_span span)
{
	struct ktally_report *report = NULL;
	struct ktally_value value;

	must(ktally_read(meter, span, &report, &error));
	value = ktally_report_total(report)->values[0];
	ktally_report_free(report);
	cr_assert_eq(value.type, KTALLY_INTEGER);
	return value.integer;
}

Test(count_library, opens_disabled_and_enable_resumes)
{
	struct ktally_meter *meter = open_on(KTALLY_SELECT_THREAD, 0);

	make_calls(5000);
	expect_equal(calls_in(meter, KTALLY_TOTAL), 0);
	must(ktally_enable(meter, &error));
	make_calls(1);
	must(ktally_enable(meter, &error));
	make_calls(20);
	must(ktally_disable(meter, &error));
	make_calls(5000);
	must(ktally_disable(meter, &error));
	expect_equal(calls_in(meter, KTALLY_TOTAL), 21);
	must(ktally_enable(meter, &error));
	make_calls(300);
	expect_equal(calls_in(meter, KTALLY_TOTAL), 321);
	ktally_close(meter);
}

Test(count_library, time_stands_still_while_disabled)
{
	struct child *actor = actor_start("name spinner");
	struct ktally_selector selector = {.kind = KTALLY_SELECT_PROCESS, .id = actor->pid};
	struct ktally_meter *meter = NULL;
	struct ktally_report *report = NULL;
	int64_t enabled = 0;

	must(try_open(selector, "task-clock", &meter));
	actor_spin(actor);
	for (int turn = 0; turn < 2; turn++) {
		must(ktally_collect(meter, 100 * MILLISECOND_NS, &error));
		enabled -= clock_ns(CLOCK_MONOTONIC);
		must(ktally_enable(meter, &error));
		must(ktally_collect(meter, 40 * MILLISECOND_NS, &error));
		must(ktally_disable(meter, &error));
		enabled += clock_ns(CLOCK_MONOTONIC);
	}
	must(ktally_read(meter, KTALLY_TOTAL, &report, &error));
	expect_between(ktally_report_total(report)->values[0].integer, 1, enabled);
	ktally_report_free(report);
	ktally_close(meter);
}

Test(count_library, reset_forgets_and_goes_on_counting)
{
	struct ktally_meter *meter = open_on(KTALLY_SELECT_THREAD, 0);

	must(ktally_enable(meter, &error));
	make_calls(5000);
	expect_equal(calls_in(meter, KTALLY_TOTAL), 5000);
	make_calls(5000);
	must(ktally_reset(meter, &error));
	make_calls(12);
	expect_equal(calls_in(meter, KTALLY_TOTAL), 12);
	expect_equal(calls_in(meter, KTALLY_INTERVAL), 12);
	ktally_close(meter);
}

Test(count_library, reading_the_total_does_not_disturb_intervals)
{
	struct ktally_meter *meter = open_on(KTALLY_SELECT_THREAD, 0);

	must(ktally_enable(meter, &error));
	make_calls(1);
	expect_equal(calls_in(meter, KTALLY_INTERVAL), 1);
	make_calls(20);
	expect_equal(calls_in(meter, KTALLY_TOTAL), 21);
	make_calls(300);
	expect_equal(calls_in(meter, KTALLY_INTERVAL), 320);
	expect_equal(calls_in(meter, KTALLY_INTERVAL), 0);
	expect_equal(calls_in(meter, KTALLY_TOTAL), 321);
	ktally_close(meter);
}

static void *make_300_calls(void *unused)
{
	make_calls(300);
	return unused;
}

Test(count_library, two_meters_share_nothing)
{
	struct ktally_meter *thread = open_on(KTALLY_SELECT_THREAD, 0);
	struct ktally_meter *process = open_on(KTALLY_SELECT_PROCESS, 0);
	pthread_t other;

	must(ktally_enable(thread, &error));
	make_calls(1);
	must(ktally_enable(process, &error));
	make_calls(20);
	cr_assert(pthread_create(&other, NULL, make_300_calls, NULL) == 0);
	pthread_join(other, NULL);
	expect_equal(calls_in(thread, KTALLY_TOTAL), 21);
	ktally_close(thread);
	make_calls(4000);
	expect_equal(calls_in(process, KTALLY_TOTAL), 4320);
	ktally_close(process);
}

Test(count_library, report_outlives_its_meter)
{
	struct ktally_selector selector = {.kind = KTALLY_SELECT_THREAD, .name = "me"};
	struct ktally_meter *meter = NULL;
	struct ktally_report *report = NULL;

	must(try_open(selector, CALLS, &meter));
	must(ktally_enable(meter, &error));
	make_calls(8);
	must(ktally_read(meter, KTALLY_TOTAL, &report, &error));
	ktally_close(meter);
	cr_assert_eq(ktally_report_row_count(report), 1);
	cr_expect_str_eq(ktally_report_kind(report), "count");
	cr_expect_str_eq(ktally_report_key(report, 0)->name, "target");
	cr_expect_str_eq(ktally_report_column(report, 0)->name, CALLS);
	cr_expect_str_eq(ktally_report_row(report, 0)->keys[0].text, "me");
	expect_equal(ktally_report_row(report, 0)->values[0].integer, 8);
	ktally_report_free(report);
}

static void *stop_soon(void *meter)
{
	/* Either order is right; this makes it likely that the wait has begun. */
	usleep(20000);
	ktally_stop(meter);
	return NULL;
}

Test(count_library, stop_ends_the_running_or_next_wait_and_no_other)
{
	struct ktally_meter *meter = open_on(KTALLY_SELECT_THREAD, 0);
	int64_t patience = sandbox.patience_ms * MILLISECOND_NS;
	pthread_t other;

	must(ktally_enable(meter, &error));
	cr_assert(pthread_create(&other, NULL, stop_soon, meter) == 0);
	expect_equal(ktally_collect(meter, patience, &error), KTALLY_STOPPED);
	pthread_join(other, NULL);
	expect_equal(ktally_collect(meter, MILLISECOND_NS, &error), KTALLY_TIMED_OUT);
	ktally_stop(meter);
	expect_equal(ktally_collect(meter, patience, &error), KTALLY_STOPPED);
	ktally_close(meter);
}

Test(count_library, target_ends_with_its_last_task)
{
	struct child *actor = actor_start("name brief");
	struct ktally_meter *meter = open_on(KTALLY_SELECT_PROCESS, actor->pid);

	must(ktally_enable(meter, &error));
	actor_do(actor, "fork { calls 6 } reap");
	must(ktally_poll(meter, &error));
	cr_expect(!ktally_target_ended(meter));
	child_finish(actor, 0);
	for (int turns = 0; !ktally_target_ended(meter); sandbox_retry(&turns, "the target's end"))
		must(ktally_poll(meter, &error));
	expect_equal(calls_in(meter, KTALLY_TOTAL), 6);
	ktally_close(meter);
}

Test(count_library, neither_close_nor_a_failed_open_leaks_a_descriptor)
{
	struct ktally_selector missing = {.kind = KTALLY_SELECT_CGROUP,
					  .name = sandbox_text("%s/nowhere", sandbox.cgroup)};
	struct ktally_selector self = {.kind = KTALLY_SELECT_THREAD};
	int before = figures_descriptors(getpid());
	struct ktally_meter *meter = open_on(KTALLY_SELECT_PROCESS, 0);

	must(ktally_enable(meter, &error));
	expect_equal(calls_in(meter, KTALLY_TOTAL), 0);
	cr_expect_gt(figures_descriptors(getpid()), before);
	ktally_close(meter);
	ktally_close(NULL);
	expect_equal(try_open(missing, CALLS, &meter), -ENOENT);
	expect_contains(error.message, "nowhere");
	expect_equal(try_open(self, "page-faults,page-fualts", &meter), -EINVAL);
	expect_equal(figures_descriptors(getpid()), before);
}

Test(count_library, there_is_no_default_target)
{
	struct ktally_options options = {.size = sizeof(options)};
	struct ktally_meter *meter = NULL;

	expect_equal(ktally_count_open(&options, NULL, &meter, &error), -EINVAL);
	expect_equal(error.code, EINVAL);
}
