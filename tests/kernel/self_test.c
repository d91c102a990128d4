// SPDX-License-Identifier: BSD-2-Clause
/* Self-monitoring with software events, which every machine has, and which take read(). */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "harness.h"
#include "pmu/directory.h"
#include "pmu/perf.h"

#define PAGES 1000
#define STRAY_FAULTS 20
#define NOBODY 65534

SANDBOXED_SUITE(self);

static struct ktally_error error;

static int try_open(const char *events, const char *fallbacks, struct ktally_self **self)
{
	struct ktally_self_options options = {sizeof(options), events, fallbacks};

	return ktally_self_open(&options, self, &error);
}

static struct ktally_self *open_self(const char *events)
{
	struct ktally_self *self;

	cr_assert_eq(try_open(events, NULL, &self), 0, "%s", error.message);
	return self;
}

/* -1 for a null or a failure, so that forked children can use it too. */
static int64_t count_of(const struct ktally_self *self, size_t column)
{
	struct ktally_value values[4];

	if (ktally_self_read(self, values, NULL, column + 1, NULL))
		return -1;
	return values[column].type == KTALLY_INTEGER ? values[column].integer : -1;
}

static void fault(size_t pages)
{
	size_t step = (size_t)getpagesize();
	char *memory = mmap(NULL, pages * step, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	madvise(memory, pages * step, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		((volatile char *)memory)[i * step] = 1;
	munmap(memory, pages * step);
}

Test(self, known_faults_and_calls_are_counted_from_the_open)
{
	struct ktally_self *self;

	fault(PAGES);
	self = open_self("{task-clock,page-faults}," CALLS);
	fault(PAGES);
	for (int i = 0; i < 777; i++)
		getppid();
	expect_between(count_of(self, 1), PAGES, PAGES + STRAY_FAULTS);
	expect_equal(count_of(self, 2), 777);
	cr_expect_gt(count_of(self, 0), 0);
	cr_expect_not(ktally_self_is_direct(self, 1));
	ktally_self_close(self);
}

Test(self, columns_describe_the_values_and_spare_values_are_null)
{
	struct ktally_self *self = open_self("task-clock,nosuchpmu/event=1/");
	struct ktally_value values[3];
	double coverage[3];

	cr_expect_str_eq(ktally_self_column(self, 0)->name, "task-clock");
	cr_expect_str_eq(ktally_self_column(self, 0)->unit, "ns");
	cr_expect_null(ktally_self_column(self, 0)->unmeasured);
	expect_contains(ktally_self_column(self, 1)->unmeasured, "no PMU named nosuchpmu");
	cr_expect_null(ktally_self_column(self, 2));
	cr_assert_eq(ktally_self_read(self, values, coverage, 3, &error), 0);
	cr_expect(values[0].type == KTALLY_INTEGER && coverage[0] == 1);
	cr_expect(values[1].type == KTALLY_NULL && coverage[1] == 0);
	cr_expect(values[2].type == KTALLY_NULL && coverage[2] == 0);
	cr_expect_not(ktally_self_is_direct(self, 1000));
	ktally_self_close(self);
}

Test(self, default_events_need_a_pmu)
{
	struct ktally_self *self;
	int err = ktally_self_open(NULL, &self, &error);

	if (perf_has_core_pmu("/sys")) {
		cr_assert_eq(err, 0, "%s", error.message);
		cr_expect_str_eq(ktally_self_column(self, 1)->name, "instructions");
	} else {
		cr_expect_eq(err, -EOPNOTSUPP);
		expect_contains(error.message, NO_HARDWARE_COUNTERS);
	}
	ktally_self_close(self);
}

Test(self, slips_get_the_nearest_name)
{
	struct ktally_self *self;

	cr_expect_eq(try_open("page-faults", "self-raed", &self), -EINVAL);
	expect_contains(error.message, "did you mean \"self-read\"");
	cr_expect_eq(try_open("page-fautls", NULL, &self), -EINVAL);
	expect_contains(error.message, "did you mean \"page-faults\"");
	cr_expect_null(self);
	cr_expect_eq(try_open("page-faults", " Self-Read,", &self), 0);
	ktally_self_close(self);
}

static void *fault_and_read(void *self)
{
	fault((size_t)5 * PAGES);
	return (void *)(intptr_t)count_of(self, 0);
}

Test(self, other_threads_are_not_counted_but_may_read)
{
	struct ktally_self *self = open_self("page-faults");
	pthread_t thread;
	void *outcome;

	fault(PAGES);
	cr_assert_eq(pthread_create(&thread, NULL, fault_and_read, self), 0);
	pthread_join(thread, &outcome);
	expect_between((intptr_t)outcome, PAGES, PAGES + STRAY_FAULTS);
	ktally_self_close(self);
}

static int open_descriptors(void)
{
	struct directory files;
	int count;

	cr_assert_eq(directory_list(&files, AT_FDCWD, "/proc/self/fd"), 0);
	count = files.count;
	directory_free(&files);
	return count;
}

Test(self, close_leaves_no_descriptor)
{
	int before = open_descriptors();
	struct ktally_self *self = open_self("page-faults,{cs,task-clock}");

	expect_equal(open_descriptors(), before + 3);
	ktally_self_close(self);
	expect_equal(open_descriptors(), before);
}

struct unprivileged {
	int err;
	struct ktally_error error;
	char names[3][32];
	bool switches_unmeasured;
	int64_t faults;
	int64_t switches;
};

static void count_as_nobody(struct unprivileged *outcome)
{
	struct ktally_self *self;

	if (setuid(NOBODY))
		_exit(1);
	outcome->err = try_open("page-faults,context-switches,task-clock", NULL, &self);
	outcome->error = error;
	if (outcome->err)
		_exit(0);
	fault(PAGES);
	usleep(1000);
	outcome->faults = count_of(self, 0);
	outcome->switches = count_of(self, 1);
	outcome->switches_unmeasured = ktally_self_column(self, 1)->unmeasured;
	for (size_t i = 0; i < 3; i++)
		snprintf(outcome->names[i], sizeof(outcome->names[i]), "%s",
			 ktally_self_column(self, i)->name);
	_exit(0);
}

static void expect_what_the_level_allows(void)
{
	long level = strtol(sandbox_read("/proc/sys/kernel/perf_event_paranoid"), NULL, 10);
	struct unprivileged *outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork();
	int status;

	if (child == 0)
		count_as_nobody(outcome);
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
	/* Only some distributions' kernels have a level above 2. */
	if (level > 2 && outcome->err) {
		cr_expect_eq(outcome->err, -EPERM);
		expect_contains(outcome->error.message, "perf_event_paranoid=2");
		return;
	}
	cr_assert_eq(outcome->err, 0, "%s", outcome->error.message);
	expect_between(outcome->faults, PAGES, PAGES + STRAY_FAULTS);
	cr_expect_str_eq(outcome->names[0], level < 2 ? "page-faults" : "page-faults:u");
	cr_expect_str_eq(outcome->names[2], "task-clock");
	cr_expect_eq(outcome->switches_unmeasured, level >= 2);
	cr_expect(level < 2 ? outcome->switches > 0 : outcome->switches == -1);
}

Test(self, without_privilege_kernel_events_are_null)
{
	const char *path = "/proc/sys/kernel/perf_event_paranoid",
		   *usual = sandbox_read("%s", path);

	expect_what_the_level_allows();
	if (!sandbox.guest)
		return;
	for (int level = 1; level <= 3; level++) {
		sandbox_write(path, "%d", level);
		expect_what_the_level_allows();
	}
	sandbox_write(path, "%s", usual);
}
