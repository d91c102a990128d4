// SPDX-License-Identifier: BSD-2-Clause
#include "metrics/builtin.h"

#include <strings.h>

#include "base/embed.h"

EMBED(branch_txt, "loader/metrics/groups/branch.txt");
EMBED(branch_arm_txt, "loader/metrics/groups/branch_arm.txt");
EMBED(cache_txt, "loader/metrics/groups/cache.txt");
EMBED(clock_txt, "loader/metrics/groups/clock.txt");
EMBED(cpu_txt, "loader/metrics/groups/cpu.txt");
EMBED(energy_txt, "loader/metrics/groups/energy.txt");
EMBED(faults_txt, "loader/metrics/groups/faults.txt");
EMBED(flops_dp_intel_txt, "loader/metrics/groups/flops_dp_intel.txt");
EMBED(flops_sp_intel_txt, "loader/metrics/groups/flops_sp_intel.txt");
EMBED(flops_v1_txt, "loader/metrics/groups/flops_v1.txt");
EMBED(flops_zen_txt, "loader/metrics/groups/flops_zen.txt");
EMBED(io_txt, "loader/metrics/groups/io.txt");
EMBED(ipc_txt, "loader/metrics/groups/ipc.txt");
EMBED(l2_arm_txt, "loader/metrics/groups/l2_arm.txt");
EMBED(l2_icx_txt, "loader/metrics/groups/l2_icx.txt");
EMBED(l2_skx_txt, "loader/metrics/groups/l2_skx.txt");
EMBED(l2_spr_txt, "loader/metrics/groups/l2_spr.txt");
EMBED(l2_zen_txt, "loader/metrics/groups/l2_zen.txt");
EMBED(l3_arm_txt, "loader/metrics/groups/l3_arm.txt");
EMBED(l3_icx_txt, "loader/metrics/groups/l3_icx.txt");
EMBED(l3_skx_txt, "loader/metrics/groups/l3_skx.txt");
EMBED(l3_spr_txt, "loader/metrics/groups/l3_spr.txt");
EMBED(l3_zen2_txt, "loader/metrics/groups/l3_zen2.txt");
EMBED(l3_zen3_txt, "loader/metrics/groups/l3_zen3.txt");
EMBED(mem_txt, "loader/metrics/groups/mem.txt");
EMBED(net_txt, "loader/metrics/groups/net.txt");
EMBED(numa_icx_txt, "loader/metrics/groups/numa_icx.txt");
EMBED(numa_kunpeng_txt, "loader/metrics/groups/numa_kunpeng.txt");
EMBED(numa_skx_txt, "loader/metrics/groups/numa_skx.txt");
EMBED(numa_spr_txt, "loader/metrics/groups/numa_spr.txt");
EMBED(numa_zen_txt, "loader/metrics/groups/numa_zen.txt");
EMBED(qpi_txt, "loader/metrics/groups/qpi.txt");
EMBED(sched_txt, "loader/metrics/groups/sched.txt");
EMBED(temp_txt, "loader/metrics/groups/temp.txt");
EMBED(tlb_arm_txt, "loader/metrics/groups/tlb_arm.txt");
EMBED(tlb_skx_txt, "loader/metrics/groups/tlb_skx.txt");
EMBED(tlb_spr_txt, "loader/metrics/groups/tlb_spr.txt");
EMBED(tlb_zen2_txt, "loader/metrics/groups/tlb_zen2.txt");
EMBED(tlb_zen3_txt, "loader/metrics/groups/tlb_zen3.txt");

#define ON(model, name, text)                                                                      \
	{                                                                                          \
		name, model, text                                                                  \
	}
#define ON_THREE(a, b, c, ...) ON(a, __VA_ARGS__), ON(b, __VA_ARGS__), ON(c, __VA_ARGS__)
#define ON_INTEL(name, text) ON_THREE("skx", "icx", "spr", name, text)
#define ON_ZEN(name, text) ON_THREE("zen2", "zen3", "zen4", name, text)
#define ON_ARM(name, text) ON_THREE("n1", "v1", "kunpeng920", name, text)

static const struct builtin_group groups[] = {
	{"BRANCH", NULL, branch_txt},
	ON_ARM("BRANCH", branch_arm_txt),
	{"CACHE", NULL, cache_txt},
	{"CLOCK", NULL, clock_txt},
	{"CPU", NULL, cpu_txt},
	{"ENERGY", NULL, energy_txt},
	{"FAULTS", NULL, faults_txt},
	ON_INTEL("FLOPS_DP", flops_dp_intel_txt),
	{"FLOPS_DP", "v1", flops_v1_txt},
	ON_ZEN("FLOPS_DP", flops_zen_txt),
	ON_INTEL("FLOPS_SP", flops_sp_intel_txt),
	{"FLOPS_SP", "v1", flops_v1_txt},
	ON_ZEN("FLOPS_SP", flops_zen_txt),
	{"IO", NULL, io_txt},
	{"IPC", NULL, ipc_txt},
	{"L2", "icx", l2_icx_txt},
	ON_ARM("L2", l2_arm_txt),
	{"L2", "skx", l2_skx_txt},
	{"L2", "spr", l2_spr_txt},
	ON_ZEN("L2", l2_zen_txt),
	{"L3", "icx", l3_icx_txt},
	ON_ARM("L3", l3_arm_txt),
	{"L3", "skx", l3_skx_txt},
	{"L3", "spr", l3_spr_txt},
	{"L3", "zen2", l3_zen2_txt},
	{"L3", "zen3", l3_zen3_txt},
	{"L3", "zen4", l3_zen3_txt},
	{"MEM", NULL, mem_txt},
	{"NET", NULL, net_txt},
	{"NUMA", "icx", numa_icx_txt},
	{"NUMA", "kunpeng920", numa_kunpeng_txt},
	{"NUMA", "skx", numa_skx_txt},
	{"NUMA", "spr", numa_spr_txt},
	ON_ZEN("NUMA", numa_zen_txt),
	{"QPI", NULL, qpi_txt},
	{"SCHED", NULL, sched_txt},
	{"TEMP", NULL, temp_txt},
	ON_ARM("TLB", tlb_arm_txt),
	{"TLB", "skx", tlb_skx_txt},
	{"TLB", "icx", tlb_skx_txt},
	{"TLB", "spr", tlb_spr_txt},
	{"TLB", "zen2", tlb_zen2_txt},
	{"TLB", "zen3", tlb_zen3_txt},
	{"TLB", "zen4", tlb_zen3_txt},
};

const struct builtin_group *builtin_group_at(size_t index)
{
	return index < ARRAY_SIZE(groups) ? &groups[index] : NULL;
}

const struct builtin_group *builtin_group_find(const char *name, const struct processor *processor)
{
	const struct builtin_group *for_all = NULL;

	if (strcasecmp(name, "UPI") == 0)
		name = "QPI";
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		if (strcasecmp(name, groups[i].name) != 0)
			continue;
		if (!groups[i].model)
			for_all = &groups[i];
		else if (processor_is_among(processor, groups[i].model))
			return &groups[i];
	}
	return for_all;
}
