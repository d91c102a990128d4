// SPDX-License-Identifier: BSD-2-Clause
/* Groups that devices feed, on a made-up sysfs tree whose values the tests change. */
#include <math.h>

#include "plotted.h"

#define ZONE "sys/class/powercap/intel-rapl:%d"
#define HWMON "sys/class/hwmon/hwmon%d"
#define SOCKET "cgroup=null socket=%d"

/* In place and of one length, so that a reader never sees an empty file. */
static void set_number(const char *path, long number)
{
	FILE *file = fopen(path, "r+") ?: fopen(path, "w");

	cr_assert_not_null(file);
	fprintf(file, "%ld\n", number);
	cr_assert_eq(fclose(file), 0);
}

static void set_joules(int socket, long joules)
{
	set_number(sandbox_text(ZONE "/energy_uj", socket), (1000 + joules) * 1000000);
}

static void set_degrees(int hwmon, long degrees)
{
	set_number(sandbox_text(HWMON "/temp1_input", hwmon), degrees * 1000);
}

static void add_sensor(int hwmon, const char *name, const char *label, long degrees)
{
	sandbox_mkdir(sandbox_text(HWMON, hwmon));
	sandbox_write(sandbox_text(HWMON "/name", hwmon), "%s\n", name);
	sandbox_write(sandbox_text(HWMON "/temp1_label", hwmon), "%s\n", label);
	set_degrees(hwmon, degrees);
}

static void set_up(void)
{
	sandbox_open();
	for (int socket = 0; socket < 2; socket++) {
		sandbox_mkdir(sandbox_text(ZONE, socket));
		sandbox_write(sandbox_text(ZONE "/name", socket), "package-%d\n", socket);
		set_number(sandbox_text(ZONE "/max_energy_range_uj", socket), 262143328850);
		set_joules(socket, 0);
	}
	add_sensor(2, "nvme", "Composite", 90);
}

TestSuite(device_groups, .init = set_up, .fini = sandbox_close);

static void expect_real(json_object *row, const char *column, double expected)
{
	double value = printed_real(row, column);

	cr_expect(fabs(value - expected) <= 1e-6 * expected, "%s is %g, not %g", column, value,
		  expected);
}

Test(device_groups, sockets_have_rows_beside_a_cgroup)
{
	struct child *actor = actor_start("join %s", sandbox_cgroup("web"));
	struct run *run =
		run_start("count --sysfs sys --cgroup $CG --by cgroup --top 1 -e " CALLS
			  " -g ENERGY,MEM --metric 'each=device:energy_package/" CALLS "'");
	json_object *report, *web, *total;

	actor_do(actor, "calls 100");
	set_joules(0, 30);
	set_joules(1, 20);
	report = run_stop(run);
	web = printed_row(report, "cgroup=$CG/web");
	total = printed_member(report, "total");
	expect_real(printed_row(report, SOCKET, 0), "ENERGY.Package energy [J]", 30);
	expect_real(printed_row(report, SOCKET, 1), "ENERGY.Package energy [J]", 20);
	expect_real(total, "ENERGY.Package power [W]", 50e9 / (double)printed_duration_ns(report));
	expect_real(total, "each", 0.5);
	expect_equal(printed_value(web, CALLS), 100);
	cr_expect(printed_is_null(web, "device:energy_package") && printed_is_null(web, "each"));
	cr_expect(printed_is_null(printed_row(report, SOCKET, 0), CALLS));
	expect_contains(expect_unmeasured(report, "MEM.Total volume [GB]"), "device");
}

Test(device_groups, temperature_is_of_the_cpus_if_they_have_sensors)
{
	json_object *report = run_report("count --sysfs sys -g TEMP -- true");
	struct run *run;

	expect_real(printed_row(report, "socket=none"), "Temperature [C]", 90);
	add_sensor(0, "coretemp", "Package id 0", 40);
	add_sensor(1, "coretemp", "Package id 1", 50);
	run = run_start("count --sysfs sys -g TEMP --cgroup $CG");
	set_degrees(0, 65);
	report = run_stop(run);
	expect_equal(printed_count(report, "*"), 2);
	expect_real(printed_row(report, "socket=1"), "Temperature [C]", 50);
	expect_real(printed_member(report, "total"), "Temperature [C]", 65);
}

Test(device_groups, perfscope_dumps_a_socket_at_its_first_cpu)
{
	const char *dump;

	need_two_cpus();
	add_sensor(0, "coretemp", "Package id 0", 40);
	add_sensor(1, "coretemp", "Package id 1", 40);
	dump = child_output(
		"ktally perfscope --sysfs sys --command-only -d -g TEMP -t 50ms -c %d,%d "
		"sleep 0.2",
		sandbox.first_cpu, sandbox.last_cpu);
	/* The two CPUs may be on one socket or on two. */
	cr_expect(strstr(dump, " 40 0\n") || strstr(dump, " 40 40\n"), "%s", dump);
}

Test(device_groups, likwids_names_are_read_and_timed_by_the_clock_in_syscalls)
{
	struct run *run;
	json_object *report;

	sandbox_write("PWR.txt", "EVENTSET\nPWR0 PWR_PKG_ENERGY\n\nMETRICS\nPower PWR0/time\n");
	run = run_start("syscalls --sysfs sys -g PWR.txt --cgroup $CG");
	set_joules(1, 8);
	report = run_stop(run);
	expect_real(printed_row(report, "socket=1"), "Power",
		    8e9 / (double)printed_duration_ns(report));
}

Test(device_groups, text_has_a_table_of_sockets)
{
	const char *text = child_output("ktally count --sysfs sys -g ENERGY,CPU -- true");
	const char *tasks = strstr(text, "\ntrue");

	expect_contains(text, "group ENERGY\n");
	expect_contains(text, "\nsocket ");
	cr_expect(tasks && tasks > strstr(text, "\n1 "), "%s", text);
	cr_expect_null(strstr(text, "(none)"), "%s", text);
}

Test(device_groups, scope_plots_sockets_beside_tasks)
{
	const char *script;

	sandbox_write("burn", "sleep 0.2; printf 1007000000 1<>" ZONE "/energy_uj; sleep 0.2\n", 0);
	script = child_output(
		"ktally scope --sysfs sys -g ENERGY -g CPU -I 100 --format gnuplot -- sh burn");
	cr_expect_gt(plotted_peak(plotted_curve(script, "socket 0")), 0);
	cr_expect_eq(plotted_peak(plotted_curve(script, "socket 1")), 0);
	cr_expect_gt(plotted_peak(plotted_curve(script, "sh")), 0);
}

Test(device_groups, memory_bandwidth_of_a_bluefield)
{
	json_object *report, *total;
	struct child *card;
	double expected;

	if (access("/dev/fuse", R_OK | W_OK))
		cr_skip_test("there is no /dev/fuse for the simulator");
	sandbox_mkdir("card");
	card = child_start("bluefield card");
	cr_assert_str_eq(child_line(card, &card->out) ?: "", "ready");
	report = run_report("devices --sysfs card dram_total -d 0.3");
	expected = printed_real(printed_member(report, "total"), "dram_total_bw") / 1e6;
	report = run_report("count --sysfs card -g MEM,CPU -- sleep 1");
	total = printed_member(report, "total");
	cr_expect_gt(expected, 0);
	expect_between(llround(printed_real(total, "MEM.Total bandwidth [MB/s]")),
		       llround(expected * 0.9), llround(expected * 1.1));
	expect_equal(printed_count(report, "target=null"), 1);
	cr_expect_gt(printed_total(report, "task-clock"), 0);
}
