// SPDX-License-Identifier: BSD-2-Clause
/* Finds the site of an address that was seen before. This runs for every frame of every sample. */
#include <stdlib.h>

#include "stacks/module_state.h"

#define FIRST_CAPACITY 64

static struct site_slot *slot_of(const struct site_cache *cache, uint64_t address)
{
	size_t at = address * 0x9e3779b97f4a7c15ULL >> 32;

	for (;; at++) {
		struct site_slot *slot = &cache->slots[at & (cache->capacity - 1)];

		if (slot->address == address || !slot->site)
			return slot;
	}
}

static bool grow(struct site_cache *cache)
{
	struct site_cache larger = *cache;

	larger.capacity = cache->capacity ? cache->capacity * 2 : FIRST_CAPACITY;
	larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	for (size_t i = 0; i < cache->capacity; i++)
		if (cache->slots[i].site)
			*slot_of(&larger, cache->slots[i].address) = cache->slots[i];
	free(cache->slots);
	*cache = larger;
	return true;
}

struct site *module_site(struct module *module, uint64_t address, enum symbol_mode mode)
{
	struct site_cache *cache = &module->caches[mode];
	bool may_change = module->jit && mode != SYMBOLS_NONE;
	struct site_slot *slot;
	struct site *site;

	if (cache->count * 2 >= cache->capacity && !grow(cache))
		return NULL;
	slot = slot_of(cache, address);
	if (slot->site && !may_change)
		return slot->site;
	site = may_change ? site_renew_jit(module, address, slot->site)
			  : site_make(module, address, mode);
	if (site) {
		cache->count += !slot->site;
		*slot = (struct site_slot){address, site};
	}
	return site;
}
