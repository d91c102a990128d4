/* SPDX-License-Identifier: BSD-2-Clause */
/* All of a meter's cells, by quantity: the other side of a driver's board. */
#pragma once

#include "base/memory.h"
#include "devices/driver.h"

#define REASON_SIZE 400

/* Of one cell, since the last interval or since the start. */
struct span_sums {
	uint64_t samples;
	uint64_t failures;
	double coverage; /* summed over the samples, each by its weight */
	double weight;
	double numerator; /* of a rate, a ratio or a mean */
	double denominator;
	double lowest;
	double highest;
};

struct cell {
	struct shelf *shelf;
	struct place place;
	const char *source;
	struct span_sums spans[2]; /* by enum ktally_span */
	double amount;		   /* scaled, since the start */
	double amount_at_interval;
	double level; /* the latest, or NaN */
	bool failing; /* the latest sample is missing */
	char reason[REASON_SIZE];
};

enum demand {
	DEMAND_NONE,
	DEMAND_ANY,    /* no metric was named */
	DEMAND_FAMILY, /* by a family or a glob */
	DEMAND_NAME,
};

/* The cells of one quantity, all from one driver. */
struct shelf {
	const struct quantity *quantity;
	enum demand demand;
	const struct driver *driver;
	struct cell **cells;
	size_t cell_count;
	const char *refusal;
};

struct bank {
	struct board board;
	struct arena arena;
	const struct driver *opening; /* the driver whose turn it is */
	struct shelf **shelves;	      /* first those of enum quantity_id */
	size_t shelf_count;
	const char **notes;
	size_t note_count;
};

/* `bank` starts zeroed, and is freed whatever the result. `metrics` may be NULL. */
int bank_init(struct bank *bank, const char *metrics, bool has_events, struct ktally_error *error);
void bank_free(struct bank *bank);

void bank_close_interval(struct bank *bank);
void bank_reset(struct bank *bank);

/* Whether reports have its columns. */
bool shelf_is_shown(const struct bank *bank, const struct shelf *shelf);
/* Why none of its cells has a value for that span, or NULL. */
const char *shelf_unmeasured(const struct shelf *shelf, enum ktally_span span);

static inline bool cell_is_null(const struct cell *cell, enum ktally_span span)
{
	return cell->failing && !cell->spans[span].samples;
}
