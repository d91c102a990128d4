/* SPDX-License-Identifier: BSD-2-Clause */
/* What tells one view of a profile from another: what it sums, its keys and its columns. */
#pragma once

#include "profile/folder_state.h"

enum column_formula {
	FORMULA_SELF,
	FORMULA_SELF_SHARE,
	FORMULA_WITH_CALLEES, /* these two of SUM_SAMPLES or SUM_WEIGHT */
	FORMULA_SHARE_WITH_CALLEES,
	FORMULA_MEAN,
	FORMULA_MAXIMUM,
};

struct view_column {
	const char *name;
	const char *unit; /* NULL is that of the events */
	enum column_formula formula;
	enum sum sum;
	enum sum among;	     /* the samples that have this figure */
	const char *missing; /* the reason, if none has */
};

/* What a row of a view stands for. The frames are the report's. */
struct view_subject {
	const struct ktally_frame *frame; /* of a branch, where it goes to */
	const struct ktally_frame *from_frame;
	struct cell_key cell; /* without its stack */
};

struct view {
	size_t width;	     /* how many of enum sum it uses */
	const char *measure; /* of its stacks; NULL is the event */
	bool by_event;
	const struct view_column *columns;
	size_t column_count;
	size_t main_column;
	/* Completes an addition that has the sample's count and period. May be NULL. */
	void (*measure_sample)(const struct folder *folder, const struct sample *sample,
			       struct addition *addition);
	void (*add_keys)(const struct folder *folder, struct ktally_report *report);
	void (*set_keys)(const struct folder *folder, struct ktally_report *report,
			 const struct view_subject *subject, struct ktally_value *keys);
};

extern const struct view view_samples, view_off_cpu, view_wall, view_branches, view_spe;

/* The keys that name a function or a line. Setting them returns the key after them. */
void view_add_code_keys(const struct folder *folder, struct ktally_report *report);
struct ktally_value *view_set_code_keys(const struct folder *folder, struct ktally_report *report,
					const struct ktally_frame *frame,
					struct ktally_value *keys);

/* The addition holds its stack. Returns 0 or -ENOMEM. */
int view_measure_branch(struct folder *folder, const struct sample *sample,
			const struct perf_branch_entry *entry, struct addition *addition);
/* An SPE data source by its name, or else its number. The text is static. */
struct ktally_value view_spe_source(const struct folder *folder, uint64_t source);

/* 0 gives a null. */
static inline struct ktally_value value_line(uint32_t line)
{
	return line ? value_integer(line) : value_text(NULL);
}

static inline struct ktally_value report_address(struct ktally_report *report, uint64_t address)
{
	return value_text(arena_format(&report->arena, "0x%llx", (unsigned long long)address));
}
