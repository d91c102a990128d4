// SPDX-License-Identifier: BSD-2-Clause
/* Telling the CPU, and spelling a group's events for it, on made-up machines. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "metrics/spelling.h"
#include "pmu/events.h"
#include "support/scratch.h"

#define DEVICES "bus/event_source/devices/"
#define CPU0 "devices/system/cpu/cpu0/"
#define MIDR CPU0 "regs/identification/midr_el1"

static char *sysfs;
static struct processor processor;
static struct arena arena;

static void set_up(void)
{
	unsetenv("KTALLY_PROCESSOR");
	sysfs = scratch_create();
}

static void tear_down(void)
{
	arena_free(&arena);
	scratch_remove(sysfs);
}

TestSuite(spelling, .init = set_up, .fini = tear_down);

/* `line` is one of an EVENTSET. */
static struct spelling spell(const char *line)
{
	const char *text = arena_format(&arena, "EVENTSET\n%s\n", line);
	struct ktally_error error;
	struct spelling spelling;
	struct group group = {0};

	cr_assert_eq(group_parse(&group, "test", "test", text, strlen(text), &error), 0, "%s",
		     error.message);
	cr_assert_eq(group_event_spell(&spelling, &group, 0, &processor, sysfs, &arena, &error), 0);
	group_free(&group);
	return spelling;
}

static void expect_spelled(const char *line, const char *expected)
{
	struct spelling spelling = spell(line);

	cr_expect_str_eq(spelling.unmeasured ? spelling.unmeasured : spelling.event, expected);
}

static void expect_unmeasured(const char *line, const char *reason)
{
	struct spelling spelling = spell(line);

	cr_expect(spelling.unmeasured && strstr(spelling.unmeasured, reason), "%s: %s", line,
		  spelling.unmeasured ? spelling.unmeasured : spelling.event);
	cr_expect_eq(spelling.socket_wide, strcmp(reason, "socket") == 0, "%s", line);
}

Test(spelling, x86_models_come_from_the_signature)
{
	cr_expect_str_eq(processor_x86_model("GenuineIntel", 0x50654), "skx");
	cr_expect_str_eq(processor_x86_model("GenuineIntel", 0x50657), "skx");
	cr_expect_str_eq(processor_x86_model("GenuineIntel", 0x606a6), "icx");
	cr_expect_str_eq(processor_x86_model("GenuineIntel", 0x806f8), "spr");
	cr_expect_str_eq(processor_x86_model("AuthenticAMD", 0x830f10), "zen2");
	cr_expect_str_eq(processor_x86_model("AuthenticAMD", 0xa00f11), "zen3");
	cr_expect_str_eq(processor_x86_model("AuthenticAMD", 0xa10f11), "zen4");
	cr_expect_str_eq(processor_x86_model("AuthenticAMD", 0xaa0f02), "zen4");
	cr_expect_null(processor_x86_model("AuthenticAMD", 0x800f12), "Zen 1");
	cr_expect_null(processor_x86_model("AuthenticAMD", 0xb00f21), "Zen 5");
	cr_expect_null(processor_x86_model("GenuineIntel", 0x406f1), "Broadwell");
	cr_expect_null(processor_x86_model("HygonGenuine", 0x830f10));
}

Test(spelling, the_rest_comes_from_sysfs)
{
	scratch_write(sysfs, MIDR, "0x00000000413fd0c1\n");
	processor_identify(&processor, sysfs);
	cr_expect_str_eq(processor.model, "n1");
	cr_expect(processor.arm && !processor.smt && processor.nominal_hz == 0);

	scratch_write(sysfs, MIDR, "0x00000000481fd010\n");
	scratch_write(sysfs, CPU0 "acpi_cppc/nominal_freq", "2600\n");
	processor_identify(&processor, sysfs);
	cr_expect_str_eq(processor.model, "kunpeng920");
	cr_expect_eq(processor.nominal_hz, 2.6e9);

	scratch_write(sysfs, MIDR, "0x00000000411fd070\n");
	scratch_write(sysfs, CPU0 "cpufreq/base_frequency", "2100000\n");
	scratch_write(sysfs, "devices/system/cpu/smt/active", "1\n");
	processor_identify(&processor, sysfs);
	cr_expect(!processor.model && processor.smt && processor.nominal_hz == 2.1e9);

	setenv("KTALLY_PROCESSOR", "icx", 1);
	processor_identify(&processor, sysfs);
	cr_expect_str_eq(processor.model, "icx");
	cr_expect_not(processor.arm);
}

Test(spelling, socket_wide_sources_are_not_counted_per_task)
{
	expect_unmeasured("MBOX0C1 CAS_COUNT_WR", "socket");
	expect_spelled("pwr0 pwr_pkg_energy", "energy_package");
	expect_unmeasured("UBOXFIX UNCORE_CLOCK", "socket");
	expect_unmeasured("CBOX3C0:STATE=0x3f LLC_LOOKUP_ANY", "socket");
	expect_spelled("READ Device:DRAM_read", "dram_read");
	expect_spelled("TMP0 TEMP_CORE", "temperature");
	cr_expect(spell("READ device:dram_read").socket_wide);
	cr_expect(strstr(spell("READ device:dram_raed").unmeasured ?: "", "dram_read"));
	expect_spelled("TMP0 page-faults", "page-faults");
}

Test(spelling, arm_events_are_those_that_the_kernel_lists)
{
	expect_unmeasured("PMC0 L1D_CACHE_WB", "unknown event");
	processor.arm = true;
	expect_spelled("PMC0 L1D_CACHE_WB", "r15:u");

	scratch_write(sysfs, DEVICES "armv8_pmuv3_0/type", "8\n");
	scratch_write(sysfs, DEVICES "armv8_pmuv3_0/cpus", "0\n");
	scratch_write(sysfs, DEVICES "armv8_pmuv3_0/format/event", "config:0-15\n");
	scratch_write(sysfs, DEVICES "armv8_pmuv3_0/events/cpu_cycles", "event=0x0011\n");
	expect_spelled("PMC0 CPU_CYCLES", "CPU_CYCLES:u");
	expect_spelled("A cpu_cycles", "cpu_cycles");
	expect_unmeasured("PMC0 LD_RETIRED", "does not have");
	expect_unmeasured("PMC0:EDGEDETECT CPU_CYCLES", "edge");
}

#ifdef __x86_64__
/* Each test is a process of its own, so libpfm4 has not started yet. */
static void make_x86(const char *model, const char *libpfm_name)
{
	setenv("LIBPFM_FORCE_PMU", libpfm_name, 1);
	processor.model = model;
	scratch_write(sysfs, DEVICES "cpu/type", "4\n");
	scratch_write(sysfs, DEVICES "cpu/format/event", "config:0-7\n");
	scratch_write(sysfs, DEVICES "cpu/format/umask", "config:8-15\n");
	scratch_write(sysfs, DEVICES "cpu/format/edge", "config:18\n");
	scratch_write(sysfs, DEVICES "cpu/format/inv", "config:23\n");
	scratch_write(sysfs, DEVICES "cpu/format/cmask", "config:24-31\n");
}

static void expect_config(const char *line, uint64_t config, bool kernel)
{
	static struct event_list list;
	struct spelling spelling = spell(line);
	struct ktally_error error;

	cr_assert_null(spelling.unmeasured, "%s: %s", line, spelling.unmeasured);
	cr_assert_eq(event_list_parse(&list, spelling.event, sysfs, &error), 0);
	cr_expect_eq(list.items->encodings->attr.type, PERF_TYPE_RAW);
	cr_expect_eq(list.items->encodings->attr.config, config, "%s", spelling.event);
	cr_expect_eq(list.items->encodings->attr.exclude_kernel, !kernel, "%s", spelling.event);
	event_list_free(&list);
}

Test(spelling, likwid_names_count_user_mode_unless_told)
{
	make_x86("skx", "skx");
	expect_spelled("FIXC0 INSTR_RETIRED_ANY", "instructions:u");
	expect_spelled("FIXC1:KERNEL CPU_CLK_UNHALTED_CORE", "cycles");
	expect_spelled("FIXC2 CPU_CLK_UNHALTED_REF", "ref-cycles:u");
	expect_config("PMC0 FP_ARITH_INST_RETIRED_256B_PACKED_DOUBLE", 0x10c7, false);
	expect_config("pmc0 l1d_replacement", 0x0151, false);
	expect_config("LOADS:KERNEL L1D_REPLACEMENT", 0x0151, true);
	expect_config("PMC0 L1D_M_EVICT", 0x0451, false);
	/* libpfm has this name for L3 misses. */
	expect_config("PMC0 CYCLE_ACTIVITY_CYCLES_LDM_PENDING", 0x100010a3, false);
	expect_unmeasured("PMC0 CPU_CLOCKS_UNHALTED", "unknown event");
	expect_unmeasured("PMC0 L1D_1", "unknown event");
}

Test(spelling, the_counter_says_whose_name_it_is)
{
	make_x86("zen3", "amd64_fam19h_zen3");
	expect_config("PMC0 RETIRED_INSTRUCTIONS", 0xc0, false);
	expect_config("DONE RETIRED_INSTRUCTIONS", 0xc0, true);
	expect_config("PMC1 RETIRED_SSE_AVX_FLOPS_ALL", 0x0f03, false);
	expect_spelled("PMC2 MERGE", "dummy");
	expect_spelled("FIXC1 ACTUAL_CPU_CLOCK", "cycles");
	expect_spelled("FIXC2 MAX_CPU_CLOCK", "msr/mperf/");
}

Test(spelling, other_names_keep_their_meaning)
{
	make_x86("skx", "skx");
	expect_spelled("PMC0 cycles", "cycles");
	expect_spelled("PMC0 page-faults:k", "page-faults:k");
	expect_spelled("PMC0 L1D:REPLACEMENT", "L1D:REPLACEMENT");
	expect_spelled("PMC0 cpu/name=x,event=0x3c/u", "cpu/event=0x3c/u");
	expect_unmeasured("PMC0 page-fault", "did you mean \"page-faults\"");
}

Test(spelling, options_hold_or_the_event_is_unmeasured)
{
	make_x86("skx", "skx");
	expect_config("PMC0:EDGEDETECT UOPS_ISSUED_STALL_CYCLES", 0x184010e, false);
	expect_config("PMC0:THRESHOLD=0x4:INVERT UOPS_ISSUED_ANY", 0x480010e, false);
	expect_config("PMC0:THRESHOLD=0x2 UOPS_ISSUED_STALL_CYCLES", 0x280010e, false);
	expect_config("PMC0:CONFIG=0xc7:UMASK=0x3 GENERIC_EVENT", 0x03c7, false);
	expect_config("PMC0:INVERT L1D:REPLACEMENT", 0x800151, true);
	expect_config("PMC0:EDGEDETECT r3c:u", 0x4003c, false);
	expect_unmeasured("PMC0 GENERIC_EVENT", "config=");
	expect_unmeasured("PMC0:ANYTHREAD UOPS_ISSUED_ANY", "\"any\"");
	expect_unmeasured("PMC0:THRESHOLD=0x100 UOPS_ISSUED_ANY", "does not fit");
	expect_unmeasured("PMC0:MATCH0=0x1 UOPS_ISSUED_ANY", "match0");
	expect_unmeasured("PMC0:INVERT page-faults", "only kernel");
	expect_unmeasured("FIXC0:INVERT INSTR_RETIRED_ANY", "only kernel");
	expect_unmeasured("PMC0:KERNEL cycles:u", "contradicts");
}
#endif
