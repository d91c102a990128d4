/* SPDX-License-Identifier: BSD-2-Clause */
/* What is behind a struct series: for each meter a table of rows and measures. */
#pragma once

#include "base/buffer.h"
#include "serve/series.h"

#define BILLION 1000000000
#define FIRST_BOUND_BIT 10 /* 2^10 ns */
#define BOUNDS 25
#define HISTOGRAM_LINES (BOUNDS + 3)
#define NO_SOURCE SIZE_MAX

enum family {
	FAMILY_EVENTS,
	FAMILY_CPU,
	FAMILY_CPU_WAIT,
	FAMILY_THROTTLED,
	FAMILY_METRIC,
	FAMILY_SYSCALLS,
	FAMILY_SYSCALL_ERRORS,
	FAMILY_FUNCTIONS,
	FAMILY_BYTES,
	FAMILY_JOULES,
	FAMILY_DEVICE_EVENTS,
	FAMILY_BANDWIDTH,
	FAMILY_WATTS,
	FAMILY_CELSIUS,
	FAMILY_HERTZ,
	FAMILY_DEVICE_VALUE,
	FAMILY_COVERAGE,
	FAMILY_LOST,
	FAMILY_UNMEASURED,
	FAMILY_SERIES,
	FAMILY_LIMIT,
	FAMILIES,
};

enum form {
	FORM_WHOLE,	  /* a counter */
	FORM_NANOSECONDS, /* a counter, written as seconds */
	FORM_REAL,	  /* a counter, kept in billionths */
	FORM_HISTOGRAM,
	FORM_GAUGE,
};

enum life {
	LIFE_ON,
	LIFE_ENDED,
	/* Off the page, but kept until a scrape has missed it: if it comes back, it must go on. */
	LIFE_HIDDEN,
};

/* When something last changed. */
struct moment {
	uint64_t pages; /* written until then */
	int64_t ns;
};

/* In two parts, since the cycles of a large machine pass 2^64 within a year. */
struct amount {
	uint64_t billions;
	uint64_t rest;
};

struct latencies {
	uint64_t calls[BOUNDS + 1]; /* not cumulative */
	struct amount sum_ns;
};

/* One series, or one histogram. */
struct series_cell {
	union {
		struct amount amount;
		struct latencies *latencies;
		struct {
			double value;
			uint64_t round; /* it is on the page while this is its table's */
		} gauge;
	};
	bool used;
};

/* A column of the reports, as a family with labels. Its cells have its index in each row. */
struct series_measure {
	char *labels; /* each starts with a comma; NULL while the place is free */
	size_t labels_size;
	size_t source; /* its column in the interval being added */
	struct moment changed;
	enum family family;
	enum form form;
	enum life life;
	bool adds;
};

struct series_row {
	struct series_row *next; /* in its chain */
	struct series_cell *cells;
	uint64_t hash; /* of the labels */
	uint64_t born_pages;
	uint64_t interval; /* the last one that had it */
	struct moment changed;
	int64_t doubted_until_ns; /* it ends then unless it is mentioned; 0 is never */
	uint32_t cell_count;
	uint32_t lines;
	uint32_t labels_size;
	enum life life;
	bool evicted; /* by a lower limit, so it takes no more counts */
	char labels[];
};

/* A line about a meter itself. */
struct series_fact {
	char *labels;
	uint64_t count;
	double value;
	enum family family;
};

struct series_table {
	struct series *series;
	struct series_measure *measures;
	size_t measure_count;
	struct series_row **rows; /* oldest first; with gaps until table_sweep() */
	size_t row_count;
	struct series_row **chains;
	size_t capacity;	     /* of both; a power of two */
	struct series_row *overflow; /* beside the rows and their limit */
	size_t next_to_hide;	     /* how far this interval has searched for room */
	size_t next_to_fold;
	uint64_t lines;
	uint64_t limit;
	uint64_t lost; /* times that a row's counts went to the overflow, or found no memory */
	uint64_t interval;
	uint64_t round; /* of the gauges */
	uint64_t round_pages;
	int64_t round_credit_ns;
	struct series_fact *facts;
	size_t fact_count;
	enum served kind;
	bool on;
};

struct series {
	struct series_table tables[SERVED_KINDS];
	int64_t linger_ns;
	int64_t now_ns;
	uint64_t pages;		 /* written */
	uint64_t scraped_pages;	 /* the number of the last one that was scraped */
	uint64_t scraped_before; /* and of the one before that */
};

static inline struct moment series_now(const struct series *series)
{
	return (struct moment){series->pages, series->now_ns};
}

static inline bool series_was_scraped(const struct series *series, struct moment moment)
{
	return moment.pages < series->scraped_pages;
}

/* Lingering starts at the first scrape, which may have timed out, or be one of two scrapers'. */
static inline void series_note_scrape(const struct series *series, struct moment *moment)
{
	if (moment->pages >= series->scraped_before)
		moment->ns = series->now_ns;
}

static inline bool series_may_go(const struct series *series, struct moment moment)
{
	return series_was_scraped(series, moment) &&
	       series->now_ns - moment.ns >= series->linger_ns;
}

static inline uint32_t measure_lines(const struct series_measure *measure)
{
	return measure->form == FORM_HISTOGRAM ? HISTOGRAM_LINES : 1;
}

/* series_labels.c. Labels are text in a buffer, whose failure lasts until labels_clear(). */
#define MOST_KEYS 64

/* A report's keys that become labels. */
struct label_keys {
	struct label_key {
		const char *name;
		size_t index;
	} keys[MOST_KEYS];
	size_t count;
};

void labels_clear(struct buffer *labels);
/* NULL and "" add nothing, since Prometheus takes an empty label for an absent one. */
void labels_add(struct buffer *labels, const char *name, const char *value);
/* To be freed. NULL without memory. */
char *labels_copy(const struct buffer *labels);
bool labels_equal(const struct buffer *labels, const char *text, size_t size);
void label_keys_find(struct label_keys *keys, const struct ktally_report *report);
void row_labels(struct buffer *labels, const struct label_keys *keys, const struct ktally_row *row);

/* series_cells.c */
bool cell_takes(const struct series_measure *measure, const struct ktally_row *from);
/* The row's cell of a measure, made if need be; its lines are the caller's. NULL without memory. */
struct series_cell *cell_obtain(const struct series_table *table, struct series_row *row,
				size_t measure);
void cell_add(struct series_cell *cell, const struct series_measure *measure,
	      const struct ktally_row *from, uint64_t round);
/* Not for gauges. */
void cell_merge(struct series_cell *to, const struct series_cell *from, enum form form);
void cell_clear(struct series_cell *cell, enum form form);

static inline bool cell_is_used(const struct series_row *row, size_t measure)
{
	return row && measure < row->cell_count && row->cells[measure].used;
}

/* series_measures.c: gives each measure its source, and ends those that have none. */
void measures_bind(struct series_table *table, const struct ktally_report *report);
void measures_end(struct series_table *table);
/* After a scrape. */
void measures_retire(struct series_table *table);

/* series_rows.c */
struct series_row *table_find(const struct series_table *table, const struct buffer *labels);
/* These two give NULL without memory. */
struct series_row *table_insert(struct series_table *table, const struct buffer *labels);
struct series_row *table_overflow(struct series_table *table);
/* Ended rows give way. False if that is not enough. */
bool table_make_room(struct series_table *table, uint64_t lines);
void table_set_limit(struct series_table *table, uint64_t limit);
/* Moves rows on in their life, and closes gaps. */
void table_sweep(struct series_table *table, bool scraped);
void table_destroy(struct series_table *table);

/* series_facts.c */
/* Starts the known causes of loss at 0. */
void facts_expect(struct series_table *table);
void facts_add_losses(struct series_table *table, const struct ktally_report *report);
/* Coverage, and what is unmeasured. With NULL there is none. */
void facts_renew(struct series_table *table, const struct ktally_report *report);
void facts_free(struct series_table *table);
