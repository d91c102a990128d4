/* SPDX-License-Identifier: BSD-2-Clause */
/* From an owner to the values of a row's keys. */
#pragma once

#include "target/target.h"
#include "target_types.h"

/* Text is not NUL-terminated: it may be the start of a longer path. */
struct label {
	enum ktally_type type;
	int64_t number; /* or the length of the text */
	const char *text;
};

/* Fills in every field but FIELD_TARGET. `cgroup` may be NULL. The text is borrowed from both. */
void labels_of(struct label labels[FIELD_COUNT], const struct target *target,
	       const struct owner *owner, const struct cgroup *cgroup);

struct label label_text(const char *text);

/* A row's labels in one run of bytes. */
struct packed_labels {
	char *bytes;
	size_t size;
	size_t capacity;
};

/* Appends the labels of the columns that identify a row, or of the others. False on ENOMEM. */
bool labels_pack(struct packed_labels *packed, const struct keys *keys,
		 const struct label labels[FIELD_COUNT], bool identifying);
bool labels_append(struct packed_labels *packed, const void *bytes, size_t size);
/* Reads one label and moves on. Its text is NUL-terminated. */
struct label label_unpack(const char **cursor);
