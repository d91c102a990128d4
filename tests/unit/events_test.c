// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pmu/events.h"
#include "pmu/perf.h"
#include "support/random.h"
#include "support/scratch.h"

#define DEVICES "bus/event_source/devices/"
#define TRACEPOINTS "kernel/tracing/events/"

static char *sysfs;
static struct event_list list;
static struct ktally_error error;

static void set_up(void)
{
	/* Each test is a process of its own, so libpfm4 has not started yet. */
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	sysfs = scratch_create();
}

static void tear_down(void)
{
	event_list_free(&list);
	scratch_remove(sysfs);
}

TestSuite(events, .init = set_up, .fini = tear_down);

static void make_amd(void)
{
	scratch_write(sysfs, DEVICES "cpu/type", "4\n");
	scratch_write(sysfs, DEVICES "cpu/format/event", "config:0-7,32-35\n");
	scratch_write(sysfs, DEVICES "cpu/format/umask", "config:8-15\n");
	scratch_write(sysfs, DEVICES "cpu/format/edge", "config:18\n");
	scratch_write(sysfs, DEVICES "cpu/format/filter", "config1:0-63\n");
	scratch_write(sysfs, DEVICES "cpu/events/fills", "event=0x64,umask=0x09\n");
	scratch_write(sysfs, DEVICES "cpu/events/fills.scale", "2\n");
	scratch_write(sysfs, DEVICES "cpu/events/open", "event=0x1,umask=?\n");
	scratch_write(sysfs, DEVICES "msr/type", "9\n");
	scratch_write(sysfs, DEVICES "msr/format/event", "config:0-63\n");
	scratch_write(sysfs, DEVICES "msr/events/aperf", "event=0x01\n");
	scratch_write(sysfs, DEVICES "amd_umc_0/type", "11\n");
	scratch_write(sysfs, DEVICES "amd_umc_0/cpumask", "0\n");
	scratch_write(sysfs, DEVICES "amd_umc_0/events/reads", "config=0x0a\n");
}

static void make_intel_hybrid(void)
{
	scratch_write(sysfs, DEVICES "cpu_core/type", "4\n");
	scratch_write(sysfs, DEVICES "cpu_core/cpus", "0-3\n");
	scratch_write(sysfs, DEVICES "cpu_core/events/slots", "config=0x400\n");
	scratch_write(sysfs, DEVICES "cpu_core/events/retiring", "config=0x8000\n");
	scratch_write(sysfs, DEVICES "cpu_atom/type", "10\n");
	scratch_write(sysfs, DEVICES "cpu_atom/cpus", "4-7\n");
	scratch_write(sysfs, DEVICES "cpu_atom/events/retiring", "config=0xc2\n");
}

static void make_tracepoints(void)
{
	scratch_write(sysfs, TRACEPOINTS "enable", "0\n");
	scratch_write(sysfs, TRACEPOINTS "sched/enable", "0\n");
	scratch_write(sysfs, TRACEPOINTS "sched/sched_switch/id", "300\n");
	scratch_write(sysfs, TRACEPOINTS "sched/sched_waking/id", "301\n");
}

static int try_parse(const char *text)
{
	event_list_free(&list);
	return event_list_parse(&list, text, sysfs, &error);
}

static const struct event *parse(const char *text)
{
	cr_assert_eq(try_parse(text), 0, "%s: %s", text, error.message);
	return &list.items[0];
}

static const struct perf_event_attr *expect_code(const char *text, int cpu, uint32_t type,
						 uint64_t config)
{
	const struct event_encoding *encoding = event_encoding_on(parse(text), cpu);

	cr_assert_not_null(encoding, "%s", text);
	cr_expect(encoding->attr.type == type && encoding->attr.config == config,
		  "%s gave type %u, config %#llx", text, encoding->attr.type,
		  encoding->attr.config);
	return &encoding->attr;
}

/* Each event as "name@leader". */
static void expect_columns(const char *text, const char *expected)
{
	char columns[512] = "";

	parse(text);
	for (size_t i = 0, used = 0; i < list.count; i++)
		used += (size_t)snprintf(columns + used, sizeof(columns) - used, "%s%s@%zu",
					 i ? " " : "", list.items[i].name, list.items[i].leader);
	cr_expect(strcmp(columns, expected) == 0, "%s gave %s", text, columns);
}

static void expect_refusal(const char *text, const char *words)
{
	cr_assert_eq(try_parse(text), -EINVAL, "%s", text);
	cr_expect(strstr(error.message, words), "%s: %s", text, error.message);
}

static void expect_unmeasured(const char *text, const char *words)
{
	const struct event *event = parse(text);

	cr_expect_eq(event->encoding_count, 0, "%s", text);
	cr_expect(event->unmeasured && strstr(event->unmeasured, words), "%s", text);
}

/* The numbers are those that `perf stat -vv` prints. */
Test(events, generic_names)
{
	expect_code("CPU-Cycles", 0, 0, 0);
	expect_code("branches", 0, 0, 4);
	expect_code("branch-misses", 0, 0, 5);
	expect_code("cs", 0, 1, 3);
	expect_code("L1-dcache-load-misses", 0, 3, 0x10000);
	expect_code("branch-load-misses", 0, 3, 0x10005);
	expect_code("LLC-misses-store", 0, 3, 0x10102);
	expect_code("Data-TLB-speculative-read-miss", 0, 3, 0x10203);
	expect_code("inst_retired.any", 0, 0, 1);
	expect_code("r1a8", 0, 4, 0x1a8);
	expect_refusal("iTLB-stores", "unknown event");
	expect_refusal("LLC-load-store", "unknown event");
	expect_refusal("r11112222333344445", "unknown event");
	cr_expect_str_eq(parse("task-clock")->unit, "ns");
	cr_expect_str_eq(parse("faults")->unit, "count");
	cr_expect(!parse("faults")->hardware);
	cr_expect(parse("cycles")->hardware);
}

Test(events, modifiers)
{
	const struct perf_event_attr *attr = &parse("cycles")->encodings->attr;

	cr_expect(!attr->exclude_user && !attr->exclude_kernel && !attr->exclude_guest);
	attr = &parse("cycles:u")->encodings->attr;
	cr_expect(!attr->exclude_user && attr->exclude_kernel && attr->exclude_hv);
	attr = &parse("cycles:kH")->encodings->attr;
	cr_expect(attr->exclude_user && attr->exclude_guest && !attr->exclude_host);
	attr = &parse("{cycles:k,instructions}:uGD")->encodings->attr;
	cr_expect(!attr->exclude_user && !attr->exclude_kernel && attr->exclude_host);
	cr_expect(attr->pinned && !list.items[1].encodings->attr.pinned);
	expect_refusal("cycles:p", "modifier");
	expect_refusal("cycles:", "modifier");
	expect_refusal("{cycles}:x", "modifier");
	expect_refusal("{cycles,instructions:D}", "whole group");
}

Test(events, lists_and_groups)
{
	make_amd();
	expect_columns(" cs , faults,cs\r\n", "cs@0 faults@1");
	expect_columns("cs, { cycles , cpu/event=1,edge/ }:u ,faults",
		       "cs@0 cycles:u@1 cpu/event=1,edge/u@1 faults@3");
	expect_columns("{cycles,r1},{cycles,r2}", "cycles@0 r1@0 cycles#2@2 r2@2");
	expect_columns("cpu/r1,name=a/,cpu/r2,name='a'/", "a@0 a#2@1");
}

Test(events, bad_syntax)
{
	const char *const texts[] = {"", "cs,", "{}", "{cs", "cs}", "{cs,}", "{{cs}}", "{cs}u"};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		expect_refusal(texts[i], "write them like");
	expect_refusal("cpu/event=1", "write pmu/event/");
	expect_refusal("cpu//", "write pmu/event/");
}

Test(events, limits)
{
	static char text[70000];
	size_t used = 0;

	for (int i = 0; i < MAX_EVENTS; i++)
		used += (size_t)sprintf(text + used, "%sr%x", i ? "," : "", i);
	parse(text);
	cr_expect_eq(list.count, MAX_EVENTS);
	sprintf(text + used, ",cs");
	cr_expect_eq(try_parse(text), -E2BIG);
	memset(text, 'x', 2000);
	cr_expect_eq(try_parse(text), -E2BIG);
	memset(text, ' ', sizeof(text) - 1);
	cr_expect_eq(try_parse(text), -E2BIG);
}

Test(events, pmu_terms)
{
	make_amd();
	expect_code("cpu/event=0x28f, UMASK = 3,edge/", 0, 4, 0x20004038f);
	expect_code("cpu/fills,umask=2/", 0, 4, 0x264);
	expect_code("cpu/open,umask=7/", 0, 4, 0x701);
	expect_code("FILLS", 0, 4, 0x964);
	cr_expect(expect_code("cpu/fills/k", 0, 4, 0x964)->exclude_user);
	cr_expect_eq(expect_code("cpu/filter=0xffffffffffffffff/", 0, 4, 0)->config1, UINT64_MAX);
	cr_expect_eq(expect_code("cpu/config=5,config2=6/", 0, 4, 5)->config2, 6);
	expect_code("aperf", 0, 9, 1);
	cr_expect(!parse("msr/aperf/")->hardware);
	expect_refusal("cpu/event=0x1000/", "the most is 0xfff");
	expect_refusal("cpu/event=-1/", "number");
	expect_refusal("cpu/config=0x10000000000000000/", "number");
	expect_refusal("cpu/open/", "umask=");
	expect_refusal("cpu/umsak=1/", "did you mean \"umask\"");
	expect_refusal("cpu/fills.scale/", "no event or field");
}

Test(events, what_cannot_be_counted_says_why)
{
	expect_unmeasured("cpu/event=1,name=mine/", "no hardware counters");
	cr_expect_str_eq(list.items[0].name, "mine");
	expect_unmeasured("sched:sched_switch", "mount -t tracefs");
	cr_expect_str_eq(perf_unsupported_reason(parse("cycles"), -ENOENT, sysfs),
			 "this machine exposes no hardware counters");
	make_amd();
	cr_expect(strstr(perf_unsupported_reason(parse("cycles"), -ENOENT, sysfs), "this CPU"));
	cr_expect_null(perf_unsupported_reason(parse("cycles"), -EACCES, sysfs));
	expect_unmeasured("amd_umc_0/reads/", "whole socket");
	expect_unmeasured("amd_umc/reads/", "whole socket");
	expect_unmeasured("mrs/aperf/", "did you mean \"msr\"");
}

Test(events, hybrid_cpus_get_an_encoding_per_kind_of_core)
{
	make_intel_hybrid();
	expect_code("instructions", 0, 0, 0x400000001);
	expect_code("instructions", 4, 0, 0xa00000001);
	expect_code("LLC-loads", 7, 3, 0xa00000002);
	expect_code("r3c", 3, 4, 0x3c);
	expect_code("r3c", 4, 10, 0x3c);
	expect_code("retiring", 0, 4, 0x8000);
	cr_expect(expect_code("retiring:u", 4, 10, 0xc2)->exclude_kernel);
	expect_code("cpu_atom/cycles/", 4, 0, 0xa00000000);
	cr_expect_null(event_encoding_on(parse("cpu_atom/cycles/"), 0));
	cr_expect_null(event_encoding_on(parse("slots"), 4));
	cr_expect_eq(parse("cycles,cs")[1].encoding_count, 1);
}

Test(events, arm_with_one_kind_of_core_then_two)
{
	scratch_write(sysfs, DEVICES "armv8_cortex_a55/type", "7\n");
	scratch_write(sysfs, DEVICES "armv8_cortex_a55/cpus", "0-1\n");
	scratch_write(sysfs, DEVICES "armv8_cortex_a55/format/event", "config:0-15\n");
	scratch_write(sysfs, DEVICES "armv8_cortex_a55/events/inst_retired", "event=0x0008\n");
	expect_code("instructions", 5, 0, 1);
	expect_code("r8", 0, 4, 8);
	expect_code("inst_retired", 0, 7, 8);
	scratch_write(sysfs, DEVICES "armv8_cortex_a76/type", "8\n");
	scratch_write(sysfs, DEVICES "armv8_cortex_a76/cpus", "2-3\n");
	expect_code("instructions", 2, 0, 0x800000001);
	expect_code("r8", 0, 7, 8);
}

Test(events, tracepoints)
{
	make_tracepoints();
	cr_expect(expect_code("sched:sched_switch:k", 0, 2, 300)->exclude_user);
	expect_columns("sched:sched_waking,*:*", "sched:sched_waking@0 sched:sched_switch@1");
	expect_columns("{sched:*}:k", "sched:sched_switch:k@0 sched:sched_waking:k@0");
	expect_refusal("sched:none*", "unknown event");
}

Test(events, slips_get_the_nearest_name)
{
	make_amd();
	make_tracepoints();
	expect_refusal("cycels:u", "did you mean \"cycles\"");
	expect_refusal("migratoins", "did you mean \"migrations\"");
	expect_refusal("aprf", "did you mean \"aperf\"");
	expect_refusal("sched:sched_swich", "did you mean \"sched:sched_switch\"");
}

Test(events, vendor_names)
{
#ifndef __x86_64__
	cr_skip_test("libpfm4 has Intel's tables only on x86");
#endif
	expect_code("mem_load_retired.l3_miss", 0, 4, 0x20d1);
	cr_expect(expect_code("MEM_LOAD_RETIRED:L3_MISS:u", 0, 4, 0x20d1)->exclude_kernel);
	expect_code("skl::uops_issued.any:c=1:i", 0, 4, 0x180010e);
	cr_expect_eq(expect_code("offcore_response_0.dmnd_data_rd", 0, 4, 0x1b7)->config1, 0x10001);
	expect_refusal("mem_load_retired.l3_mis", "did you mean \"mem_load_retired.l3_miss\"");
	make_intel_hybrid();
	expect_unmeasured("mem_load_retired.l3_miss", "kind of core");
}

static int check_listed(void *count, const struct event_description *event)
{
	if (strcmp(event->kind, "vendor") == 0 || strcmp(event->name, "cpu/open/") == 0)
		return 0;
	if (parse(event->name)->unmeasured)
		cr_expect_str_eq(event->unavailable, list.items[0].unmeasured);
	++*(int *)count;
	return 0;
}

Test(events, every_listed_name_parses)
{
	const int hardware = 10, software = 12, cache = 32, aliases = 3, tracepoints = 2;
	int count = 0;

	make_amd();
	make_tracepoints();
	cr_expect_eq(event_catalogue_walk(sysfs, check_listed, &count), 0);
	cr_expect_eq(count, hardware + software + cache + aliases + tracepoints);
}

static int stop_at_first(void *count, const struct event_description *event)
{
	cr_expect_str_eq(event->unavailable, "this machine exposes no hardware counters");
	return ++*(int *)count;
}

Test(events, a_visitor_can_end_the_walk)
{
	int count = 0;

	cr_expect_eq(event_catalogue_walk(sysfs, stop_at_first, &count), 1);
	cr_expect_eq(count, 1);
}

Test(events, split_fields_hold_any_value_that_fits)
{
	uint64_t seed = 3;
	char text[64];

	make_amd();
	for (int round = 0; round < 200; round++) {
		unsigned long long event = random_next(&seed) % 0x2000;
		unsigned long long umask = random_next(&seed) % 0x100;

		snprintf(text, sizeof(text), "cpu/umask=%llu,event=%#llx/", umask, event);
		if (event > 0xfff)
			expect_refusal(text, "does not fit");
		else
			expect_code(text, 0, 4, (event >> 8) << 32 | umask << 8 | (event & 0xff));
	}
}

static void check_invariants(const char *text)
{
	cr_assert_gt(list.count, 0, "%s", text);
	for (size_t i = 0; i < list.count; i++) {
		const struct event *event = &list.items[i];

		cr_assert((event->encoding_count == 0) == (event->unmeasured != NULL), "%s", text);
		cr_assert(event->leader == i || event->leader == event[-1].leader, "%s", text);
		for (size_t j = 0; j < i; j++)
			cr_assert_str_neq(event->name, list.items[j].name, "%s", text);
	}
}

Test(events, any_text_gives_sound_events_or_a_refusal)
{
	static const char *const pieces[] = {
		"cs", "cs,",	   "cycles,", "{cs,r1}", "{",	    "}", ",", ":u",	":",
		"/",  "cpu_atom/", "r1/",     "slots",	 "name=a,", "=", " ", "sched:*"};
	uint64_t seed = 4;
	int accepted = 0;

	make_intel_hybrid();
	make_tracepoints();
	for (int round = 0; round < 400; round++) {
		size_t count = 1 + random_next(&seed) % 5;
		char text[128], *end = text;
		int err;

		for (size_t i = 0; i < count; i++)
			end = stpcpy(end, pieces[random_next(&seed) % ARRAY_SIZE(pieces)]);
		err = try_parse(text);
		cr_assert(err == 0 || err == -EINVAL, "%s", text);
		if (!err)
			check_invariants(text);
		accepted += !err;
	}
	cr_expect_gt(accepted, 20);
}
