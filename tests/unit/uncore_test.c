// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "devices/devices.h"
#include "support/fake_pmu.h"
#include "support/scratch.h"

#define MIB_PER_LINE "6.103515625e-5"
#define FIELDS(event, umask) "format/event", "config:" event, "format/umask", "config:" umask
#define ALIAS(name, terms, scale, unit)                                                            \
	"events/" name, terms, "events/" name ".scale", scale, "events/" name ".unit", unit
#define RAPL(name, terms) ALIAS(name, terms, "2.3283064365386962890625e-10", "Joules")

static char *sysfs;
static struct fake_perf perf;
static struct ktally_meter *meter;
static struct ktally_report *report;
static struct ktally_error error;

/* Every event has its own rate, and CPUs from 4 on, the second socket, have twice that. */
static uint64_t rate(const struct perf_event_attr *attr, int cpu)
{
	return (attr->config & 0xffffffffff) * (cpu < 4 ? 100 : 200);
}

static void set_up(void)
{
	sysfs = scratch_create();
	perf.rate = rate;
}

static void tear_down(void)
{
	ktally_report_free(report);
	ktally_close(meter);
	scratch_remove(sysfs);
}

TestSuite(uncore, .init = set_up, .fini = tear_down);

static void make_cpus(const char *model, int nodes_per_socket)
{
	char text[128];

	fake_topology(sysfs, 2, nodes_per_socket, 4);
	snprintf(text, sizeof(text),
		 "cpu:type:x86,%s:feature:,0000,0001,0002,0003,0004,0005,0006\n", model);
	scratch_write(sysfs, "devices/system/cpu/modalias", text);
}

static void make_ice_lake(void)
{
	make_cpus("ven0000fam0006mod006A", 1);
	for (int i = 0; i < 2; i++) {
		fake_pmu(sysfs, i ? "uncore_imc_1" : "uncore_imc_0", 20 + i, "0,4",
			 FIELDS("0-7", "8-15"),
			 ALIAS("cas_count_read", "event=0x04,umask=0x0f", MIB_PER_LINE, "MiB"),
			 ALIAS("cas_count_write", "event=0x04,umask=0x30", MIB_PER_LINE, "MiB"),
			 NULL);
		fake_pmu(sysfs, i ? "uncore_cha_1" : "uncore_cha_0", 30 + i, "0,4",
			 FIELDS("0-7", "8-15,32-57"), NULL);
	}
	fake_pmu(sysfs, "uncore_imc_free_running_0", 25, "0,4", FIELDS("0-7", "8-15"), NULL);
	fake_pmu(sysfs, "uncore_upi_0", 40, "0,4", FIELDS("0-7", "8-15,32-55"), NULL);
	fake_pmu(sysfs, "power", 50, "0,4", "format/event", "config:0-7",
		 RAPL("energy-pkg", "event=0x02"), RAPL("energy-psys", "event=0x05"), NULL);
	fake_pmu(sysfs, "msr", 60, NULL, "format/event", "config:0-63", "events/aperf",
		 "event=0x01", NULL);
}

static void make_amd(const char *model)
{
	make_cpus(model, 2);
	fake_pmu(sysfs, "amd_df", 20, "0,4", FIELDS("0-7,32-35,59-60", "8-15"), NULL);
	fake_pmu(sysfs, "amd_l3", 30, "0,2,4,6", FIELDS("0-7", "8-15"), NULL);
}

static int try_open(const char *metrics, const char *events)
{
	struct ktally_options options = {.size = sizeof(options), .sysfs = sysfs};
	struct ktally_devices_options devices = {
		.size = sizeof(devices), .metrics = metrics, .events = events};

	return devices_open(&options, &devices, fake_perf_open, &perf, &meter, &error);
}

static void read_interval(void)
{
	ktally_report_free(report);
	cr_assert_eq(ktally_read(meter, KTALLY_INTERVAL, &report, &error), 0, "%s", error.message);
}

static void measure(const char *metrics, const char *events)
{
	cr_assert_eq(try_open(metrics, events), 0, "%s", error.message);
	cr_assert_eq(ktally_enable(meter, &error), 0);
	read_interval();
}

static size_t column(const char *name)
{
	for (size_t i = 0; ktally_report_column(report, i); i++)
		if (!strcmp(ktally_report_column(report, i)->name, name))
			return i;
	cr_assert_fail("no column %s", name);
	return 0;
}

/* A place is a row's keys that are not null, with a space after each. NULL is the total. */
static const struct ktally_row *row_at(const char *place)
{
	const struct ktally_row *row;

	for (size_t i = 0; place && (row = ktally_report_row(report, i)); i++) {
		char text[256] = "", *end = text;

		for (size_t key = 0; ktally_report_key(report, key); key++)
			if (row->keys[key].type == KTALLY_TEXT)
				end += sprintf(end, "%s ", row->keys[key].text);
			else if (row->keys[key].type == KTALLY_INTEGER)
				end += sprintf(end, "%s=%d ", ktally_report_key(report, key)->name,
					       (int)row->keys[key].integer);
		if (!strcmp(text, place))
			return row;
	}
	cr_assert_null(place, "no row %s", place);
	return ktally_report_total(report);
}

static void expect(const char *place, const char *name, double expected)
{
	struct ktally_value value = row_at(place)->values[column(name)];

	cr_assert_eq(value.type, KTALLY_REAL, "%s", name);
	cr_expect(fabs(value.real / expected - 1) < 1e-9, "%s is %g, not %g", name, value.real,
		  expected);
}

static void expect_null(const char *name, const char *mention)
{
	const char *reason = ktally_report_column(report, column(name))->unmeasured ?: "";

	cr_expect_eq(row_at(NULL)->values[column(name)].type, KTALLY_NULL);
	cr_expect(strstr(reason, mention), "%s: %s", name, reason);
}

static void expect_refusal(const char *metrics, const char *events, const char *mention)
{
	cr_assert_lt(try_open(metrics, events), 0, "%s", events ?: metrics);
	cr_expect(strstr(error.message, mention), "%s", error.message);
}

Test(uncore, intel_memory_shares_one_group_per_channel)
{
	make_ice_lake();
	measure("dram", NULL);
	cr_expect_eq(perf.count, 8);
	cr_expect_eq(fake_perf_find(&perf, 21, 0x0f04, 4)->leader,
		     fake_perf_find(&perf, 21, 0x3004, 4)->leader);
	expect("uncore_imc socket=1 numa=1 channel=1 ", "dram_read_bw", 0x0f04 * 200 * 64.0);
	expect("uncore_imc socket=0 numa=0 channel=0 ", "dram_write_bw", 0x3004 * 100 * 64.0);
	expect(NULL, "dram_total_bw", (0x0f04 + 0x3004) * 600 * 64.0);
}

Test(uncore, intel_links_cache_and_energy)
{
	make_ice_lake();
	measure("link,l3,energy", NULL);
	expect("uncore_upi socket=0 numa=0 link0 ", "link_tx_bw", 0x0f02 * 100 * 64.0 / 9);
	expect(NULL, "link_rx_bw", 0x0f03 * 300 * 64.0 / 9);
	expect("uncore_cha socket=0 numa=0 ", "l3_misses_rate", 0xfe00000135p0 * 200);
	cr_expect(fake_perf_find(&perf, 31, 0xc001ff00000135, 4));
	expect("power socket=1 numa=1 ", "power_package", 2 * 200 * 0x1p-32);
	expect(NULL, "power_platform", 5 * 100 * 0x1p-32);
}

Test(uncore, raw_codes_are_not_used_on_an_unknown_model)
{
	make_ice_lake();
	make_cpus("ven0000fam0013mod0001", 1);
	measure("link,l3,dram", NULL);
	cr_expect_eq(perf.count, 8);
	expect_null("link_tx", "no device");
}

Test(uncore, intel_client_memory)
{
	make_cpus("ven0000fam0006mod009A", 1);
	fake_pmu(sysfs, "uncore_imc_0", 20, "0", FIELDS("0-7", "8-15"), NULL);
	fake_pmu(sysfs, "uncore_imc_free_running_0", 21, "0", FIELDS("0-7", "8-15"),
		 ALIAS("data_read", "event=0xff,umask=0x20", MIB_PER_LINE, "MiB"),
		 ALIAS("data_write", "event=0xff,umask=0x30", MIB_PER_LINE, "MiB"), NULL);
	measure("dram_total", NULL);
	expect(NULL, "dram_total_bw", (0x20ff + 0x30ff) * 100 * 64.0);
}

Test(uncore, zen_3_takes_turns_and_gives_only_the_total)
{
	static const uint64_t channels[] = {0x3807,	 0x3847,      0x3887,	   0x38c7,
					    0x100003807, 0x100003847, 0x100003887, 0x1000038c7};
	double seconds;

	make_amd("ven0002fam0019mod0001");
	perf.waiting = 0.5;
	measure("dram,link,l3", NULL);
	for (size_t i = 0; i < 8; i++) {
		const struct fake_event *event = fake_perf_find(&perf, 20, channels[i], 4);

		cr_assert(event && &perf.events[event->leader] == event);
	}
	expect("amd_df socket=1 channel=4 ", "dram_total_bw", 0x100003807p0 * 200 * 64);
	expect("amd_df socket=0 link1 ", "link_tx_bw", 0x800000207p0 * 100 * 32);
	expect("amd_l3 socket=1 numa=3 cache3 ", "l3_references_rate", 0xff04 * 200);
	expect(NULL, "l3_misses_rate", 0x0104 * 600);
	expect_null("dram_read", "use dram_total");
	cr_expect_eq(row_at(NULL)->coverage[column("dram_total")], 0.5);
	/* Scaled up to whole seconds from the halves that were counted. */
	seconds = (double)row_at(NULL)->values[column("l3_misses")].integer / (0x0104 * 600);
	cr_expect(seconds >= 1 && seconds == round(seconds), "%g", seconds);
}

Test(uncore, zen_4_numbers_channels_within_each_socket)
{
	make_amd("ven0002fam0019mod0011");
	for (int i = 0; i < 24; i++) {
		char name[32];

		snprintf(name, sizeof(name), "amd_umc_%d", i);
		fake_pmu(sysfs, name, 100 + i, i < 12 ? "0" : "4", "format/event", "config:0-7",
			 "format/rdwrmask", "config:8-9", NULL);
	}
	measure("dram", NULL);
	cr_expect_eq(perf.count, 48);
	cr_expect(fake_perf_find(&perf, 112, 0x20a, 4));
	expect("amd_umc socket=1 channel=11 ", "dram_read_bw", 0x10a * 200 * 64.0);
	expect(NULL, "dram_write_bw", 0x20a * 12 * 300 * 64.0);
}

Test(uncore, events_sum_their_instances_in_the_unit_of_sysfs)
{
	make_ice_lake();
	measure(NULL, "IMC/CAS_count_read,name=a/,uncore_imc*/cas_count_read,name=b/,"
		      "uncore_imc_1/event=4,umask=3,name=c/,msr/aperf/");
	expect("uncore_imc socket=1 numa=1 ", "a_rate", 0x0f04 * 400 * 64.0 / (1 << 20));
	cr_expect_str_eq(ktally_report_column(report, column("a"))->unit, "MiB");
	expect(NULL, "b_rate", 0x0f04 * 600 * 64.0 / (1 << 20));
	expect(NULL, "c_rate", 0x0304 * 300);
	expect("msr socket=1 numa=1 core=5 cpu=5 ", "msr/aperf/_rate", 200);
	cr_expect_eq(perf.count, 4 + 2 + 8);
}

Test(uncore, bad_events_name_the_fix)
{
	make_ice_lake();
	expect_refusal(NULL, "uncore_icm/cas_count_read/", "did you mean \"uncore_imc\"");
	expect_refusal(NULL, "imc/cas_count_raed/", "did you mean \"cas_count_read\"");
	expect_refusal(NULL, "imc/event=256/", "does not fit");
	expect_refusal(NULL, "imc/cas_count_read", "write PMU/EVENT/");
	expect_refusal(NULL, "imc/cas_count_read/u", "no modifier");
	expect_refusal(NULL, "imc/event=1,name=x/,imc/event=2,name=x/", "another name=");
	perf.refusal = EACCES;
	expect_refusal("dram", NULL, "CAP_PERFMON");
}

Test(uncore, garbled_files_spoil_only_their_metric)
{
	make_ice_lake();
	fake_pmu(sysfs, "power", 50, "0,4", "events/energy-pkg.scale", "2.3e-10x", NULL);
	fake_pmu(sysfs, "uncore_upi_0", 40, "junk", NULL);
	measure("energy,link,dram", NULL);
	expect_null("energy_package", "garbled");
	expect_null("link_tx", "cpumask");
	expect(NULL, "dram_read_bw", 0x0f04 * 600 * 64.0);
}

Test(uncore, event_without_a_turn_is_null)
{
	make_ice_lake();
	perf.waiting = 1;
	measure("dram_read", NULL);
	expect_null("dram_read", "no turn");
}

Test(uncore, frozen_event_is_null_and_is_opened_again)
{
	make_ice_lake();
	perf.frozen_after = 1;
	measure("dram_read", NULL);
	expect_null("dram_read", "offline");
	perf.frozen_after = 0;
	read_interval();
	read_interval();
	expect(NULL, "dram_read_bw", 0x0f04 * 600 * 64.0);
}
