/* SPDX-License-Identifier: BSD-2-Clause */
/* Saved records, back as those that they were written from. */
#pragma once

#include "base/dict.h"
#include "saved/members.h"

/* The keys of records, or their values. */
struct saved_fields {
	struct ktally_field *items;
	size_t count;
	struct dict places; /* by name, in `items` */
};

/* Starts zeroed. */
struct saved_records {
	struct saved_fields keys;
	struct saved_fields values;
	struct arena columns;
	bool described; /* by "fields"; otherwise they are learned as they appear */
	struct arena scratch;
};

/*
 * Fills a record that lasts until the next call, and no longer than `object`. A record with
 * "fields" frees the columns of those before. Returns 0 or -ENOMEM.
 */
int saved_record(struct saved_records *records, struct flaw *flaw, json_object *object,
		 struct ktally_record *record);
void saved_records_free(struct saved_records *records);
