// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/generic.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define MAX_SPELLINGS 5

static const struct {
	const char *name;
	const char *alias;
	uint32_t type;
	uint64_t config;
	const char *description;
} symbols[] = {
	{"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "core clock cycles"},
	{"instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions retired"},
	{"cache-references", NULL, HARDWARE(CACHE_REFERENCES),
	 "accesses, usually to the last cache"},
	{"cache-misses", NULL, HARDWARE(CACHE_MISSES), "misses, usually in the last cache"},
	{"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches retired"},
	{"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "mispredicted branches"},
	{"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "bus clock cycles"},
	{"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	 "cycles stalled on fetch or decode"},
	{"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	 "cycles stalled on execution or memory"},
	{"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles at the nominal frequency"},
	{"task-clock", NULL, SOFTWARE(TASK_CLOCK), "time on a CPU"},
	{"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "time on a CPU, by the CPU's clock"},
	{"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults"},
	{"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "page faults served without I/O"},
	{"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "page faults that needed I/O"},
	{"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times a task left a CPU"},
	{"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "switches to another cgroup's task"},
	{"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves to another CPU"},
	{"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "unaligned accesses fixed up"},
	{"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "instructions the kernel emulated"},
	{"dummy", NULL, SOFTWARE(DUMMY), "a placeholder that counts nothing"},
	{"bpf-output", NULL, SOFTWARE(BPF_OUTPUT), "a channel for BPF records; counts nothing"},
};

/* Intel's names for its fixed counters, which libpfm4 lacks for many models. */
static const struct {
	const char *name;
	uint64_t config;
} fixed_counters[] = {
	{"inst_retired.any", PERF_COUNT_HW_INSTRUCTIONS},
	{"cpu_clk_unhalted.thread", PERF_COUNT_HW_CPU_CYCLES},
	{"cpu_clk_unhalted.ref_tsc", PERF_COUNT_HW_REF_CPU_CYCLES},
};

/* The three parts of a cache event's name. Each table is indexed by the kernel's number. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[PERF_COUNT_HW_CACHE_MAX] = {
	{"L1-dcache", "l1-d", "l1d", "L1-data"},
	{"L1-icache", "l1-i", "l1i", "L1-instruction"},
	{"LLC", "L2"},
	{"dTLB", "d-tlb", "Data-TLB"},
	{"iTLB", "i-tlb", "Instruction-TLB"},
	{"branch", "branches", "bpu", "btb", "bpc"},
	{"node"},
};
static spellings operations[PERF_COUNT_HW_CACHE_OP_MAX] = {
	{"load", "loads", "read"},
	{"store", "stores", "write"},
	{"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static spellings results[PERF_COUNT_HW_CACHE_RESULT_MAX] = {
	{"refs", "Reference", "ops", "access"},
	{"misses", "miss"},
};

static const char *const cache_titles[PERF_COUNT_HW_CACHE_MAX] = {
	"level 1 data cache", "level 1 instruction cache", "last-level cache", "data TLB",
	"instruction TLB",    "branch predictor",	   "local NUMA node",
};

static bool cache_supports(int cache, int operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static struct event_code cache_code(int cache, int operation, int result)
{
	return (struct event_code){PERF_TYPE_HW_CACHE,
				   {(uint64_t)(cache | operation << 8 | result << 16)}};
}

/* Takes a whole word, and stores its row. */
static bool take_word(const char **at, spellings *table, int rows, int *found)
{
	for (int row = 0; row < rows; row++) {
		for (int i = 0; i < MAX_SPELLINGS && table[row][i]; i++) {
			size_t length = strlen(table[row][i]);

			if (strncasecmp(*at, table[row][i], length) != 0 ||
			    ((*at)[length] && (*at)[length] != '-'))
				continue;
			*at += length;
			*found = row;
			return true;
		}
	}
	return false;
}

/* The operation and the result come in either order, and default to loads and accesses. */
static bool find_cache(const char *at, struct event_code *code)
{
	int cache, operation = PERF_COUNT_HW_CACHE_OP_READ;
	int result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	bool has_operation = false, has_result = false;

	if (!take_word(&at, caches, PERF_COUNT_HW_CACHE_MAX, &cache))
		return false;
	while (*at++) {
		if (!has_operation &&
		    take_word(&at, operations, PERF_COUNT_HW_CACHE_OP_MAX, &operation))
			has_operation = true;
		else if (!has_result &&
			 take_word(&at, results, PERF_COUNT_HW_CACHE_RESULT_MAX, &result))
			has_result = true;
		else
			return false;
	}
	*code = cache_code(cache, operation, result);
	return cache_supports(cache, operation);
}

bool generic_find(const char *name, struct event_code *code)
{
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (strcasecmp(name, symbols[i].name) == 0 ||
		    (symbols[i].alias && strcasecmp(name, symbols[i].alias) == 0)) {
			*code = (struct event_code){symbols[i].type, {symbols[i].config}};
			return true;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(fixed_counters); i++) {
		if (strcasecmp(name, fixed_counters[i].name) == 0) {
			*code = (struct event_code){PERF_TYPE_HARDWARE, {fixed_counters[i].config}};
			return true;
		}
	}
	return find_cache(name, code);
}

bool generic_parse_raw(const char *name, uint64_t *config)
{
	size_t digits;

	if (tolower((unsigned char)*name++) != 'r')
		return false;
	if (strncasecmp(name, "0x", 2) == 0)
		name += 2;
	digits = strspn(name, "0123456789abcdefABCDEF");
	if (!digits || digits > 16 || name[digits])
		return false;
	*config = strtoull(name, NULL, 16);
	return true;
}

static void describe_cache(int cache, int operation, int result, struct generic_event *event)
{
	bool misses = result == PERF_COUNT_HW_CACHE_RESULT_MISS;
	const char *word = operations[operation][misses ? 0 : 1];

	snprintf(event->name, sizeof(event->name), "%s-%s%s", caches[cache][0], word,
		 misses ? "-misses" : "");
	snprintf(event->description, sizeof(event->description), "%s %s%s", cache_titles[cache],
		 word, misses ? " misses" : "");
	event->alias = NULL;
	event->code = cache_code(cache, operation, result);
}

bool generic_next(size_t *cursor, struct generic_event *event)
{
	const int per_cache = PERF_COUNT_HW_CACHE_OP_MAX * PERF_COUNT_HW_CACHE_RESULT_MAX;

	if (*cursor < ARRAY_SIZE(symbols)) {
		size_t i = (*cursor)++;

		snprintf(event->name, sizeof(event->name), "%s", symbols[i].name);
		snprintf(event->description, sizeof(event->description), "%s%s%s",
			 symbols[i].description, symbols[i].alias ? "; also " : "",
			 symbols[i].alias ? symbols[i].alias : "");
		event->alias = symbols[i].alias;
		event->code = (struct event_code){symbols[i].type, {symbols[i].config}};
		return true;
	}
	for (;;) {
		int index = (int)((*cursor)++ - ARRAY_SIZE(symbols));
		int cache = index / per_cache;
		int operation = index % per_cache / PERF_COUNT_HW_CACHE_RESULT_MAX;

		if (cache >= PERF_COUNT_HW_CACHE_MAX)
			return false;
		if (cache_supports(cache, operation)) {
			describe_cache(cache, operation, index % PERF_COUNT_HW_CACHE_RESULT_MAX,
				       event);
			return true;
		}
	}
}
