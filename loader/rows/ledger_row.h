/* SPDX-License-Identifier: BSD-2-Clause */
/* A row of the ledger, as its own files see it. */
#pragma once

#include "rows/ledger.h"

#define NO_SELECTOR (-1)

/* A row's key in the table is this, and then its packed identifying labels. */
struct row_identity {
	uint64_t item;
	uint64_t born;
	int32_t selector;
	uint32_t kind; /* enum ktally_row_kind */
};

struct ledger_row {
	char *annotations; /* packed labels, or NULL if there are none */
	uint64_t seen_ns;
	uint64_t round;	 /* the last in which it was added to */
	uint64_t cgroup; /* these three tell whether it is dead */
	uint32_t pid;
	uint32_t tid;
	bool in_interval;
	uint64_t sums[];
};
