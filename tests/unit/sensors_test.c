// SPDX-License-Identifier: BSD-2-Clause
/* The drivers that read plain files, and through them the meter of devices. */
#include <criterion/criterion.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices/devices.h"
#include "report/report.h"
#include "support/random.h"
#include "support/scratch.h"

#define RAPL "class/powercap/intel-rapl"
#define HWMON "class/hwmon/hwmon"
#define CPU "devices/system/cpu/"
#define CLOCK(cpu) CPU "cpu" #cpu "/cpufreq/scaling_cur_freq"
#define RANGE 262143328850
#define TOTAL NULL

static char *sysfs;
static struct ktally_options options;
static struct ktally_meter *meter;
static struct ktally_report *report;
static struct ktally_error error;

__attribute__((format(printf, 1, 2))) static const char *text(const char *format, ...)
{
	static char buffers[8][PATH_MAX];
	static unsigned int turn;
	char *buffer = buffers[turn++ % 8];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(buffer, PATH_MAX, format, arguments);
	va_end(arguments);
	return buffer;
}

static void put(const char *path, int64_t number)
{
	scratch_write(sysfs, path, text("%" PRId64 "\n", number));
}

/* Two sockets of two cores, whose ids are 0 and 4. */
static void set_up(void)
{
	sysfs = scratch_create();
	options = (struct ktally_options){.size = sizeof(options), .sysfs = sysfs};
	scratch_write(sysfs, CPU "possible", "0-3\n");
	scratch_write(sysfs, CPU "online", "0-3\n");
	for (int64_t cpu = 0; cpu < 4; cpu++) {
		put(text(CPU "cpu%d/topology/physical_package_id", (int)cpu), cpu / 2);
		put(text(CPU "cpu%d/topology/core_id", (int)cpu), cpu % 2 * 4);
		put(text(CPU "cpu%d/topology/thread_siblings_list", (int)cpu), cpu);
	}
}

static void tear_down(void)
{
	ktally_report_free(report);
	ktally_close(meter);
	scratch_remove(sysfs);
}

TestSuite(sensors, .init = set_up, .fini = tear_down, .timeout = 60);

static void zone(const char *id, const char *name)
{
	scratch_write(sysfs, text(RAPL "%s/name", id), name);
	put(text(RAPL "%s/max_energy_range_uj", id), RANGE);
	put(text(RAPL "%s/energy_uj", id), 0);
}

static void joules(const char *id, int64_t amount)
{
	put(text(RAPL "%s/energy_uj", id), amount * 1000000);
}

static void chip(int number, const char *name, const char *device)
{
	scratch_write(sysfs, text(HWMON "%d/name", number), name);
	if (device)
		cr_assert(!symlink(text("../../%s", device),
				   text("%s/" HWMON "%d/device", sysfs, number)));
}

static void sensor(int number, const char *name, const char *label, int64_t value)
{
	put(text(HWMON "%d/%s_input", number, name), value);
	if (label)
		scratch_write(sysfs, text(HWMON "%d/%s_label", number, name), label);
}

static int open_meter(const char *metrics)
{
	struct ktally_devices_options devices = {.size = sizeof(devices), .metrics = metrics};

	return devices_open(&options, &devices, NULL, NULL, &meter, &error);
}

static void start(const char *metrics, const char *by)
{
	options.by = by;
	cr_assert(!open_meter(metrics), "%s", error.message);
	cr_assert(!ktally_enable(meter, &error), "%s", error.message);
}

static void take(enum ktally_span span)
{
	ktally_report_free(report);
	cr_assert(!ktally_read(meter, span, &report, &error), "%s", error.message);
}

/* A row is named by its keys that are not null, with commas between them. */
static const struct ktally_row *row_named(const char *wanted)
{
	for (size_t i = 0; i < report->row_count; i++) {
		const struct ktally_row *row = ktally_report_row(report, i);
		const char *name = "";

		for (const struct ktally_value *key = row->keys;
		     key < row->keys + report->key_count; key++)
			if (key->type == KTALLY_TEXT)
				name = text("%s,%s", name, key->text);
			else if (key->type == KTALLY_INTEGER)
				name = text("%s,%d", name, (int)key->integer);
		if (!strcmp(name + !!*name, wanted))
			return row;
	}
	cr_assert_fail("no row %s", wanted);
	return NULL;
}

static double value(const char *row, const char *column)
{
	size_t index = report_find_column(report, column);
	const struct ktally_value *found;

	cr_assert_lt(index, report->column_count, "no column %s", column);
	found = &(row ? row_named(row) : ktally_report_total(report))->values[index];
	return value_is_null(found) ? NAN : value_number(found);
}

static void expect(const char *row, const char *column, double wanted)
{
	double got = value(row, column);

	cr_assert(isnan(wanted) ? isnan(got) : fabs(got - wanted) < 1e-7, "%s of %s is %f, not %f",
		  column, row ?: "the total", got, wanted);
}

static void expect_note(const char *part)
{
	for (size_t i = 0; i < report->note_count; i++)
		if (strstr(report->notes[i], part))
			return;
	cr_assert_fail("no note has \"%s\"", part);
}

Test(sensors, zones_add_up_by_socket)
{
	const char *zones[][2] = {
		{":0", "package-1-die-0"},
		{":1", "package-1-die-1"},
		{":2", "package-0-die-0"},
		{":2:0", "core"},
		{":2:1", "uncore"},
		{":1:0", "dram\r\n"},
		{":3", "psys"},
		{":4", "psys-1"},
		{"-mmio:0", "package-0"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(zones); i++)
		zone(zones[i][0], zones[i][1]);
	start(NULL, "socket");
	for (size_t i = 0; i < ARRAY_SIZE(zones); i++)
		joules(zones[i][0], 1 << i);
	take(KTALLY_TOTAL);
	expect("1", "energy_package", 3);
	expect("0", "energy_package", 4);
	expect(TOTAL, "energy_package", 7);
	expect("0", "energy_cores", 8);
	expect("0", "energy_gpu", 16);
	expect("1", "energy_dram", 32);
	expect("0", "energy_dram", NAN);
	expect(TOTAL, "energy_platform", 64);
}

Test(sensors, one_core_of_amd_is_not_all_cores)
{
	zone(":0", "package-0");
	zone(":0:0", "core");
	scratch_write(sysfs, CPU "modalias", "cpu:type:x86,ven0002fam0019mod0011:feature:,0000\n");
	cr_assert_eq(open_meter("energy_cores"), -EOPNOTSUPP);
}

Test(sensors, intervals_add_up_across_wraps)
{
	const int64_t range = 700000001;
	int64_t sum = 0;
	uint64_t seed = 8;

	zone(":0", "package-0");
	put(RAPL ":0/max_energy_range_uj", range);
	start("energy", NULL);
	cr_assert_leq(ktally_poll(meter, &error), 50);
	for (int i = 0; i < 200; i++) {
		int64_t step = (int64_t)(random_next(&seed) % (uint64_t)range);

		sum += step;
		put(RAPL ":0/energy_uj", sum % range);
		take(KTALLY_INTERVAL);
		expect(TOTAL, "energy_package", (double)step / 1e6);
	}
	take(KTALLY_TOTAL);
	expect(TOTAL, "energy_package", (double)sum / 1e6);
}

Test(sensors, pause_and_reset)
{
	zone(":0", "package-0");
	start("energy", NULL);
	joules(":0", 5);
	cr_assert(!ktally_disable(meter, &error));
	joules(":0", 100);
	cr_assert(!ktally_enable(meter, &error));
	joules(":0", 102);
	take(KTALLY_TOTAL);
	expect(TOTAL, "energy_package", 7);
	joules(":0", 110);
	cr_assert(!ktally_reset(meter, &error));
	joules(":0", 113);
	take(KTALLY_TOTAL);
	expect(TOTAL, "energy_package", 3);
}

Test(sensors, bad_energy_is_null_and_no_spike)
{
	const char *bad[] = {"", "12x\n", "-5\n", "999999999999999\n", "0\n"};

	zone(":0", "package-0");
	zone(":1", "package-1");
	joules(":0", 50);
	start("energy", "socket");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		scratch_write(sysfs, RAPL ":0/energy_uj", bad[i]);
		joules(":1", (int64_t)i + 1);
		take(KTALLY_INTERVAL);
		expect("0", "energy_package", NAN);
		expect("1", "energy_package", 1);
		expect(TOTAL, "energy_package", NAN);
		expect_note("intel-rapl:0/energy_uj");
	}
	joules(":0", 2);
	take(KTALLY_INTERVAL);
	expect("0", "energy_package", 2);
}

Test(sensors, root_only_file_names_the_fix)
{
	bool root = geteuid() == 0;
	int err;

	zone(":0", "package-0");
	cr_assert(!chmod(sysfs, 0755));
	cr_assert(!chmod(text("%s/" RAPL ":0/energy_uj", sysfs), 0));
	cr_assert(!root || !seteuid(65534));
	err = open_meter("energy_package");
	cr_assert(!root || !seteuid(0));
	cr_assert_eq(err, -EOPNOTSUPP);
	cr_assert(strstr(error.message, "energy_uj; run as root"), "%s", error.message);
}

Test(sensors, amd_energy_serves_only_where_powercap_does_not)
{
	chip(0, "amd_energy", NULL);
	sensor(0, "energy1", "Ecore000", 0);
	sensor(0, "energy2", "Esocket1", 0);
	start("energy", NULL);
	sensor(0, "energy1", NULL, 1000000);
	sensor(0, "energy2", NULL, 9000000);
	take(KTALLY_TOTAL);
	expect("amd_energy,1", "energy_package", 9);
	expect(TOTAL, "energy_package", 9);
	ktally_close(meter);
	zone(":0", "package-0");
	start("energy", "device");
	take(KTALLY_TOTAL);
	cr_assert_eq(report->row_count, 1);
	expect("powercap", "energy_package", 0);
}

Test(sensors, chips_and_zones_have_their_places)
{
	const char *types[] = {"cpu-thermal", "x86_pkg_temp", "outside"};

	chip(0, "coretemp", "coretemp.1");
	sensor(0, "temp1", "Package id 1\n", 61000);
	sensor(0, "temp6", "Core 4\n", 58500);
	chip(1, "k10temp", "0000:00:19.3");
	sensor(1, "temp1", "Tctl", 70125);
	chip(2, "nvme", "nvme0");
	sensor(2, "temp1", "Composite", 30000);
	chip(3, "nvme", "nvme1");
	sensor(3, "temp1", "Composite", 31000);
	chip(4, "bfperf", NULL);
	sensor(4, "temp1", NULL, 99000);
	chip(5, "cpu_thermal", NULL);
	sensor(5, "temp1", "Other", 40000);
	sensor(5, "temp2", "Other", 41000);
	scratch_write(sysfs, HWMON "6/device/name", "power_meter");
	put(HWMON "6/device/power1_average", 250500000);
	chip(7, "amdgpu", NULL);
	sensor(7, "power1", "PPT", 12000000);
	put(HWMON "7/power1_average", 11000000);
	for (int i = 0; i < 3; i++) {
		scratch_write(sysfs, text("class/thermal/thermal_zone%d/type", i), types[i]);
		put(text("class/thermal/thermal_zone%d/temp", i), -12500);
	}
	start(NULL, NULL);
	take(KTALLY_TOTAL);
	cr_assert_eq(report->row_count, 10);
	expect("coretemp,1,Package id 1", "temperature", 61);
	expect("coretemp,1,3,Core 4", "temperature", 58.5);
	expect("k10temp,1,Tctl", "temperature", 70.125);
	expect("nvme,nvme1 Composite", "temperature", 31);
	expect("cpu_thermal,Other (hwmon5 temp2)", "temperature", 41);
	expect("outside,thermal_zone2", "temperature_max", -12.5);
	expect("power_meter,power1", "sensor_power", 250.5);
	expect("amdgpu,PPT", "sensor_power", 12);
	expect(TOTAL, "temperature", 70.125);
}

Test(sensors, bad_sensors_leave_the_rest)
{
	chip(0, "board", NULL);
	sensor(0, "temp1", NULL, 20000);
	sensor(0, "temp2", NULL, -128000);
	sensor(0, "temp3", NULL, 0);
	put(HWMON "0/temp3_fault", 1);
	cr_assert(!mkfifo(text("%s/" HWMON "0/temp4_input", sysfs), 0600));
	cr_assert(!mkfifo(text("%s/" HWMON "0/temp4_label", sysfs), 0600));
	sensor(0, "temp5", NULL, 90000);
	start("temperature", "block");
	cr_assert(!unlink(text("%s/" HWMON "0/temp5_input", sysfs)));
	take(KTALLY_TOTAL);
	expect(TOTAL, "temperature", 20);
	for (int i = 2; i <= 5; i++) {
		char name[16];

		snprintf(name, sizeof(name), "temp%d", i);
		expect(name, "temperature", NAN);
		expect_note(name);
	}
}

Test(sensors, disks_are_left_alone_between_readings)
{
	int changes = 0;

	chip(0, "drivetemp", NULL);
	sensor(0, "temp1", NULL, 0);
	start("temperature", NULL);
	for (int64_t degrees = 1; degrees <= 50; degrees++) {
		sensor(0, "temp1", NULL, degrees * 1000);
		take(KTALLY_INTERVAL);
		cr_assert_geq(value(TOTAL, "temperature"), 1);
		changes += value(TOTAL, "temperature") == (double)degrees;
	}
	cr_assert_lt(changes, 25);
}

Test(sensors, frequency_of_the_chosen_cpus)
{
	put(CLOCK(0), 5000000);
	put(CLOCK(1), 1000000);
	put(CLOCK(2), 2000000);
	options.cpus = "1-3";
	start("frequency", "cpu");
	take(KTALLY_TOTAL);
	cr_assert_leq(ktally_poll(meter, &error), 50);
	put(CLOCK(1), 3000000);
	take(KTALLY_INTERVAL);
	cr_assert_eq(report->row_count, 3);
	expect("1", "frequency", 3e9);
	expect("1", "frequency_min", 1e9);
	expect("1", "frequency_max", 3e9);
	cr_assert(value("1", "frequency_mean") > 1e9 && value("1", "frequency_mean") < 3e9);
	expect("3", "frequency", NAN);
	expect_note("cpu3/cpufreq/scaling_cur_freq");
	expect(TOTAL, "frequency", 2.5e9);
	take(KTALLY_INTERVAL);
	expect("1", "frequency_min", 3e9);
}
