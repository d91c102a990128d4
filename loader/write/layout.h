/* SPDX-License-Identifier: BSD-2-Clause */
/* What a format needs to know about a meter's record fields, worked out once per batch. */
#pragma once

#include "base/buffer.h"
#include "report/record.h"
#include "report/report.h"

/* The fields that have a place of their own in text and in a timeline. */
enum field_role {
	ROLE_PID,
	ROLE_TID,
	ROLE_COMM,
	ROLE_CPU,
	ROLE_CGROUP,
	ROLE_CONTAINER,
	ROLE_POD,
	ROLE_FUNCTION,
	ROLE_ABI,
	ROLE_DURATION,
	ROLE_RESULT,
	ROLE_ERRNO,
	ROLE_ARGUMENT,
	ROLE_NONE,
};

struct layout_field {
	const struct ktally_column *column;
	size_t label_at; /* in `labels` */
	size_t label_length;
	enum field_role role;
	bool is_hex;
	bool is_time; /* in nanoseconds, and its name ends in "_ns" */
};

/* Starts zeroed. */
struct layout {
	bool current;		     /* clear it once the columns may have been freed */
	struct layout_field *fields; /* the keys, then the values */
	size_t key_count;
	size_t count;
	size_t places[ROLE_NONE]; /* in `fields`; `count` for a role that none has */
	struct buffer labels;
	bool described; /* JSON has made sure that its reader knows these fields */
};

#define CLASH_PREFIX "field_"

/*
 * Writes what a format puts in front of a field's value. A value `clashes` if its name would be
 * taken already in a format that puts keys and values side by side.
 */
typedef void layout_labeller(struct buffer *out, const char *name, bool clashes);

bool layout_fits(const struct layout *layout, const struct ktally_record *record);
/* Fills a zeroed layout, which is to be freed either way. False when out of memory. */
bool layout_learn(struct layout *layout, const struct ktally_record *record,
		  layout_labeller *label);
void layout_free(struct layout *layout);

/* A null if the records have no such field. */
static inline struct ktally_value
layout_value(const struct layout *layout, const struct ktally_record *record, enum field_role role)
{
	size_t place = layout->places[role];

	return place < layout->count ? record_field(record, place)->value : value_text(NULL);
}

static inline const char *layout_text(const struct layout *layout,
				      const struct ktally_record *record, enum field_role role)
{
	struct ktally_value value = layout_value(layout, record, role);

	return value.type == KTALLY_TEXT ? value.text : NULL;
}

static inline void layout_write_label(const struct layout *layout, size_t index, struct buffer *out)
{
	const struct layout_field *field = &layout->fields[index];

	buffer_add(out, layout->labels.bytes + field->label_at, field->label_length);
}

static inline bool field_is_left_out(const struct ktally_field *field)
{
	return field->value.type == KTALLY_NULL && field->column->annotation;
}
