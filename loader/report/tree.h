/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports whose rows are paths of callers, such as "main;work;leaf". */
#pragma once

#include "report/report.h"

#define TREE_SEPARATOR ';'

bool report_is_tree(const struct ktally_report *report);
/* Whether the key only says where in its tree a row is. */
bool tree_key_is_place(const struct ktally_column *key);
/* Whether all keys but the function and its place agree. */
bool tree_is_shared(const struct ktally_report *report, const struct ktally_row *a,
		    const struct ktally_row *b);

/* Moves each of the sorted rows below its nearest caller. False when out of memory. */
bool tree_arrange(struct ktally_report *report);
