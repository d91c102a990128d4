/* SPDX-License-Identifier: BSD-2-Clause */
/* Numbers for people, the same in every locale. */
#pragma once

#include "ktally.h"

struct scaled {
	char text[48];
};

/* "1.25", with 0 to 2 decimals. */
struct scaled scale_fixed(double number, int decimals);
/* "812 ms", "51.2K" or "1.50 MiB", by the column's unit. The value must be a number. */
struct scaled scale_value(const struct ktally_value *value, const char *unit);
