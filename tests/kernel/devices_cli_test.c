// SPDX-License-Identifier: BSD-2-Clause
/* ktally devices, on a made-up sysfs tree. */
#include <math.h>

#include "plotted.h"

#define DEVICES "devices --sysfs sys "
#define ZONE "sys/class/powercap/intel-rapl:0"
#define SENSOR "sys/class/hwmon/hwmon0"
#define CPUS "sys/devices/system/cpu"

static void put(const char *directory, const char *name, const char *text)
{
	child_output("mkdir -p %s", directory);
	child_output("sh -c 'echo %s > %s/%s'", text, directory, name);
}

static void set_up(void)
{
	sandbox_open();
	put(SENSOR, "name", "board");
	put(SENSOR, "temp1_input", "41500");
	put(ZONE, "name", "package-0");
	put(ZONE, "energy_uj", "1000000");
	put(ZONE, "max_energy_range_uj", "262143328850");
	put(CPUS, "possible", "0");
	put(CPUS, "online", "0");
	put(CPUS "/cpu0/topology", "physical_package_id", "0");
	put(CPUS "/cpu0/topology", "core_id", "0");
	put(CPUS "/cpu0/cpufreq", "scaling_cur_freq", "2400000");
}

TestSuite(devices_cli, .init = set_up, .fini = sandbox_close);

Test(devices_cli, text_and_csv_have_what_the_tree_has)
{
	const char *text = child_output("ktally " DEVICES "-d 100ms");
	const char *csv = child_output("ktally " DEVICES "temperature -d 100ms --format csv");

	expect_contains(text, "41.5 C");
	expect_contains(text, "2.40 GHz");
	expect_contains(text, "power_package");
	expect_contains(csv, "41.5");
	cr_expect_null(strstr(csv, "frequency"));
}

Test(devices_cli, intervals_come_until_a_signal)
{
	struct run *run = run_start(DEVICES "frequency temperature --by cpu -I 100");

	for (int i = 0; i < 2; i++)
		expect_equal(llround(printed_real(printed_row(run_next_interval(run), "cpu=0"),
						  "frequency")),
			     2400000000);
	expect_equal(
		llround(printed_real(printed_row(run_stop(run), "cpu=null"), "temperature") * 10),
		415);
}

Test(devices_cli, command_sets_the_window_and_the_status)
{
	json_object *report =
		run_finish(run_start(DEVICES "energy --by socket -- sh -c 'echo 8000000 1<> " ZONE
					     "/energy_uj; sleep 0.1; exit 7'"),
			   7);

	expect_equal(
		llround(printed_real(printed_row(report, "socket=0"), "energy_package") * 1000),
		7000);
}

Test(devices_cli, bad_usage_is_explained)
{
	run_expect_refusal(2, "belong to no task", "ktally " DEVICES "--container web");
	run_expect_refusal(2, "belong to no task", "ktally " DEVICES "-a");
	run_expect_refusal(2, "belong to no task", "ktally " DEVICES "--by container");
	run_expect_refusal(2, "temperature", "ktally " DEVICES "temperatur");
	run_expect_refusal(2, "name is empty", "ktally " DEVICES ",");
	run_expect_refusal(2, "cannot sort", "ktally " DEVICES "--sort nothing");
	run_expect_refusal(2, "\"devices\"", "ktally list device");
}

Test(devices_cli, strict_fails_on_an_absent_metric)
{
	expect_unmeasured(
		run_finish(run_start(DEVICES "temperature dram_read -d 100ms --strict"), 125),
		"dram_read");
}

Test(devices_cli, help_leaves_out_targets)
{
	const char *help = child_output("ktally devices --help");

	expect_contains(help, "--bdf");
	cr_expect_null(strstr(help, "--container"));
}

Test(devices_cli, list_takes_a_pattern)
{
	json_object *report = run_once("ktally list devices 'temp*' --sysfs sys");

	expect_equal(printed_count(report, "*"), 1);
	expect_contains(json_object_to_json_string(printed_row(report, "metric=temperature")),
			"\"yes\"");
}

Test(devices_cli, scope_names_curves_by_place)
{
	const char *script =
		child_output("ktally scope " DEVICES "-I 100 -d 300ms --format gnuplot");

	expect_equal(llround(plotted_peak(plotted_curve(script, "board")) * 10), 415);
	expect_equal(llround(plotted_peak(plotted_curve(script, "cpu 0"))), 2400000000);
	cr_expect_null(strstr(script, "temperature_max"));
}

Test(devices_cli, saved_json_reads_back)
{
	const char *text;

	child_output("ktally " DEVICES "-d 100ms --format json -o saved.json");
	text = child_output("ktally report saved.json");
	expect_contains(text, "41.5 C");
	expect_contains(text, "2.40 GHz");
	expect_contains(text, "\n\n");
}
