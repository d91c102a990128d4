// SPDX-License-Identifier: BSD-2-Clause
/* The built-in groups: their events' codes, and their formulas on known counts. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "metrics/builtin.h"
#include "pmu/sysfs_pmu.h"
#include "pmu/vendor.h"

#define INTEL "skx icx spr"
#define ZEN "zen2 zen3 zen4"
#define MODELS INTEL " " ZEN " " ARM_MODELS
#define MOST_EVENTS 5

static struct group group;

static void tear_down(void)
{
	group_free(&group);
}

TestSuite(builtin_groups, .fini = tear_down);

static void parse(const struct builtin_group *builtin)
{
	struct ktally_error error;

	group_free(&group);
	group = (struct group){0};
	cr_assert_eq(group_parse(&group, builtin->name, builtin->name, builtin->text,
				 strlen(builtin->text), &error),
		     0, "%s", error.message);
}

static bool is_among(const char *model, const char *models)
{
	return processor_is_among(&(struct processor){.model = model}, models);
}

static const struct builtin_group *find(const char *name, const char *model)
{
	return builtin_group_find(name, &(struct processor){.model = model});
}

Test(builtin_groups, each_is_described_plotted_and_fits_the_counters)
{
	const struct builtin_group *builtin;

	for (size_t i = 0; (builtin = builtin_group_at(i)); i++) {
		size_t raw = 0, left = 0;
		uint64_t config;

		parse(builtin);
		cr_expect(*group.summary && *group.help, "%s", builtin->name);
		for (size_t j = 0; j < group.metric_count; j++)
			left += group.metrics[j].axis == KTALLY_AXIS_LEFT;
		for (size_t j = 0; j < group.event_count; j++)
			raw += generic_parse_raw(group.events[j].name, &config);
		cr_expect_gt(left, 0, "%s", builtin->name);
		/* Skylake with SMT has the fewest general counters. */
		cr_expect_leq(raw, 4, "%s", builtin->name);
		cr_expect(builtin->model ? is_among(builtin->model, MODELS) : !raw);
		cr_expect_eq(find(builtin->name, builtin->model), builtin);
		cr_expect(!i || strcmp(builtin_group_at(i - 1)->name, builtin->name) <= 0);
	}
}

Test(builtin_groups, are_found_by_name_and_model)
{
	cr_expect_str_eq(find("upi", NULL)->name, "QPI");
	cr_expect_str_eq(find("Flops_DP", "zen4")->model, "zen4");
	cr_expect_str_eq(find("BRANCH", "n1")->model, "n1");
	cr_expect_null(find("BRANCH", "skx")->model);
	cr_expect_null(find("FLOPS_DP", "n1"));
	cr_expect_null(find("L2", NULL));
	cr_expect_null(find("L2", "zen"));
	cr_expect_null(find("L", "skx"));
}

/* A file gives each code's name in the comment above it. These CPUs call it something else. */
static const struct {
	const char *models;
	uint64_t config;
	const char *name; /* NULL if libpfm has none */
} other_names[] = {
	{"skx", 0x0451, NULL},
	{"icx", 0x10f0, NULL},
	{"spr", 0x1023, NULL},
	{ZEN, 0xf045,
	 "L1_DTLB_MISS:TLB_RELOAD_4K_L2_MISS:TLB_RELOAD_COALESCED_PAGE_MISS:TLB_RELOAD_2M_L2_MISS:"
	 "TLB_RELOAD_1G_L2_MISS"},
	{"zen2", 0x0843, "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM"},
	{"zen2", 0x4043, "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_RMT_DRAM"},
	{"zen2", 0x085a, "HARDWARE_PREFETCH_DATA_CACHE_FILLS:LS_MABRESP_LCL_DRAM"},
	{"zen2", 0x405a, "HARDWARE_PREFETCH_DATA_CACHE_FILLS:LS_MABRESP_RMT_DRAM"},
	{"zen4", 0x0843, "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_NEAR"},
	{"zen4", 0x4043, "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_FAR"},
	{"zen4", 0x085a, "HARDWARE_PREFETCH_DATA_CACHE_FILLS:DRAM_IO_NEAR"},
	{"zen4", 0x405a, "HARDWARE_PREFETCH_DATA_CACHE_FILLS:DRAM_IO_FAR"},
	{"zen4", 0xff71,
	 "L2_PREFETCH_HIT_L3:L2_STREAM:L2_NEXT_LINE:L2_UP_DOWN:L2_BURST:L2_STRIDE:L1_STREAM:"
	 "L1_STRIDE:L1_REGION"},
	{"zen4", 0xff72,
	 "L2_PREFETCH_MISS_L3:L2_STREAM:L2_NEXT_LINE:L2_UP_DOWN:L2_BURST:L2_STRIDE:L1_STREAM:"
	 "L1_STRIDE:L1_REGION"},
};

static bool name_of(char name[256], const struct builtin_group *builtin,
		    const struct group_event *event, uint64_t config)
{
	const char *line = builtin->text;

	for (size_t i = 0; i < ARRAY_SIZE(other_names); i++)
		if (other_names[i].config == config &&
		    is_among(builtin->model, other_names[i].models))
			return other_names[i].name &&
			       snprintf(name, 256, "%s", other_names[i].name);
	for (size_t number = 2; number < event->place.line; number++)
		line = strchr(line, '\n') + 1;
	cr_assert_eq(sscanf(line, "# %255[^\n]", name), 1, "%s has no name", event->name);
	return true;
}

static bool code_of(const char *name, struct event_code *code)
{
	struct pmu_terms terms;
	struct ktally_error error;
	char inside[128];

	if (sscanf(name, "cpu/%127[^/]", inside) != 1)
		return generic_parse_raw(name, &code->config[0]);
	cr_assert_eq(pmu_parse_terms(&(struct pmu){.name = "cpu"}, inside, &terms, &error), 0);
	*code = terms.code;
	return true;
}

/* Returns how many codes were compared. */
static size_t check_codes(const char *model, struct event_code (*look_up)(const char *name))
{
	const struct builtin_group *builtin;
	size_t checked = 0;

	for (size_t i = 0; (builtin = builtin_group_at(i)); i++) {
		if (!is_among(builtin->model, model))
			continue;
		parse(builtin);
		for (size_t j = 0; j < group.event_count; j++) {
			struct event_code ours = {0}, theirs;
			char name[256];

			if (!code_of(group.events[j].name, &ours) ||
			    !name_of(name, builtin, &group.events[j], ours.config[0]))
				continue;
			theirs = look_up(name);
			cr_expect_arr_eq(ours.config, theirs.config, sizeof(ours.config),
					 "%s on %s is %#lx, %#lx", name, model, theirs.config[0],
					 theirs.config[1]);
			checked++;
		}
	}
	return checked;
}

#ifdef __x86_64__
static struct event_code in_libpfm(const char *name)
{
	struct vendor_event event;
	const char *problem;

	cr_assert_eq(vendor_find(name, &event, &problem), 0, "libpfm lacks %s", name);
	return event.code;
}

/* Each test is a process of its own, so libpfm4 has not started yet. */
#define AGREES_WITH_LIBPFM(test, model, pmu, count)                                                \
	Test(builtin_groups, test##_codes_agree_with_libpfm)                                       \
	{                                                                                          \
		setenv("LIBPFM_FORCE_PMU", pmu, 1);                                                \
		cr_expect_eq(check_codes(model, in_libpfm), count);                                \
	}

AGREES_WITH_LIBPFM(skylake, "skx", "skx", 19)
AGREES_WITH_LIBPFM(cascade_lake, "skx", "clx", 19)
AGREES_WITH_LIBPFM(ice_lake, "icx", "icx", 19)
AGREES_WITH_LIBPFM(sapphire_rapids, "spr", "spr", 18)
AGREES_WITH_LIBPFM(zen2, "zen2", "amd64_fam17h_zen2", 13)
AGREES_WITH_LIBPFM(zen3, "zen3", "amd64_fam19h_zen3", 13)
AGREES_WITH_LIBPFM(zen4, "zen4", "amd64_fam19h_zen4", 13)
#endif

static struct event_code in_arm_architecture(const char *name)
{
	static const struct {
		uint64_t number;
		const char *name;
	} events[] = {
		{1, "L1I_CACHE_REFILL"},       {3, "L1D_CACHE_REFILL"},
		{0x15, "L1D_CACHE_WB"},	       {0x17, "L2D_CACHE_REFILL"},
		{0x18, "L2D_CACHE_WB"},	       {0x21, "BR_RETIRED"},
		{0x22, "BR_MIS_PRED_RETIRED"}, {0x34, "DTLB_WALK"},
		{0x35, "ITLB_WALK"},	       {0x80c0, "FP_SCALE_OPS_SPEC"},
		{0x80c1, "FP_FIXED_OPS_SPEC"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (strcmp(name, events[i].name) == 0)
			return (struct event_code){.config = {events[i].number}};
	return (struct event_code){0};
}

Test(builtin_groups, arm_codes_are_the_architectures)
{
	cr_expect_eq(check_codes("n1", in_arm_architecture), 9);
	cr_expect_eq(check_codes("v1", in_arm_architecture), 13);
	cr_expect_eq(check_codes("kunpeng920", in_arm_architecture), 9);
}

/* Counts over 2 seconds, and the metrics, both in the file's order. */
static const struct known {
	const char *name;
	const char *models; /* NULL: the file for every machine */
	double counts[MOST_EVENTS];
	double metrics[5];
} known[] = {
	{"BRANCH", NULL, {400, 10, 2000}, {2.5, 5, 5}},
	{"BRANCH", ARM_MODELS, {500, 10, 2000}, {2, 5, 4}},
	{"CACHE", NULL, {8e6, 2e6, 1e8}, {25, 1, 20}},
	{"CLOCK", NULL, {1.5e9, 5e8, 3e9}, {3000, 0.5}},
	{"CPU", NULL, {3e9, 50}, {150, 3, 25}},
	{"ENERGY", NULL, {300, 200, 40}, {150, 100, 20, 300, 40}},
	{"FAULTS", NULL, {100, 90, 8}, {50, 45, 4}},
	{"FLOPS_DP", INTEL, {2e6, 4e6, 6e6, 8e6}, {49, 44, 32, 90}},
	{"FLOPS_SP", INTEL, {2e6, 4e6, 6e6, 8e6}, {97, 88, 64, 90}},
	{"FLOPS_DP", ZEN, {6e9}, {3000}},
	{"FLOPS_SP", ZEN, {6e9}, {3000}},
	{"FLOPS_DP", "v1", {5e6, 4e6}, {7, 5}},
	{"FLOPS_SP", "v1", {5e6, 4e6}, {7, 5}},
	{"IO", NULL, {2, 20, 200, 2000, 6}, {11, 1100, 3}},
	{"IPC", NULL, {8e6, 2e6}, {4, 0.25, 4}},
	{"L2", INTEL " " ARM_MODELS, {7e6, 2e6, 1e6}, {224, 64, 320, 0.64}},
	{"L2", ZEN, {7e6, 3e6}, {224, 320, 0.64}},
	{"L3", "skx icx", {7e6, 2e6, 3e6}, {224, 64, 320, 0.64}},
	{"L3", "spr " ARM_MODELS, {7e6, 3e6}, {224, 96, 320, 0.64}},
	{"L3", ZEN, {7e6, 2e6, 1e6}, {320, 96, 0.64}},
	{"MEM", NULL, {3e9, 1e9, 4e9, 8e9}, {3000, 1000, 4000, 8}},
	{"NET", NULL, {10, 30, 4}, {5, 15, 2}},
	{"NUMA", INTEL, {3e6, 1e6}, {96, 32, 25}},
	{"NUMA", ZEN, {9e6, 6e6, 4e6, 1e6}, {480, 160, 25}},
	{"NUMA", "kunpeng920", {0.25, 0.125}, {25, 12.5}},
	{"QPI", NULL, {6e9, 2e9}, {3000, 1000, 4000}},
	{"SCHED", NULL, {1000, 40, 5e8, 6}, {500, 20, 500, 3}},
	{"TEMP", NULL, {61}, {61}},
	{"TLB", INTEL, {300, 100, 20, 9000, 1e5}, {200, 10, 4, 30}},
	{"TLB", ZEN " " ARM_MODELS, {400, 20, 1e5}, {200, 10, 4}},
};

static const struct known *known_for(const struct builtin_group *builtin)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (strcmp(known[i].name, builtin->name) == 0 &&
		    (known[i].models ? is_among(builtin->model, known[i].models) : !builtin->model))
			return &known[i];
	return NULL;
}

Test(builtin_groups, every_formula_gives_the_known_value)
{
	const struct builtin_group *builtin;

	for (size_t i = 0; (builtin = builtin_group_at(i)); i++) {
		double inputs[INPUT_FIRST_EVENT + MOST_EVENTS] = {[INPUT_TIME] = 2};
		const struct known *expected = known_for(builtin);

		cr_assert_not_null(expected, "%s has no known values", builtin->name);
		parse(builtin);
		cr_assert_leq(group.event_count, MOST_EVENTS);
		cr_assert_leq(group.metric_count, ARRAY_SIZE(expected->metrics));
		memcpy(inputs + INPUT_FIRST_EVENT, expected->counts, sizeof(expected->counts));
		for (size_t j = 0; j < group.metric_count; j++) {
			double value = formula_value(&group.metrics[j].formula, inputs);

			cr_expect(fabs(value / expected->metrics[j] - 1) < 1e-12, "%s, %s: %g",
				  builtin->name, group.metrics[j].name, value);
		}
	}
}
