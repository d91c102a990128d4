// SPDX-License-Identifier: BSD-2-Clause
/* Which CPU this is, and its nominal clock. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/file.h"
#include "metrics/builtin.h"

#define CPU0 "%s/devices/system/cpu/cpu0/"
#define INTEL "GenuineIntel"
#define AMD "AuthenticAMD"

static const struct {
	const char *vendor;
	unsigned int family, first, last;
	const char *model;
} x86_models[] = {
	{INTEL, 6, 0x55, 0x55, "skx"},	 {INTEL, 6, 0x6a, 0x6a, "icx"},
	{INTEL, 6, 0x6c, 0x6c, "icx"},	 {INTEL, 6, 0x8f, 0x8f, "spr"},
	{AMD, 0x17, 0x30, 0x4f, "zen2"}, {AMD, 0x17, 0x60, 0x7f, "zen2"},
	{AMD, 0x17, 0x90, 0xaf, "zen2"}, {AMD, 0x19, 0x00, 0x0f, "zen3"},
	{AMD, 0x19, 0x10, 0x1f, "zen4"}, {AMD, 0x19, 0x20, 0x5f, "zen3"},
	{AMD, 0x19, 0x60, 0xaf, "zen4"},
};

static const struct {
	unsigned int implementer, part;
	const char *model;
} arm_models[] = {{0x41, 0xd0c, "n1"}, {0x41, 0xd40, "v1"}, {0x48, 0xd01, "kunpeng920"}};

const char *processor_x86_model(const char *vendor, uint32_t signature)
{
	unsigned int family = signature >> 8 & 0xf;
	unsigned int number = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);

	if (family == 0xf)
		family += signature >> 20 & 0xff;
	for (size_t i = 0; i < ARRAY_SIZE(x86_models); i++)
		if (strcmp(vendor, x86_models[i].vendor) == 0 && family == x86_models[i].family &&
		    number >= x86_models[i].first && number <= x86_models[i].last)
			return x86_models[i].model;
	return NULL;
}

static const char *arm_model(uint64_t midr)
{
	for (size_t i = 0; i < ARRAY_SIZE(arm_models); i++)
		if ((midr >> 24 & 0xff) == arm_models[i].implementer &&
		    (midr >> 4 & 0xfff) == arm_models[i].part)
			return arm_models[i].model;
	return NULL;
}

#ifdef __x86_64__
struct instant {
	double seconds;
	uint64_t ticks;
};

/* The tightest of a few tries, since any one may be interrupted. */
static struct instant read_both_clocks(void)
{
	uint64_t tightest = UINT64_MAX;
	struct instant best = {0};

	for (int i = 0; i < 8; i++) {
		uint64_t before = __builtin_ia32_rdtsc(), width;
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
		width = __builtin_ia32_rdtsc() - before;
		if (width < tightest) {
			tightest = width;
			best = (struct instant){(double)now.tv_sec + (double)now.tv_nsec / 1e9,
						before + width / 2};
		}
	}
	return best;
}

/* Reference cycles tick with the time stamp counter, whose rate AMD and VMs do not state. */
static double measure_tsc_hz(void)
{
	struct instant start = read_both_clocks(), end;

	nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
	end = read_both_clocks();
	if (end.ticks <= start.ticks || end.seconds <= start.seconds)
		return 0;
	return (double)(end.ticks - start.ticks) / (end.seconds - start.seconds);
}

static void ask_cpuid(struct processor *processor)
{
	unsigned int vendor[4] = {0}, eax = 0, unused;

	__get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
	__get_cpuid(1, &eax, &unused, &unused, &unused);
	processor->model = processor_x86_model((const char *)vendor, eax);
	if (!processor->nominal_hz && __get_cpuid(0x16, &eax, &unused, &unused, &unused))
		processor->nominal_hz = 1e6 * (eax & 0xffff);
	if (!processor->nominal_hz)
		processor->nominal_hz = measure_tsc_hz();
}
#else
static void ask_cpuid(struct processor *processor)
{
	(void)processor;
}
#endif

static double stated_hz(const char *sysfs)
{
	int64_t value;

	if (file_read_integer(&value, CPU0 "cpufreq/base_frequency", sysfs) == 0 && value > 0)
		return 1e3 * (double)value;
	if (file_read_integer(&value, CPU0 "acpi_cppc/nominal_freq", sysfs) == 0 && value > 0)
		return 1e6 * (double)value;
	return 0;
}

void processor_identify(struct processor *processor, const char *sysfs)
{
	const char *forced = secure_getenv("KTALLY_PROCESSOR");
	int64_t value;

	*processor = (struct processor){.nominal_hz = stated_hz(sysfs)};
	if (file_read_integer(&value, "%s/devices/system/cpu/smt/active", sysfs) == 0)
		processor->smt = value != 0;
	if (file_read_integer(&value, CPU0 "regs/identification/midr_el1", sysfs) == 0) {
		processor->model = arm_model((uint64_t)value);
		processor->arm = true;
	} else {
		ask_cpuid(processor);
	}
	if (forced && *forced) {
		processor->model = forced;
		processor->arm = processor_is_among(processor, ARM_MODELS);
	}
}

bool processor_is_among(const struct processor *processor, const char *models)
{
	while (processor->model && *models) {
		size_t length = strcspn(models, " ");

		if (strncasecmp(processor->model, models, length) == 0 && !processor->model[length])
			return true;
		models += length + (models[length] == ' ');
	}
	return false;
}
