/* SPDX-License-Identifier: BSD-2-Clause */
/* perf's records of mappings, forks, execs and exits, from a ring or from a file. */
#pragma once

#include <linux/perf_event.h>

#include "stacks/spaces.h"

/*
 * `record->size` bytes must be readable; they need not be aligned. Passes over other types, records
 * that are cut short, mappings of data or of guests, and threads. Returns 0 or -ENOMEM.
 */
int spaces_take_record(struct spaces *spaces, const struct perf_event_header *record,
		       uint64_t time_ns);
