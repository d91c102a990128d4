// SPDX-License-Identifier: BSD-2-Clause
/* Self-monitoring on the arm64 guests' emulated PMU, whose instruction counts are exact. */
#ifdef __aarch64__

#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <sys/wait.h>

#include "harness.h"

#define USER_ACCESS "/proc/sys/kernel/perf_user_access"
#define TURNS ((int64_t)1000000)
/* What one read of one event executes in user mode, with room for other compilers. */
#define READ_INSTRUCTIONS 300
#define TEN_COUNTS                                                                                 \
	"{instructions:u},{instructions:u},{instructions:u},{instructions:u},{instructions:u},"    \
	"{instructions:u},{instructions:u},{instructions:u},{instructions:u},{instructions:u}"

static void allow_access(void)
{
	sandbox_open();
	need_guest();
	sandbox_write(USER_ACCESS, "1");
}

static void forbid_access(void)
{
	if (sandbox.guest)
		sandbox_write(USER_ACCESS, "0");
	sandbox_close();
}

TestSuite(guest_pmu_self, .init = allow_access, .fini = forbid_access);

static struct ktally_self *open_self(const char *events, const char *fallbacks)
{
	struct ktally_self_options options = {sizeof(options), events, fallbacks};
	struct ktally_error error;
	struct ktally_self *self;

	cr_assert_eq(ktally_self_open(&options, &self, &error), 0, "%s", error.message);
	return self;
}

/* The PMU's name differs between kernels. */
static const char *long_counter(const char *event)
{
	const char *text;
	glob_t found;

	cr_assert_eq(glob("/sys/bus/event_source/devices/armv8*", 0, NULL, &found), 0);
	text = sandbox_text("%s/%s,long/u", strrchr(found.gl_pathv[0], '/') + 1, event);
	globfree(&found);
	return text;
}

/* Two instructions a turn. */
static void spin(int64_t turns)
{
	__asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(turns) : : "cc");
}

static int64_t first_count(const struct ktally_self *self)
{
	struct ktally_value value;

	if (ktally_self_read(self, &value, NULL, 1, NULL) || value.type != KTALLY_INTEGER)
		return -1;
	return value.integer;
}

__attribute__((noinline)) static int64_t count_spin(const struct ktally_self *self, int64_t turns)
{
	int64_t before = first_count(self);

	spin(turns);
	return first_count(self) - before;
}

static int64_t calls_of_100_reads(const struct ktally_self *self, size_t count)
{
	struct ktally_self *calls = open_self("raw_syscalls:sys_enter", NULL);
	struct ktally_value values[2];
	int64_t before = first_count(calls), made;

	for (int i = 0; i < 100; i++)
		ktally_self_read(self, values, NULL, count, NULL);
	made = first_count(calls) - before - 1;
	ktally_self_close(calls);
	return made;
}

/* Takes over `self`. */
static void expect_exact(struct ktally_self *self, bool direct)
{
	int64_t overhead;

	cr_expect_eq(ktally_self_is_direct(self, 0), direct);
	first_count(self); /* lets the dynamic linker find what a read calls */
	overhead = count_spin(self, 1) - 2;
	expect_between(overhead, 1, READ_INSTRUCTIONS);
	expect_between(count_spin(self, TURNS) - overhead, 2 * TURNS - 40, 2 * TURNS + 40);
	expect_equal(calls_of_100_reads(self, 1), direct ? 0 : 100);
	ktally_self_close(self);
}

Test(guest_pmu_self, known_loop_is_exact_with_no_system_call)
{
	expect_exact(open_self("instructions:u", NULL), true);
}

Test(guest_pmu_self, cycle_counter_is_read_directly_in_both_widths)
{
	expect_exact(open_self("cycles:u", NULL), true);
	expect_exact(open_self(long_counter("cpu_cycles"), NULL), true);
}

Test(guest_pmu_self, without_user_access_read_gives_the_same)
{
	sandbox_write(USER_ACCESS, "0");
	expect_exact(open_self("instructions:u", NULL), false);
}

Test(guest_pmu_self, fallback_can_be_forced)
{
	expect_exact(open_self("instructions:u", "self-read"), false);
}

Test(guest_pmu_self, chained_counter_falls_back)
{
	expect_exact(open_self(long_counter("inst_retired"), NULL), false);
}

Test(guest_pmu_self, only_the_software_event_takes_a_call)
{
	struct ktally_self *self = open_self("{page-faults,instructions}", NULL);

	cr_expect(ktally_self_is_direct(self, 1));
	expect_equal(calls_of_100_reads(self, 2), 100);
	ktally_self_close(self);
}

Test(guest_pmu_self, counts_go_past_32_bits)
{
	struct ktally_self *self = open_self("instructions:u", NULL);
	const int64_t turns = 110 * TURNS;

	for (int step = 0; step < 20; step++)
		expect_between(count_spin(self, turns), 2 * turns,
			       2 * turns + 2 * READ_INSTRUCTIONS);
	cr_expect_gt(first_count(self), (int64_t)1 << 32);
	cr_expect(ktally_self_is_direct(self, 0));
	ktally_self_close(self);
}

Test(guest_pmu_self, multiplexed_events_are_scaled)
{
	struct ktally_self *self = open_self(TEN_COUNTS, NULL);
	struct ktally_value values[10];
	double coverage[10];
	int direct = 0;

	cr_assert_eq(ktally_self_read(self, values, coverage, 10, NULL), 0);
	cr_expect(values[9].type == KTALLY_NULL && coverage[9] == 0, "it has yet to get a turn");
	spin(200 * TURNS);
	cr_assert_eq(ktally_self_read(self, values, coverage, 10, NULL), 0);
	for (size_t i = 0; i < 10; i++) {
		expect_between(values[i].integer, 392 * TURNS, 408 * TURNS);
		expect_between((int64_t)(coverage[i] * 100), 50, 70);
		direct += ktally_self_is_direct(self, i);
	}
	expect_between(direct, 5, 7);
	ktally_self_close(self);
}

Test(guest_pmu_self, group_that_cannot_fit_is_refused)
{
	struct ktally_self_options options = {
		.size = sizeof(options),
		.events = "{instructions,instructions,instructions,instructions,instructions,"
			  "instructions,instructions}",
	};
	struct ktally_error error;
	struct ktally_self *self;

	cr_assert_eq(ktally_self_open(&options, &self, &error), -EINVAL);
	expect_contains(error.message, "number 7");
}

/* Spins for longer than the opener did, and must see the opener's count all the same. */
static void *read_as_stranger(void *self)
{
	int64_t count;

	spin(10 * TURNS);
	count = first_count(self);
	return !ktally_self_is_direct(self, 0) && count >= 2 * TURNS && count < 3 * TURNS ? self
											  : NULL;
}

Test(guest_pmu_self, other_thread_and_forked_child_get_the_openers_count)
{
	struct ktally_self *self = open_self("instructions:u", NULL);
	pthread_t thread;
	void *agreed;
	pid_t child;
	int status;

	spin(TURNS);
	cr_assert_eq(pthread_create(&thread, NULL, read_as_stranger, self), 0);
	pthread_join(thread, &agreed);
	cr_expect_not_null(agreed);
	child = fork();
	if (child == 0) {
		agreed = read_as_stranger(self);
		ktally_self_close(self);
		_exit(!agreed);
	}
	cr_assert_eq(waitpid(child, &status, 0), child);
	cr_expect_eq(status, 0);
	expect_exact(self, true);
}

#endif
