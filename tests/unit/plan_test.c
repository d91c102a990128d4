// SPDX-License-Identifier: BSD-2-Clause
/* Plans for made-up machines: a sysfs tree, and a kernel that takes what the test says. */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "profile/plan.h"
#include "support/random.h"
#include "support/scratch.h"

#define DEVICES "bus/event_source/devices/"
#define ARM DEVICES "armv8_pmuv3_0/"
#define SPE DEVICES "arm_spe_0/"
#define OPTIONS(...) (&(struct ktally_profile_options){.size = 1, __VA_ARGS__})
#define PLAN(...) cr_assert_eq(try_plan(OPTIONS(__VA_ARGS__)), 0, "%s", error.message)
#define REFUSED(cause, words, ...)                                                                 \
	cr_expect(try_plan(OPTIONS(__VA_ARGS__)) == -(cause) && strstr(error.message, words),      \
		  "%d: %s", error.code, error.message)

static char *sysfs;
static struct plan plan;
static struct ktally_error error;
static struct cpu_list cpus;
static struct {
	bool counters, no_interrupt, hardware_mode, forbidden;
	uint64_t branch_filters, max_frequency;
	unsigned int precision;
} kernel;

static void set_up(void)
{
	sysfs = scratch_create();
	cpus.bits[0] = 0xff;
	kernel.max_frequency = 5000;
}

static void tear_down(void)
{
	plan_free(&plan);
	scratch_remove(sysfs);
}

TestSuite(plan, .init = set_up, .fini = tear_down);

static int try_open(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
		    int cpu)
{
	cr_assert(cpu_list_has(&cpus, cpu) && attr->disabled);
	if (kernel.forbidden)
		return -EACCES;
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->branch_sample_type ? -EOPNOTSUPP : 0;
	if (!kernel.counters)
		return -ENOENT;
	if (attr->branch_sample_type & ~kernel.branch_filters ||
	    attr->precise_ip > kernel.precision || (kernel.no_interrupt && attr->sample_period) ||
	    (leader && !kernel.hardware_mode))
		return -EOPNOTSUPP;
	return 0;
}

static int try_plan(const struct ktally_profile_options *options)
{
	struct plan_machine machine = {&cpus, sysfs, kernel.max_frequency, try_open};

	plan_free(&plan);
	memset(&plan, 0, sizeof(plan));
	error = (struct ktally_error){0};
	return plan_make_on(&plan, options, &machine, &error);
}

static struct perf_event_attr attr_of(size_t index, int cpu)
{
	struct perf_event_attr attr;

	cr_assert(index < plan.count && plan_attr(&plan, index, cpu, &attr));
	return attr;
}

static void make_x86(void)
{
	kernel.counters = true;
	scratch_write(sysfs, DEVICES "cpu/type", "4\n");
	scratch_write(sysfs, DEVICES "cpu/format/event", "config:0-7\n");
	scratch_write(sysfs, "kernel/tracing/events/sched/sched_switch/id", "300\n");
}

static void make_arm(void)
{
	kernel.counters = true;
	scratch_write(sysfs, ARM "type", "8\n");
	scratch_write(sysfs, ARM "cpus", "0-7\n");
	scratch_write(sysfs, ARM "format/event", "config:0-15\n");
	scratch_write(sysfs, ARM "events/l2d_cache", "event=0x0016\n");
	scratch_write(sysfs, ARM "events/l2d_cache_refill", "event=0x0017\n");
}

static void make_spe(const char *unit, const char *type, const char *mask)
{
	const char *const files[][2] = {
		{"type", type},
		{"cpumask", mask},
		{"caps/min_interval", "1024"},
		{"format/ts_enable", "config:0"},
		{"format/pa_enable", "config:1"},
		{"format/pct_enable", "config:2"},
		{"format/jitter", "config:16"},
		{"format/branch_filter", "config:32"},
		{"format/load_filter", "config:33"},
		{"format/store_filter", "config:34"},
		{"format/event_filter", "config1:0-63"},
		{"format/min_latency", "config2:0-11"},
	};
	char path[100];

	make_arm();
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		snprintf(path, sizeof(path), DEVICES "%s/%s", unit, files[i][0]);
		scratch_write(sysfs, path, files[i][1]);
	}
}

Test(plan, default_is_cycles_or_the_clock)
{
	PLAN();
	cr_expect_str_eq(plan.description, "cpu-clock at 999 Hz");
	cr_expect(plan.note_count == 1 && strstr(plan.notes[0], "no hardware counters"));
	cr_expect(attr_of(0, 0).type == PERF_TYPE_SOFTWARE && attr_of(0, 0).exclude_idle);
	make_x86();
	PLAN();
	cr_expect_str_eq(plan.description, "cycles at 999 Hz");
	cr_expect(attr_of(0, -1).freq && attr_of(0, 0).sample_freq == 999 && !plan.note_count);
	cr_expect(!attr_of(0, 0).exclude_idle && !attr_of(0, 0).sample_type);
	kernel.no_interrupt = true;
	PLAN();
	cr_expect(plan.note_count == 1 && strstr(plan.notes[0], "counted, but not sampled"));
	kernel.forbidden = true;
	REFUSED(EPERM, "root");
}

Test(plan, named_events_are_left_out_or_refused)
{
	PLAN(.events = "cycles,page-faults");
	cr_expect(plan.count == 1 && strstr(plan.notes[0], "cycles is left out"));
	REFUSED(EOPNOTSUPP, "no hardware counters", .events = "cycles");
	REFUSED(EOPNOTSUPP, "no hardware counters", .events = "cpu/event=0x3c,period=9/");
	REFUSED(EOPNOTSUPP, "happens in the kernel", .events = "cs:u");
	REFUSED(EINVAL, "did you mean", .events = "cyclse");
	REFUSED(E2BIG, "more than 16",
		.events = "r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re,rf,r10,r11");
}

Test(plan, rates)
{
	make_x86();
	PLAN(.events =
		     "cycles/period=100000/u, cpu/event=0x3c, FREQ = 99/,sched:sched_switch,faults",
	     .frequency = 50);
	cr_expect_str_eq(plan.sampled[0].event->name, "cycles/period=100000/u");
	cr_expect(!attr_of(0, 0).freq && attr_of(0, 0).sample_period == 100000);
	cr_expect(attr_of(0, 0).exclude_kernel);
	cr_expect(attr_of(1, 0).config == 0x3c && plan.sampled[1].frequency == 99);
	cr_expect(plan.sampled[2].tracepoint && plan.sampled[2].period == 1);
	cr_expect(plan.sampled[3].frequency == 50 && !plan.sampled[3].period);
	PLAN(.events = "sched:sched_*/period=0x10/,faults/period=3,name=f/,cs", .period = 7);
	cr_expect_str_eq(plan.description,
			 "sched:sched_switch/period=0x10/ every 16, f every 3, cs every 7");
	kernel.max_frequency = 250;
	PLAN();
	cr_expect(plan.sampled[0].frequency == 250 && strstr(plan.notes[0], "max_sample_rate"));
}

Test(plan, bad_rates)
{
	REFUSED(EINVAL, "perf_event_max_sample_rate", .frequency = 5001);
	REFUSED(EINVAL, "perf_event_max_sample_rate", .events = "cycles", .frequency = 5001);
	REFUSED(EINVAL, "perf_event_max_sample_rate", .events = "cs/freq=5001/");
	REFUSED(EINVAL, "exclude each other", .frequency = 1, .period = 1);
	REFUSED(EINVAL, "too long", .period = UINT64_MAX);
	REFUSED(EINVAL, "nanoseconds", .period = 9999);
	REFUSED(EINVAL, "above 0", .events = "cs/period=0/");
	REFUSED(EINVAL, "above 0", .events = "cs/period=-1/");
	REFUSED(EINVAL, "above 0", .events = "cs/freq/");
	REFUSED(EINVAL, "period=N", .events = "cycles/perod=5/");
	REFUSED(EINVAL, "two rates", .events = "cs/freq=1,period=1/");
	make_x86();
	REFUSED(EINVAL, "use period=", .events = "sched:sched_switch/freq=9/");
	plan_free(&plan);
	plan.events.sampling = false;
	cr_expect_eq(event_list_parse(&plan.events, "cs/period=9/", sysfs, &error), -EINVAL);
	cr_expect(strstr(error.message, "ktally profile"));
}

Test(plan, privilege_and_precision)
{
	make_x86();
	kernel.precision = 2;
	PLAN(.events = "cycles:P,instructions:kp", .flags = KTALLY_PROFILE_USER_ONLY);
	cr_expect(attr_of(0, 0).exclude_kernel && attr_of(0, 0).precise_ip == 2);
	cr_expect_eq(attr_of(0, 0).sample_type, PERF_SAMPLE_CALLCHAIN);
	cr_expect(!attr_of(1, 0).exclude_kernel && attr_of(1, 0).precise_ip == 1);
	PLAN(.flags = KTALLY_PROFILE_KERNEL_ONLY);
	cr_expect(attr_of(0, 0).exclude_user && !attr_of(0, 0).exclude_kernel);
	REFUSED(EOPNOTSUPP, "use :P", .events = "cycles:ppp");
	REFUSED(EINVAL, "modifier", .events = "cycles:pppp");
	REFUSED(EINVAL, "exclude", .flags = KTALLY_PROFILE_USER_ONLY | KTALLY_PROFILE_KERNEL_ONLY);
}

Test(plan, hybrid_cpus)
{
	struct perf_event_attr attr;

	kernel.counters = true;
	scratch_write(sysfs, DEVICES "cpu_core/type", "4\n");
	scratch_write(sysfs, DEVICES "cpu_core/cpus", "0-3\n");
	scratch_write(sysfs, DEVICES "cpu_atom/type", "10\n");
	scratch_write(sysfs, DEVICES "cpu_atom/cpus", "4-7\n");
	PLAN(.events = "instructions/period=5/,cpu_atom/cycles/");
	cr_expect(attr_of(0, 0).config == (4ULL << 32 | 1) && attr_of(0, 0).sample_period == 5);
	cr_expect(attr_of(0, 4).config == (10ULL << 32 | 1) && attr_of(0, 4).sample_period == 5);
	cr_expect(!plan_attr(&plan, 1, 0, &attr) && plan_attr(&plan, 1, 7, &attr));
	cpus.bits[0] = 0xf;
	REFUSED(EOPNOTSUPP, "none of the measured CPUs", .events = "cpu_atom/cycles/");
}

Test(plan, wall_and_off_cpu)
{
	make_x86();
	PLAN(.flags = KTALLY_PROFILE_OFF_CPU);
	cr_expect_eq(plan.count, 0);
	PLAN(.flags = KTALLY_PROFILE_WALL | KTALLY_PROFILE_USER_ONLY, .frequency = 99);
	cr_expect_str_eq(plan.description, "cpu-clock at 99 Hz");
	cr_expect(plan.user_only && !attr_of(0, 0).exclude_kernel);
	for (uint64_t flag = KTALLY_PROFILE_OFF_CPU; flag <= KTALLY_PROFILE_WALL; flag *= 2) {
		REFUSED(EINVAL, "-e", .flags = flag, .events = "cycles");
		REFUSED(EINVAL, "--branches", .flags = flag, .branches = "any");
		REFUSED(EINVAL, "--spe", .flags = flag, .spe = "");
		REFUSED(EINVAL, "--when", .flags = flag, .when = "cpi>2");
	}
}

Test(plan, branch_filters)
{
	static const char *const by_bit[] = {
		"u",	    "k",	 "hv",	      "any",	  "any_call", "any_ret", "ind_call",
		"abort_tx", "in_tx",	 "no_tx",     "cond",	  "stack",    "ind_jmp", "call",
		"no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter"};
	char text[40];

	REFUSED(EINVAL, "no kind of branch", .branches = "user,kernel");
	REFUSED(EINVAL, "no kind of branch", .branches = "no_flags,save_type,user");
	REFUSED(EINVAL, "did you mean \"any_call\"", .branches = "anycall");
	REFUSED(EOPNOTSUPP, "no hardware counters", .branches = "any");
	make_x86();
	REFUSED(EOPNOTSUPP, "no branch records", .branches = "any");
	REFUSED(EOPNOTSUPP, "only hardware events", .branches = "any", .events = "cpu-clock");
	kernel.branch_filters = PERF_SAMPLE_BRANCH_ANY;
	REFUSED(EOPNOTSUPP, "not with these filters", .branches = "cond");
	kernel.branch_filters = UINT64_MAX;
	for (size_t bit = 0; bit < ARRAY_SIZE(by_bit); bit++) {
		snprintf(text, sizeof(text), " ANY , %s", by_bit[bit]);
		PLAN(.branches = text);
		cr_expect_eq(attr_of(0, 0).branch_sample_type, 8 | 1U << bit, "%s", text);
		cr_expect_eq(attr_of(0, 0).sample_type, PERF_SAMPLE_BRANCH_STACK);
	}
}

Test(plan, when_counts_a_pair)
{
	static const struct {
		const char *text;
		uint32_t type;
		uint64_t whole, part;
	} modes[] = {
		{" CPI > .05", 0, 1, 0},
		{"cache-misses>5%", 0, 2, 3},
		{"LLC_misses>0.05", 3, 2, 0x10002},
		{"l2d-misses>5 %", 8, 0x16, 0x17},
		{"l1d-misses>5.0%", 3, 0, 0x10000},
		{"l1i-misses>5%", 3, 1, 0x10001},
		{"dtlb-misses>5%", 3, 3, 0x10003},
		{"itlb-misses>5%", 3, 4, 0x10004},
		{"branch-misses>5%", 3, 5, 0x10005},
	};
	const struct event *pair = plan.when.counted.items;

	make_arm();
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		PLAN(.when = modes[i].text, .flags = KTALLY_PROFILE_USER_ONLY);
		cr_assert(plan.when.on && !plan.when.in_hardware && plan.when.counted.count == 2);
		cr_expect(plan.when.ratio == 0.05 && !plan.when.below && plan.sampled[0].period);
		cr_expect(attr_of(0, 0).type == modes[i].type &&
			  attr_of(0, 0).config == modes[i].whole);
		cr_expect_eq(pair[0].encodings->attr.config, modes[i].whole, "%s", modes[i].text);
		cr_expect_eq(pair[1].encodings->attr.config, modes[i].part, "%s", modes[i].text);
		cr_expect(pair[1].leader == 0 && pair[1].encodings->attr.exclude_kernel);
	}
	PLAN(.when = "cpi<2", .period = 5000);
	cr_expect_str_eq(plan.description, "instructions every 5000 when cpi < 2");
}

Test(plan, when_in_hardware)
{
	struct perf_event_attr base;

	make_arm();
	scratch_write(sysfs, ARM "format/hw_metric", "config2:0\n");
	PLAN(.when = "cpi>2");
	cr_expect(!plan.when.in_hardware && !attr_of(0, 0).config2, "only the kernel has the mode");
	kernel.hardware_mode = true;
	PLAN(.when = "l2d-misses>29%", .period = 100);
	cr_assert(plan.when.in_hardware && !plan.when.counted.count &&
		  plan_base_attr(&plan, 0, &base));
	cr_expect(base.config == 0x16 && base.config2 == 1 && base.sample_period == 100);
	cr_expect(attr_of(0, 0).config == 0x17 && attr_of(0, 0).config2 == 1);
	cr_expect_eq(attr_of(0, 0).sample_period, 29);
	PLAN(.when = "cpi<2");
	cr_expect(plan.when.below && !plan.when.in_hardware && !plan_base_attr(&plan, 0, &base));
}

Test(plan, when_refusals)
{
	static const char *const unreadable[] = {"",	   "cpi",     "cpi>", "cpi>2x",
						 "cpi>-1", "cpi>nan", "cpi=2"};

	for (size_t i = 0; i < ARRAY_SIZE(unreadable); i++)
		REFUSED(EINVAL, "write it like", .when = unreadable[i]);
	REFUSED(EINVAL, "did you mean \"llc-misses\"", .when = "llc-mises>1%");
	REFUSED(EINVAL, "5%", .when = "l1d-misses>5");
	REFUSED(EINVAL, "above 0", .when = "cpi>0");
	REFUSED(EINVAL, "-F", .when = "cpi>2", .frequency = 99);
	REFUSED(EINVAL, "-e", .when = "cpi>2", .events = "cycles");
	REFUSED(EOPNOTSUPP, "no hardware counters", .when = "cpi>2");
	REFUSED(EOPNOTSUPP, "no hardware counters", .when = "l2d-misses>1%");
	make_x86();
	REFUSED(EOPNOTSUPP, "only Arm", .when = "l2d-misses>1%");
}

Test(plan, spe_filters)
{
	make_spe("arm_spe_0", "9", "0-7");
	PLAN(.spe = "");
	cr_expect(plan.spe && !plan.count && plan.spe_attr.type == 9 && plan.spe_attr.config == 1);
	cr_expect(plan.spe_attr.sample_period == 65536 && !plan.spe_attr.config1);
	PLAN(.spe = "Load, store,physical,jitter,timestamps,min_latency = 50,l1-miss,event=0x200",
	     .period = 1100, .flags = KTALLY_PROFILE_USER_ONLY);
	cr_expect_eq(plan.spe_attr.config, 0x600010003);
	cr_expect(plan.spe_attr.config1 == 0x208 && plan.spe_attr.config2 == 50);
	cr_expect(plan.spe_attr.sample_period == 1024 && plan.spe_attr.exclude_kernel);
	scratch_write(sysfs, SPE "format/branch_filter", "config:40");
	PLAN(.spe = "branch,retired,tlb-miss,mispredicted");
	cr_expect(plan.spe_attr.config == (1ULL << 40 | 1) && plan.spe_attr.config1 == 0xa2);
	REFUSED(EINVAL, "at least 1024", .spe = "", .period = 1023);
	REFUSED(EINVAL, "does not fit", .spe = "min-latency=4096");
}

Test(plan, spe_units_and_refusals)
{
	struct perf_event_attr attr;

	REFUSED(EINVAL, "did you mean \"load\"", .spe = "loads");
	REFUSED(EINVAL, "whole number", .spe = "min-latency=x");
	REFUSED(EINVAL, "no value", .spe = "load=1");
	REFUSED(EINVAL, "-F", .spe = "", .frequency = 99);
	REFUSED(EOPNOTSUPP, "no arm_spe PMU", .spe = "load");
	make_spe("arm_spe_0", "9", "2-3");
	make_spe("arm_spe_1", "10", "4-7");
	PLAN(.spe = "load");
	cr_expect(plan_spe_attr(&plan, 3, &attr) && attr.type == 9);
	cr_expect(plan_spe_attr(&plan, 4, &attr) && attr.type == 10);
	cr_expect_not(plan_spe_attr(&plan, 0, &attr));
	cpus.bits[0] = 3;
	REFUSED(EOPNOTSUPP, "none of the measured CPUs", .spe = "");
}

static const char *random_text(char text[200], uint64_t *state)
{
	static const char *const pieces[] = {"cs/",   "cycles/", "period=",
					     "freq=", "/",	 ",",
					     "7",     "0",	 "99999999999999999999",
					     "cpi",   ">",	 "<",
					     "%",     ".",	 "any",
					     "load",  "name=",	 "min-latency=",
					     " ",     ":p",	 "u",
					     "{",     "}"};
	char *end = text;

	*end = '\0';
	for (uint64_t count = random_next(state) % 6; count; count--)
		end = stpcpy(end, pieces[random_next(state) % ARRAY_SIZE(pieces)]);
	return text;
}

Test(plan, any_text_gives_a_sound_plan_or_a_usage_error)
{
	uint64_t state = 6;
	int accepted = 0;
	char text[200];

	make_spe("arm_spe_0", "9", "0-7");
	kernel.branch_filters = UINT64_MAX;
	for (int round = 0; round < 1000; round++) {
		struct ktally_profile_options options = {0};
		const char **fields[] = {&options.when, &options.spe, &options.branches};
		char event[220];
		int err;

		if (round % 4 < 3)
			*fields[round % 4] = random_text(text, &state);
		else if (snprintf(event, sizeof(event), "cs/period=1%s/",
				  random_text(text, &state)))
			options.events = event;
		err = try_plan(&options);
		cr_assert(!err || (err == -EINVAL && error.message[0]), "%s: %s", text,
			  error.message);
		accepted += !err;
		for (size_t i = 0; !err && i < plan.count; i++)
			cr_assert(!plan.sampled[i].period != !plan.sampled[i].frequency, "%s",
				  text);
	}
	cr_expect(accepted > 50 && accepted < 950);
}
