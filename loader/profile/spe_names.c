// SPDX-License-Identifier: BSD-2-Clause
/* Words for the codes in an SPE record. */
#include "base/memory.h"
#include "profile/spe_packets.h"

#define NAME_IN(table, index) ((index) < ARRAY_SIZE(table) ? (table)[index] : NULL)

/* From a MIDR. */
#define MAKER_ARM 0x41
#define MAKER_HISILICON 0x48
#define MAKER_MICROSOFT 0x6d /* Cobalt 100 is a Neoverse N2 */
#define MAKER_AMPERE 0xc0
#define PART_AMPERE_1A 0xac4

static const char *const ARM_SOURCES[] = {
	[0] = "L1",
	[8] = "L2",
	[9] = "peer-core",
	[10] = "local-cluster",
	[11] = "system-cache",
	[12] = "peer-cluster",
	[13] = "remote",
	[14] = "memory",
};

static const char *const HISILICON_SOURCES[] = {
	[0] = "peer-core",
	[1] = "peer-core-modified",
	[2] = "L3",
	[3] = "L3-modified",
	[4] = "peer-cluster",
	[5] = "peer-cluster-modified",
	[6] = "remote-socket",
	[7] = "remote-socket-modified",
	[8] = "memory",
	[9] = "remote-memory",
	[13] = "device",
	[16] = "L2",
	[17] = "L2-modified",
	[18] = "L1",
};

static const char *const AMPERE_SOURCES[] = {
	[0] = "peer-core-or-device",
	[3] = "system-cache",
	[5] = "remote",
	[7] = "memory",
	[8] = "L1",
	[9] = "L2",
};

static const char *const EVENTS[] = {
	[0] = "exception",	   [1] = "retired",
	[2] = "l1-access",	   [3] = "l1-miss",
	[4] = "tlb-access",	   [5] = "tlb-miss",
	[6] = "not-taken",	   [7] = "mispredicted",
	[8] = "llc-access",	   [9] = "llc-miss",
	[10] = "remote",	   [11] = "misaligned",
	[16] = "transactional",	   [17] = "partial-predicate",
	[18] = "empty-predicate",  [19] = "l2-access",
	[20] = "l2-miss",	   [21] = "modified",
	[22] = "recently-fetched", [23] = "snooped",
};

const char *spe_operation_name(const struct spe_record *record)
{
	if (!(record->present & SPE_OPERATION))
		return NULL;
	if (record->operation_class == 1)
		return record->operation & 1 ? "store" : "load";
	return record->operation_class == 2 ? "branch" : "other";
}

const char *spe_source_name(uint64_t midr, uint64_t source)
{
	switch (midr >> 24 & 0xff) {
	case MAKER_ARM:
	case MAKER_MICROSOFT:
		return NAME_IN(ARM_SOURCES, source);
	case MAKER_HISILICON:
		return NAME_IN(HISILICON_SOURCES, source);
	case MAKER_AMPERE:
		return (midr >> 4 & 0xfff) == PART_AMPERE_1A ? NAME_IN(AMPERE_SOURCES, source)
							     : NULL;
	default:
		return NULL;
	}
}

const char *spe_event_name(unsigned int bit)
{
	return NAME_IN(EVENTS, bit);
}
