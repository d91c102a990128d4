// SPDX-License-Identifier: BSD-2-Clause
#include "base/dict.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct dict_entry {
	struct dict_entry *chain;
	struct dict_entry *older;
	struct dict_entry *newer;
	uint32_t hash;
	uint32_t key_size;
	char value[]; /* then the key */
};

static struct dict_entry *entry_of(const void *value)
{
	return (struct dict_entry *)((const char *)value - offsetof(struct dict_entry, value));
}

static size_t key_offset(const struct dict *dict)
{
	return (dict->value_size + 7) & ~(size_t)7;
}

/* Seeded with the table's address, so that names cannot be chosen to share a bucket. */
static uint32_t hash_key(const struct dict *dict, const char *key, size_t size)
{
	uint64_t hash = (uintptr_t)dict->buckets ^ size;

	for (size_t done = 0; done < size; done += 8) {
		uint64_t word = 0;
		unsigned __int128 product;

		if (size - done >= 8)
			memcpy(&word, key + done, 8);
		else
			memcpy(&word, key + done, size - done);
		product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15ULL;
		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return (uint32_t)(hash ^ (hash >> 32));
}

static struct dict_entry **bucket_of(const struct dict *dict, uint32_t hash)
{
	return &dict->buckets[hash & (dict->bucket_count - 1)];
}

static void chain_entry(struct dict *dict, struct dict_entry *entry)
{
	entry->hash = hash_key(dict, entry->value + key_offset(dict), entry->key_size);
	entry->chain = *bucket_of(dict, entry->hash);
	*bucket_of(dict, entry->hash) = entry;
}

static bool grow(struct dict *dict)
{
	size_t count = dict->bucket_count ? dict->bucket_count * 4 : 16;
	struct dict_entry **buckets = calloc(count, sizeof(struct dict_entry *));

	if (!buckets)
		return false;
	free(dict->buckets);
	dict->buckets = buckets;
	dict->bucket_count = count;
	for (struct dict_entry *entry = dict->oldest; entry; entry = entry->newer)
		chain_entry(dict, entry);
	return true;
}

void *dict_find(const struct dict *dict, const void *key, size_t key_size)
{
	uint32_t hash;

	if (!dict->count)
		return NULL;
	hash = hash_key(dict, key, key_size);
	for (struct dict_entry *entry = *bucket_of(dict, hash); entry; entry = entry->chain)
		if (entry->hash == hash && entry->key_size == key_size &&
		    memcmp(entry->value + key_offset(dict), key, key_size) == 0)
			return entry->value;
	return NULL;
}

void *dict_obtain(struct dict *dict, const void *key, size_t key_size, bool *added)
{
	void *value = dict_find(dict, key, key_size);
	struct dict_entry *entry;

	if (added)
		*added = !value;
	if (value)
		return value;
	if (key_size > UINT32_MAX || (dict->count >= dict->bucket_count && !grow(dict)))
		return NULL;
	entry = calloc(1, sizeof(*entry) + key_offset(dict) + key_size + 1);
	if (!entry)
		return NULL;
	entry->key_size = (uint32_t)key_size;
	memcpy(entry->value + key_offset(dict), key, key_size);
	chain_entry(dict, entry);
	entry->older = dict->newest;
	*(dict->newest ? &dict->newest->newer : &dict->oldest) = entry;
	dict->newest = entry;
	dict->count++;
	return entry->value;
}

void dict_remove(struct dict *dict, void *value)
{
	struct dict_entry *entry = entry_of(value);
	struct dict_entry **link = bucket_of(dict, entry->hash);

	while (*link != entry)
		link = &(*link)->chain;
	*link = entry->chain;
	*(entry->older ? &entry->older->newer : &dict->oldest) = entry->newer;
	*(entry->newer ? &entry->newer->older : &dict->newest) = entry->older;
	dict->count--;
	free(entry);
}

void *dict_first(const struct dict *dict)
{
	return dict->oldest ? dict->oldest->value : NULL;
}

void *dict_next(const void *value)
{
	struct dict_entry *newer = entry_of(value)->newer;

	return newer ? newer->value : NULL;
}

const void *dict_key(const struct dict *dict, const void *value, size_t *key_size)
{
	if (key_size)
		*key_size = entry_of(value)->key_size;
	return (const char *)value + key_offset(dict);
}

void dict_clear(struct dict *dict)
{
	while (dict->oldest) {
		struct dict_entry *entry = dict->oldest;

		dict->oldest = entry->newer;
		free(entry);
	}
	free(dict->buckets);
	*dict = (struct dict){.value_size = dict->value_size};
}
