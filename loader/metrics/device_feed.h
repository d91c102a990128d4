/* SPDX-License-Identifier: BSD-2-Clause */
/* The columns of a metric set that devices fill: a nested meter, and a row per socket. */
#pragma once

#include "devices/quantities.h"
#include "report/report.h"

#define DEVICE_PREFIX "device:"

struct metric_set;

/* The quantity that has, or whose rate has, that name in any case; or NULL. */
const struct quantity *device_quantity(const char *name, size_t length);
/* That name as a report of devices spells it. */
const char *device_column(const char *name, size_t length);
/* Why a quantity or a "pmu/event/" cannot be measured, in the arena, or NULL. */
const char *device_why_absent(const char *name, const char *sysfs, struct arena *arena);

/* Sets `set->devices`, unless no source needs it or none can be measured. */
int device_feed_open(struct metric_set *set, const char *sysfs, struct ktally_error *error);
/* Comes after the meter's keys, and before any row. */
void device_feed_add_key(struct ktally_report *report);
/* Why that source has no value in the devices' report, or NULL. */
const char *device_feed_unmeasured(const struct ktally_report *devices, const char *name);
/* Copies the devices' values into rows of sockets and the total, with their notes and losses. */
void device_feed_fill(const struct metric_set *set, const struct ktally_report *devices,
		      struct ktally_report *report);
