// SPDX-License-Identifier: BSD-2-Clause
#include "profile/stack_store.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define SPARE_PLACES 4096

/* A site's `folded` is an index of these plus one, and not a pointer, so that it can go stale. */
struct known_site {
	const struct site *site;
	struct stored_place *place;
};

/* A frame's key is this, and then its texts. */
struct frame_identity {
	uint64_t binary_id;
	uint64_t address;
	uint32_t line;
	uint16_t kernel;
	uint16_t inlined;
};

void stack_store_init(struct stack_store *store, bool innermost_only)
{
	store->frames.value_size = sizeof(struct stored_frame);
	store->places.value_size = sizeof(struct stored_place);
	store->stacks.value_size = sizeof(struct kept_stack);
	store->sweep_at = SPARE_PLACES;
	store->innermost_only = innermost_only;
}

void stack_store_free(struct stack_store *store)
{
	dict_clear(&store->frames);
	dict_clear(&store->places);
	dict_clear(&store->stacks);
	free(store->sites);
	free(store->frame_key.bytes);
	free(store->place_key.bytes);
}

bool key_append_text(struct packed_labels *key, const char *text)
{
	const char type = text ? KTALLY_TEXT : KTALLY_NULL;

	return labels_append(key, &type, 1) &&
	       (!text || labels_append(key, text, strlen(text) + 1));
}

static void fill_frame(struct ktally_frame *frame, const struct frame_identity *identity,
		       const struct ktally_frame *source)
{
	const char *texts = (const char *)(identity + 1);

	frame->function = label_unpack(&texts).text;
	frame->symbol = label_unpack(&texts).text;
	frame->binary = label_unpack(&texts).text;
	frame->build_id = label_unpack(&texts).text;
	frame->file = label_unpack(&texts).text;
	frame->kernel = identity->kernel;
	frame->inlined = identity->inlined;
	frame->line = identity->line;
	frame->binary_id = identity->binary_id;
	frame->first_line = source->first_line;
	if (source->function)
		return;
	frame->binary_address = identity->address;
	frame->function_start = source->function_start;
	frame->function_end = source->function_end;
}

static struct stored_frame *obtain_frame(struct stack_store *store,
					 const struct ktally_frame *frame)
{
	const struct frame_identity identity = {
		.binary_id = frame->binary_id,
		.address = frame->function ? 0 : frame->function_start ?: frame->binary_address,
		.line = frame->line,
		.kernel = frame->kernel,
		.inlined = frame->inlined && !store->innermost_only,
	};
	struct packed_labels *key = &store->frame_key;
	struct stored_frame *stored;
	bool added;

	key->size = 0;
	if (!labels_append(key, &identity, sizeof(identity)) ||
	    !key_append_text(key, frame->function) || !key_append_text(key, frame->symbol) ||
	    !key_append_text(key, frame->binary) || !key_append_text(key, frame->build_id) ||
	    !key_append_text(key, frame->file))
		return NULL;
	stored = dict_obtain(&store->frames, key->bytes, key->size, &added);
	if (stored && added)
		fill_frame(&stored->frame, dict_key(&store->frames, stored, NULL), frame);
	return stored;
}

static struct stored_place *obtain_place(struct stack_store *store, const struct site *site)
{
	size_t count = store->innermost_only ? 1 : site->count;
	struct packed_labels *key = &store->place_key;
	struct stored_place *place;

	key->size = 0;
	for (size_t i = 0; i < count; i++) {
		const void *frame = obtain_frame(store, site->frames[i]);

		if (!frame || !labels_append(key, &frame, sizeof(frame)))
			return NULL;
	}
	place = dict_obtain(&store->places, key->bytes, key->size, NULL);
	if (!place)
		return NULL;
	place->frames = dict_key(&store->places, place, NULL);
	place->count = count;
	return place;
}

static struct stored_place *learn_site(struct stack_store *store, struct site *site)
{
	struct stored_place *place = obtain_place(store, site);
	struct known_site *known = place ? array_push(store->sites, store->site_count) : NULL;

	if (!known)
		return NULL;
	*known = (struct known_site){site, place};
	site->folded = (const void *)(uintptr_t)store->site_count;
	return place;
}

static struct stored_place *place_of(struct stack_store *store, struct site *site)
{
	size_t index = (uintptr_t)site->folded - 1;

	if (index < store->site_count && store->sites[index].site == site)
		return store->sites[index].place;
	return learn_site(store, site);
}

static void sweep_places(struct stack_store *store)
{
	for (struct kept_stack *stack = dict_first(&store->stacks); stack; stack = dict_next(stack))
		for (size_t i = 0; i < stack->depth; i++)
			stack->places[i]->used = true;
	for (struct stored_place *place = dict_first(&store->places), *next; place; place = next) {
		next = dict_next(place);
		if (!place->used) {
			dict_remove(&store->places, place);
			continue;
		}
		place->used = false;
		for (size_t i = 0; i < place->count; i++)
			place->frames[i]->used = true;
	}
}

/* Frees the places and frames that are in no stack, seldom enough to cost little per place. */
static void sweep(struct stack_store *store)
{
	sweep_places(store);
	for (struct stored_frame *frame = dict_first(&store->frames), *next; frame; frame = next) {
		next = dict_next(frame);
		if (frame->used)
			frame->used = false;
		else
			dict_remove(&store->frames, frame);
	}
	free(store->sites);
	store->sites = NULL;
	store->site_count = 0;
	store->sweep_at = 2 * store->places.count + store->stacks.count + SPARE_PLACES;
}

struct kept_stack *stack_store_hold(struct stack_store *store, const struct step *steps,
				    size_t depth, bool cut)
{
	struct kept_stack *stack;
	bool added;

	if (store->places.count >= store->sweep_at)
		sweep(store);
	for (size_t i = 0; i < depth; i++) {
		store->stack_key[i] = place_of(store, steps[i].site);
		if (!store->stack_key[i])
			return NULL;
	}
	store->stack_key[depth] = NULL; /* ends the key of a cut stack */
	stack = dict_obtain(&store->stacks, store->stack_key, (depth + cut) * sizeof(void *),
			    &added);
	if (!stack)
		return NULL;
	stack->holders++;
	if (!added)
		return stack;
	stack->places = dict_key(&store->stacks, stack, NULL);
	stack->depth = (uint32_t)depth;
	stack->cut = cut;
	for (size_t i = 0; i < depth; i++)
		stack->frame_count += (uint32_t)stack->places[i]->count;
	return stack;
}

void stack_store_tidy(struct stack_store *store, struct kept_stack *stack)
{
	if (!stack->holders && !stack->cells)
		dict_remove(&store->stacks, stack);
}
