/* SPDX-License-Identifier: BSD-2-Clause */
/* A hash table from byte strings to fixed-size values, walked in order of insertion. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed, but for `value_size`. A value keeps its address until it is removed. */
struct dict {
	size_t value_size;
	size_t count;
	size_t bucket_count;
	struct dict_entry **buckets;
	struct dict_entry *oldest;
	struct dict_entry *newest;
};

void *dict_find(const struct dict *dict, const void *key, size_t key_size);
/* Finds the value or adds a zeroed one; NULL when out of memory. `added` may be NULL. */
void *dict_obtain(struct dict *dict, const void *key, size_t key_size, bool *added);
void dict_remove(struct dict *dict, void *value);

/* Fetch the next value before removing the current one. */
void *dict_first(const struct dict *dict);
void *dict_next(const void *value);

/* The key is aligned to 8 bytes and followed by a NUL. `key_size` may be NULL. */
const void *dict_key(const struct dict *dict, const void *value, size_t *key_size);

/* Frees every entry; the table can be used again. */
void dict_clear(struct dict *dict);
