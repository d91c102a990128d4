/* SPDX-License-Identifier: BSD-2-Clause */
/* The groups that come with ktally, and which CPU each is for. */
#pragma once

#include "metrics/group.h"

#define ARM_MODELS "n1 v1 kunpeng920"

struct processor {
	const char *model; /* skx, icx, spr, zen2, zen3, zen4 or one of ARM_MODELS; else NULL */
	double nominal_hz; /* 0 if unknown */
	bool smt;
	bool arm;
};

/* `sysfs` is "/sys", or a made-up tree in tests. KTALLY_PROCESSOR overrides the model. */
void processor_identify(struct processor *processor, const char *sysfs);
/* From CPUID's vendor string and the EAX of its leaf 1. */
const char *processor_x86_model(const char *vendor, uint32_t signature);
/* `models` are separated by spaces. */
bool processor_is_among(const struct processor *processor, const char *models);

struct builtin_group {
	const char *name;
	const char *model; /* NULL if it is for every machine that has none of its own */
	const char *text;
};

/* By name; a file that serves several models comes once for each. NULL past the last. */
const struct builtin_group *builtin_group_at(size_t index);
/* In any case, and by its other names, such as UPI. NULL if there is none for that processor. */
const struct builtin_group *builtin_group_find(const char *name, const struct processor *processor);
