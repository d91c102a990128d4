// SPDX-License-Identifier: BSD-2-Clause
#include "metrics/likwid_names.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "pmu/vendor.h"

#define ZEN "zen2 zen3 zen4"
#define MAX_NAME_LENGTH 256

static const struct likwid_fixed fixed_events[] = {
	{"INSTR_RETIRED_ANY", "instructions", false},
	{"INST_RETIRED_ANY", "instructions", false},
	{"CPU_CLK_UNHALTED_CORE", "cycles", false},
	{"CPU_CLK_UNHALTED_REF", "ref-cycles", false},
	{"ACTUAL_CPU_CLOCK", "cycles", true},
	{"MAX_CPU_CLOCK", "msr/mperf/", true},
	{"APERF", "msr/aperf/", true},
	{"MPERF", "msr/mperf/", true},
	{"PPERF", "msr/pperf/", true},
	/* It only holds the second counter of a pair, which the kernel does by itself. */
	{"MERGE", "dummy", true},
};

/* Names that libpfm lacks, or takes to mean something else. */
static const struct {
	const char *models;
	const char *name;
	uint64_t config;
} renamed_events[] = {
	{"skx", "L1D_M_EVICT", 0x0451},
	{"skx", "ARITH_DIVIDER_COUNT", 0x1040114},
	{"icx", "ARITH_DIVIDER_COUNT", 0x1040914},
	{"skx", "CPU_CLOCK_UNHALTED_TOTAL_CYCLES", 0x280003c},
	{"skx", "CYCLE_ACTIVITY_CYCLES_LDM_PENDING", 0x100010a3},
	{"skx", "CYCLE_ACTIVITY_CYCLES_NO_EXECUTE", 0x40004a3},
	{"skx", "CYCLE_ACTIVITY_STALLS_L1D_PENDING", 0xc000ca3},
	{"skx", "CYCLE_ACTIVITY_STALLS_L2_PENDING", 0x50005a3},
	{"skx", "CYCLE_ACTIVITY_STALLS_LDM_PENDING", 0x140014a3},
	{"skx", "DTLB_LOAD_MISSES_CAUSES_A_WALK", 0x0108},
	{"skx", "DTLB_STORE_MISSES_CAUSES_A_WALK", 0x0149},
	{"skx", "ITLB_MISSES_CAUSES_A_WALK", 0x0185},
	{"skx", "UOPS_EXECUTED_USED_CYCLES", 0x10001b1},
	{"skx", "UOPS_ISSUED_USED_CYCLES", 0x100010e},
	{"skx", "UOPS_RETIRED_USED_CYCLES", 0x10001c2},
	{"skx icx", "L2_TRANS_ALL_REQUESTS", 0x80f0},
	{"icx", "L2_TRANS_L1D_WB", 0x10f0},
	{"icx", "L2_RQSTS_MISS", 0x2f24},
	{"icx spr", "TOPDOWN_BACKEND_BOUND_SLOTS", 0x02a4},
	{"icx spr", "TOPDOWN_BR_MISPREDICT_SLOTS", 0x08a4},
	{"spr", "TOPDOWN_BAD_SPEC_SLOTS", 0x04a4},
	{"spr", "TOPDOWN_MEMORY_BOUND_SLOTS", 0x10a4},
	{ZEN, "CPU_CLOCKS_UNHALTED", 0x76},
	{ZEN, "RETIRED_UOPS", 0xc1},
	{ZEN, "RETIRED_BRANCH_INSTR", 0xc2},
	{ZEN, "RETIRED_MISP_BRANCH_INSTR", 0xc3},
	{"zen2 zen3", "RETIRED_SSE_AVX_FLOPS_ALL", 0x0f03},
	{"zen4", "RETIRED_SSE_AVX_FLOPS_ALL", 0x1f03},
	{ZEN, "DIV_BUSY_CYCLES", 0xd3},
	{ZEN, "LS_DISPATCH_LOADS", 0x0129},
	{ZEN, "LS_DISPATCH_STORES", 0x0229},
	{ZEN, "LS_DISPATCH_LOAD_OP_STORES", 0x0429},
	{ZEN, "DATA_CACHE_ACCESSES", 0x40},
	{"zen2", "DATA_CACHE_REFILLS_ALL", 0x5b43},
	{"zen3", "DATA_CACHE_REFILLS_ALL", 0xff43},
	{"zen2", "DATA_CACHE_REFILLS_LOCAL_ALL", 0x0b43},
	{"zen3", "DATA_CACHE_REFILLS_LOCAL_ALL", 0x0f43},
	{"zen2 zen3", "DATA_CACHE_REFILLS_REMOTE_ALL", 0x5043},
	{"zen2", "HWPREF_DATA_CACHE_FILLS_LOCAL_ALL", 0x0b5a},
	{"zen3", "HWPREF_DATA_CACHE_FILLS_LOCAL_ALL", 0x0f5a},
	{"zen2 zen3", "HWPREF_DATA_CACHE_FILLS_REMOTE_ALL", 0x505a},
	{ZEN, "ICACHE_FETCHES", 0x80},
	{ZEN, "ICACHE_L2_REFILLS", 0x82},
	{ZEN, "ICACHE_SYSTEM_REFILLS", 0x83},
	{ZEN, "L1_DTLB_MISS_ANY_L2_HIT", 0x0f45},
	{ZEN, "L1_DTLB_MISS_ANY_L2_MISS", 0xf045},
	{"zen3 zen4", "L1_ITLB_MISS_L2_ITLB_MISS_ANY", 0x0f85},
	{ZEN, "REQUESTS_TO_L2_GRP1_ALL_NO_PF", 0xf960},
	{"zen3", "CORE_TO_L2_CACHE_REQUESTS_HITS", 0xf664},
	{"zen3 zen4", "L2_CACHE_MISS_AFTER_L1_MISS", 0x0964},
	{"zen3 zen4", "L2_PF_HIT_IN_L2", 0xff70},
	{"zen3 zen4", "L2_PF_HIT_IN_L3", 0xff71},
	{"zen3 zen4", "L2_PF_MISS_IN_L3", 0xff72},
};

static const struct {
	const char *name;
	uint64_t config;
} arm_events[] = {
	{"L1I_CACHE_REFILL", 0x01}, {"L1I_TLB_REFILL", 0x02},
	{"L1D_CACHE_REFILL", 0x03}, {"L1D_CACHE", 0x04},
	{"L1D_TLB_REFILL", 0x05},   {"LD_RETIRED", 0x06},
	{"ST_RETIRED", 0x07},	    {"INST_RETIRED", 0x08},
	{"BR_MIS_PRED", 0x10},	    {"CPU_CYCLES", 0x11},
	{"BR_PRED", 0x12},	    {"MEM_ACCESS", 0x13},
	{"L1I_CACHE", 0x14},	    {"L1D_CACHE_WB", 0x15},
	{"L2D_CACHE", 0x16},	    {"L2D_CACHE_REFILL", 0x17},
	{"L2D_CACHE_WB", 0x18},	    {"INST_SPEC", 0x1b},
	{"BR_RETIRED", 0x21},	    {"BR_MIS_PRED_RETIRED", 0x22},
	{"L1D_TLB", 0x25},	    {"L1I_TLB", 0x26},
	{"L2D_TLB_REFILL", 0x2d},   {"L2D_TLB", 0x2f},
	{"DTLB_WALK", 0x34},	    {"ITLB_WALK", 0x35},
};

static bool is_numbered(const char *counter, const char *kind)
{
	size_t length = strlen(kind);

	return strncasecmp(counter, kind, length) == 0 && isdigit((unsigned char)counter[length]);
}

bool likwid_counter_is_core(const char *counter)
{
	return is_numbered(counter, "PMC") || is_numbered(counter, "FIXC");
}

bool likwid_counter_is_socket_wide(const char *counter)
{
	static const char *const kinds[] = {"PWR", "TMP",  "UPI", "QPI", "DFC", "CPMC", "UPMC",
					    "UMC", "MDEV", "M2M", "IIO", "IRP", "HBM"};
	const char *box = strcasestr(counter, "BOX");

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (is_numbered(counter, kinds[i]))
			return true;
	return box && (is_numbered(box, "BOX") || strncasecmp(box, "BOXFIX", 6) == 0);
}

const char *likwid_find_quantity(const char *name)
{
	static const char *const pairs[][2] = {
		{"PWR_PKG_ENERGY", "energy_package"},	    {"RAPL_PKG_ENERGY", "energy_package"},
		{"PWR_PP0_ENERGY", "energy_cores"},	    {"PWR_DRAM_ENERGY", "energy_dram"},
		{"PWR_PLATFORM_ENERGY", "energy_platform"}, {"TEMP_CORE", "temperature"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (strcasecmp(name, pairs[i][0]) == 0)
			return pairs[i][1];
	return NULL;
}

const struct likwid_fixed *likwid_find_fixed(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(fixed_events); i++)
		if (strcasecmp(name, fixed_events[i].name) == 0)
			return &fixed_events[i];
	return NULL;
}

bool likwid_find_arm(const char *name, struct event_code *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(arm_events); i++) {
		if (strcasecmp(name, arm_events[i].name) == 0) {
			*code = (struct event_code){PERF_TYPE_RAW, {arm_events[i].config}};
			return true;
		}
	}
	return false;
}

static bool find_in_libpfm(const char *name, struct event_code *code)
{
	struct vendor_event event;
	const char *problem;

	if (vendor_find(name, &event, &problem) || event.socket_wide)
		return false;
	*code = event.code;
	return true;
}

/* libpfm would take one letter as a modifier, and a number as the mask's value. */
static bool may_name_mask(const char *text)
{
	return strlen(text) > 1 && text[strspn(text, "0123456789")];
}

bool likwid_find_vendor(const char *name, const struct processor *processor,
			struct event_code *code)
{
	char split[MAX_NAME_LENGTH];

	for (size_t i = 0; i < ARRAY_SIZE(renamed_events); i++) {
		if (strcasecmp(name, renamed_events[i].name) == 0 &&
		    processor_is_among(processor, renamed_events[i].models)) {
			*code = (struct event_code){PERF_TYPE_RAW, {renamed_events[i].config}};
			return true;
		}
	}
	if (snprintf(split, sizeof(split), "%s", name) >= (int)sizeof(split))
		return false;
	if (find_in_libpfm(name, code))
		return true;
	/* Event and mask are joined by an underscore, and both may hold more. */
	for (size_t at = strlen(split); at-- > 0;) {
		if (split[at] != '_' || !may_name_mask(split + at + 1))
			continue;
		split[at] = ':';
		if (find_in_libpfm(split, code))
			return true;
		split[at] = '_';
	}
	return false;
}
