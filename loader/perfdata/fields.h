/* SPDX-License-Identifier: BSD-2-Clause */
/* The fields of a sample, and those that end the kernel's other records. */
#pragma once

#include "perfdata/attrs.h"

#define NO_ID UINT32_MAX
/* Over 140 years; sums of later times would overflow. */
#define LATEST_TIME ((uint64_t)1 << 62)

/* Who, when and where. What was not recorded is NO_ID, or a time of 0. */
struct origin {
	struct recorded_event *event;
	uint64_t time;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
};

/* Counts that were read with a sample: of its event, or of each in its group. */
struct read_counts {
	const uint64_t *words;
	size_t count;
	size_t stride;
	size_t id_at; /* 0 if there are no ids */
};

/* Its pointers are into the record. */
struct sample_fields {
	struct origin origin;
	uint64_t ip;
	uint64_t period;
	struct read_counts counts;
	const uint64_t *chain;
	size_t chain_size;
	const struct perf_branch_entry *branches;
	size_t branch_count;
	const uint64_t *registers; /* NULL unless they are those of a 64-bit program */
	const uint8_t *stack;
	size_t stack_size;
};

/* What follows a record's header. */
static inline struct cursor record_body(const void *record)
{
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	return (struct cursor){.at = (const uint8_t *)record + sizeof(header),
			       .left = header.size - sizeof(header)};
}

/* These return false for a record that is damaged. Only the last needs it to be aligned. */
bool fields_of_other(struct attrs *attrs, const void *record, struct origin *origin);
bool fields_before_counts(struct attrs *attrs, const void *record, struct sample_fields *fields);
bool fields_of_sample(struct attrs *attrs, const void *record, struct sample_fields *fields);
