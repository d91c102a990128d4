/* SPDX-License-Identifier: BSD-2-Clause */
/* From cells to a report: a row per place, and a few columns per quantity. */
#pragma once

#include "devices/bank.h"
#include "report/report.h"

/* A bit per key of a place. NULL gives all of them. */
int place_keys_parse(unsigned int *keys, const char *by, struct ktally_error *error);

void device_table_describe(const struct bank *bank, unsigned int keys,
			   struct ktally_report *report);
/* Adds the rows and their total, and says what is missing from them. */
void device_table_fill(const struct bank *bank, unsigned int keys, enum ktally_span span,
		       struct ktally_report *report);
/* A row per quantity, with its sources and addresses. */
void device_table_list(const struct bank *bank, struct ktally_report *report);
