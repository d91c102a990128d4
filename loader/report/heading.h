/* SPDX-License-Identifier: BSD-2-Clause */
/* What text calls a column, and how soon it does without it. */
#pragma once

#include "report/grid.h"
#include "report/report.h"

struct heading {
	char full[256];
	char brief[256]; /* for a table that is too wide */
	enum grid_rank rank;
};

bool report_is_profile(const struct ktally_report *report);
struct heading heading_of(const struct ktally_report *report, size_t column);

/* Text names a call's ABI only if it is not the plain 64-bit one. NULL counts as that. */
bool abi_is_usual(const char *abi);
