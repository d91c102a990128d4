/* SPDX-License-Identifier: BSD-2-Clause */
/* The groups that come with ktally, and which CPU each is for. */
#pragma once

#include "metrics/group.h"

struct processor {
	const char *model; /* the directory of its groups, such as "zen3"; NULL if it has none */
	double nominal_hz; /* 0 if unknown */
	bool smt;
};

/* `sysfs` is "/sys", or a made-up tree in tests. */
void processor_identify(struct processor *processor, const char *sysfs);

struct builtin_group {
	const char *name;
	const char *model; /* NULL if it is for every machine */
	const char *text;
	size_t size;
};

/* Every file, by name and then model. NULL past the last. */
const struct builtin_group *builtin_group_at(size_t index);
/* In any case, and by its other names, such as UPI. NULL if there is none for that processor. */
const struct builtin_group *builtin_group_find(const char *name, const struct processor *processor);
