/* SPDX-License-Identifier: BSD-2-Clause */
/* Cuts a stream into its top-level JSON objects, on one line each or many, and steps over damage.
 */
#pragma once

#include <json-c/json.h>

#include "base/buffer.h"
#include "saved/input.h"

/* Starts zeroed. */
struct objects {
	int fd;
	char block[64 << 10];
	size_t at;
	size_t size;
	bool ended;
	bool skipping;	      /* to the next line that starts an object */
	uint64_t line;	      /* of the byte at `at` */
	uint64_t object_line; /* where the last object, or damage, began */
	bool at_line_start;
	bool seen_object;
	size_t bytes_before; /* the first object */
	struct buffer text;
	json_tokener *tokener;
};

int objects_open(struct objects *objects, const struct input *input, struct ktally_error *error);
void objects_close(struct objects *objects);

/* Whether all that was read has been used, so that the next call may have to wait. */
bool objects_drained(const struct objects *objects);

/* Gives an object, which is yours; or `*damage`, with what is wrong; or at the end neither. */
int objects_next(struct objects *objects, json_object **object, const char **damage,
		 struct ktally_error *error);

/* Whether the rest of a regular file has this text. Reading goes on where it was. */
bool objects_ahead(const struct objects *objects, const char *text);
