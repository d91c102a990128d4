// SPDX-License-Identifier: BSD-2-Clause
#include "metrics/likwid_names.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "pmu/vendor.h"

#define INTEL "skx icx spr"
#define ZEN "zen2 zen3 zen4"
#define MAX_NAME_LENGTH 256

static const struct likwid_fixed fixed_events[] = {
	{"INSTR_RETIRED_ANY", "instructions", false},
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
