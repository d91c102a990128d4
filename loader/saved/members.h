/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Typed access to saved JSON. What is absent or null gives NULL, 0 or false. What has another type
 * gives the same, and is remembered as the flaw, so that callers check once.
 */
#pragma once

#include <json-c/json.h>

#include "report/report.h"

/* Starts zeroed. */
struct flaw {
	char text[160]; /* follows "line N "; empty while all is well */
	bool too_large; /* no damage, but past a limit */
};

/* The first one stays. */
void flaw_set(struct flaw *flaw, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Sets the flaw, and returns true, if `count` is above `most`. */
bool flaw_exceeds(struct flaw *flaw, size_t count, size_t most, const char *what);

static inline bool flawed(const struct flaw *flaw)
{
	return flaw->text[0];
}

/* `parent` and `array` may be NULL. */
json_object *member_get(json_object *parent, const char *name);
json_object *member_typed(struct flaw *flaw, json_object *parent, const char *name, json_type type);
json_object *member_required(struct flaw *flaw, json_object *parent, const char *name,
			     json_type type);
const char *member_text(struct flaw *flaw, json_object *parent, const char *name);
/* "" if it is flawed. */
const char *member_required_text(struct flaw *flaw, json_object *parent, const char *name);
bool member_flag(struct flaw *flaw, json_object *parent, const char *name);
/* From 0 to `most`. */
int64_t member_count(struct flaw *flaw, json_object *parent, const char *name, int64_t most);
uint64_t member_hex(struct flaw *flaw, json_object *parent, const char *name);

/* Of an object or an array. */
size_t item_count(json_object *array);
/* Null is a flaw here. `name` is the array's. */
json_object *item_typed(struct flaw *flaw, json_object *array, size_t index, const char *name,
			json_type type);

int64_t saved_count(struct flaw *flaw, json_object *number, const char *name, int64_t most);
/* A null, number or text, which it borrows. */
struct ktally_value saved_scalar(struct flaw *flaw, json_object *value, const char *name,
				 const char *unit);
/* All but its addresses. It borrows the strings. */
struct ktally_frame saved_frame(struct flaw *flaw, json_object *frame);

#define for_each_member(entry, object)                                                             \
	for (struct lh_entry *entry = (object) ? json_object_get_object(object)->head : NULL;      \
	     entry; entry = entry->next)

static inline const char *entry_name(const struct lh_entry *entry)
{
	return entry->k;
}

static inline json_object *entry_value(const struct lh_entry *entry)
{
	return (json_object *)entry->v;
}
