/* SPDX-License-Identifier: BSD-2-Clause */
/* The PCI functions that a Kunpeng's PCIe and SMMU PMUs can single out. */
#pragma once

#include "devices/driver.h"
#include "pmu/sysfs_pmu.h"

#define BDF_TEXT_SIZE sizeof("0000:00:00.0")

enum address_role {
	ROLE_ENDPOINT,
	ROLE_ROOT_PORT,
	ROLE_SMMU_CLIENT,
};

struct address {
	enum address_role role;
	unsigned int bdf; /* bus << 8 | device << 3 | function, in domain 0 */
	char text[BDF_TEXT_SIZE];
	int numa; /* or -1 */
	const struct pmu *pmu;
	bool chosen;
};

struct address_list {
	struct address *items;
	size_t count;
};

/*
 * Finds them all, and marks those that board->bdfs and board->ports choose. `list` starts zeroed;
 * free its items whatever the result.
 */
int kunpeng_addresses_load(struct address_list *list, struct board *board,
			   const struct pmu_set *pmus, struct ktally_error *error);
