// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "pmu/topology.h"
#include "support/random.h"
#include "support/scratch.h"

static char *sysfs;
static struct topology topology;
static struct ktally_error error;

static void write_cpu(int cpu, const char *socket, const char *siblings, const char *cluster)
{
	const char *files[][2] = {{"physical_package_id", socket},
				  {"thread_siblings_list", siblings},
				  {"cluster_id", cluster}};
	char path[128];

	for (int i = 0; i < 3; i++) {
		snprintf(path, sizeof(path), "devices/system/cpu/cpu%d/topology/%s", cpu,
			 files[i][0]);
		scratch_write(sysfs, path, files[i][1]);
	}
}

/* Two sockets of two cores, whose threads are numbered side by side. CPU 6 is offline. */
static void make_machine(void)
{
	sysfs = scratch_create();
	scratch_write(sysfs, "devices/system/cpu/possible", "0-7\n");
	scratch_write(sysfs, "devices/system/cpu/online", "0-5,7\n");
	scratch_write(sysfs, "devices/system/node/online", "0-2\n");
	scratch_write(sysfs, "devices/system/node/node0/cpulist", "0-3\n");
	scratch_write(sysfs, "devices/system/node/node1/cpulist", "\n");
	scratch_write(sysfs, "devices/system/node/node2/cpulist", "4-5,7\n");
	write_cpu(0, "36\n", "0-1\n", "0\n");
	write_cpu(1, "36\n", "0-1\n", "0\n");
	write_cpu(2, "36\n", "2-3\n", "8\n");
	write_cpu(3, "36\n", "2-3\n", "8\n");
	write_cpu(4, "8442\n", "4-5\n", "65535\n");
	write_cpu(5, "8442\n", "4-5\n", "65535\n");
	write_cpu(7, "8442\n", "7\n", "-1\n");
	cr_assert_eq(topology_load(&topology, sysfs, &error), 0, "%s", error.message);
}

static void remove_machine(void)
{
	topology_free(&topology);
	scratch_remove(sysfs);
}

TestSuite(cpu_list, .init = make_machine, .fini = remove_machine);

static void expect_cpus(const char *typed, const char *expected)
{
	struct cpu_list list;
	char text[64];

	cr_assert_eq(cpu_list_parse(&list, typed, &topology, &error), 0, "%s", error.message);
	cpu_list_format(&list, text, sizeof(text));
	cr_expect(strcmp(text, expected) == 0, "%s gave %s, not %s", typed, text, expected);
}

static void expect_refusal(const char *typed, const char *words)
{
	struct cpu_list list;

	cr_assert_eq(cpu_list_parse(&list, typed, &topology, &error), -EINVAL, "%s", typed);
	cr_expect(strstr(error.message, words), "%s: %s", typed, error.message);
}

static void expect_place(int cpu, struct cpu_place expected)
{
	cr_expect_arr_eq(&topology.places[cpu], &expected, sizeof(expected), "CPU %d", cpu);
}

Test(cpu_list, plain_lists)
{
	expect_cpus("0-3,7", "0-3,7");
	expect_cpus(" 3 , 1 - 2,3\r\n", "1-3");
}

Test(cpu_list, domains_put_physical_cores_first)
{
	expect_cpus("S0:0-1", "0,2");
	expect_cpus("s0:2-3", "1,3");
	expect_cpus("S1:0-1", "4,7");
	expect_cpus("N:0-3", "0,2,4,7");
	expect_cpus("M2:2@S0:0,1", "0,2,5");
	expect_cpus("S1", "4-5,7");
}

Test(cpu_list, absent_cpus_are_named)
{
	expect_refusal("5-7", "CPU 6 is offline; online CPUs are 0-5,7");
	expect_refusal("8", "CPU 8 does not exist");
	expect_refusal("0-99999999999999999999", "does not exist");
	expect_refusal("S1:3", "from 0 to 2");
	expect_refusal("S2:0", "no such domain");
	expect_refusal("M1:0", "no such domain");
}

Test(cpu_list, bad_syntax)
{
	const char *const texts[] = {"", ",", "1,", "-1", "3-1", "1 2", "0x1", "S:0", "N:", "N:0@"};

	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
		expect_refusal(texts[i], "write it like");
}

Test(cpu_list, places)
{
	cr_expect_eq(topology.cpu_count, 8);
	expect_place(3, (struct cpu_place){.core = 2, .cluster = 8, .numa = 0, .socket = 36});
	expect_place(5, (struct cpu_place){.core = 4, .cluster = -1, .numa = 2, .socket = 8442});
	expect_place(6, (struct cpu_place){-1, -1, -1, -1});
}

Test(cpu_list, a_late_cpu_joins_its_sibling_and_a_gone_one_keeps_its_place)
{
	scratch_write(sysfs, "devices/system/cpu/online", "0-2,4-7\n");
	scratch_write(sysfs, "devices/system/node/node2/cpulist", "4-7\n");
	write_cpu(6, "8442\n", "6-7\n", "-1\n");
	cr_assert_eq(topology_refresh(&topology, sysfs, &error), 0);
	expect_place(6, topology.places[7]);
	cr_expect_eq(topology.places[3].core, 2);
	expect_cpus("N", "0-2,4-7");
}

Test(cpu_list, missing_sysfs_is_an_error)
{
	struct topology none;

	cr_expect_eq(topology_load(&none, "/nonexistent", &error), -EOPNOTSUPP);
	cr_expect(strstr(error.message, "mount sysfs"));
}

Test(cpu_list, formatting_then_parsing_gives_the_same_set)
{
	struct topology large = {.cpu_count = MAX_CPUS};
	static char text[MAX_CPUS * 5];
	uint64_t seed = 1;

	memset(&large.online, 0xff, sizeof(large.online));
	for (uint64_t round = 0; round < 100; round++) {
		struct cpu_list list = {0}, parsed;
		char cut[8];
		int count = 0;

		for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
			cpu_list_set(&list, cpu, random_next(&seed) % 100 <= round);
			count += cpu_list_has(&list, cpu);
		}
		cr_assert_eq(cpu_list_count(&list), count);
		cpu_list_format(&list, text, sizeof(text));
		cr_assert_eq(cpu_list_parse(&parsed, text, &large, &error), 0);
		cr_assert_arr_eq(&parsed, &list, sizeof(list));
		cr_assert_eq(strncmp(cpu_list_format(&list, cut, sizeof(cut)), text, 7), 0);
	}
}

Test(cpu_list, any_text_gives_online_cpus_or_a_refusal)
{
	static const char alphabet[] = "0011237-,:@NSM ";
	uint64_t seed = 2;
	int accepted = 0;

	for (int round = 0; round < 5000; round++) {
		size_t length = 1 + random_next(&seed) % 6;
		struct cpu_list list;
		char text[8] = "";
		int err;

		for (size_t i = 0; i < length; i++)
			text[i] = alphabet[random_next(&seed) % (sizeof(alphabet) - 1)];
		err = cpu_list_parse(&list, text, &topology, &error);
		cr_assert(err == 0 || err == -EINVAL, "%s", text);
		if (err)
			continue;
		accepted++;
		cr_assert(cpu_list_count(&list) > 0, "%s", text);
		cr_assert_eq(list.bits[0] & ~topology.online.bits[0], 0, "%s", text);
	}
	cr_expect_gt(accepted, 100);
}

static void expect_order(const char *typed, const char *expected)
{
	static struct cpu_order order;
	char text[64] = "";

	cr_assert_eq(cpu_order_parse(&order, typed, &topology, &error), 0, "%s", error.message);
	for (int i = 0; i < order.count; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%d ", order.cpus[i]);
	cr_expect_str_eq(text, expected, "%s gave %s", typed, text);
}

Test(cpu_list, order_is_as_typed)
{
	expect_order("7,1-3,1", "7 1 2 3 1 ");
	expect_order("S0:0-3", "0 2 1 3 ");
	expect_order("S1@S0:3,0@2", "4 7 5 3 0 2 ");
}

Test(cpu_list, order_has_a_limit)
{
	static struct cpu_order order;
	static char typed[MAX_CPUS + 8];

	for (size_t i = 0; i < MAX_CPUS; i += 4)
		snprintf(typed + i, 5, "0-3,");
	snprintf(typed + MAX_CPUS, 2, "0");
	cr_expect_eq(cpu_order_parse(&order, typed, &topology, &error), -E2BIG);
	typed[MAX_CPUS - 1] = '\0';
	cr_expect_eq(cpu_order_parse(&order, typed, &topology, &error), 0);
	cr_expect_eq(order.count, MAX_CPUS);
}

Test(pin, keeps_this_thread_on_one_cpu)
{
	int cpu = sched_getcpu();
	cpu_set_t allowed;
	char text[16];

	snprintf(text, sizeof(text), "%d", cpu);
	cr_assert_eq(ktally_pin(0, text, &error), 0, "%s", error.message);
	cr_assert_eq(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	cr_expect(CPU_COUNT(&allowed) == 1 && CPU_ISSET((size_t)cpu, &allowed));
	cr_expect_eq(ktally_pin(0, "9000", &error), -EINVAL);
	cr_expect_eq(ktally_pin(INT32_MAX, text, &error), -ESRCH);
}
