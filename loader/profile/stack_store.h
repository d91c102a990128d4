/* SPDX-License-Identifier: BSD-2-Clause */
/* One copy of each frame and of each stack of a profile. */
#pragma once

#include "base/dict.h"
#include "rows/labels.h"
#include "stacks/spaces.h"

struct stored_frame {
	struct ktally_frame frame;
	bool used;
	/* What the report with this serial number has made of it. */
	uint64_t report;
	const struct ktally_frame *copy;
	const void *code;
};

/* The frames at one address: a function, and what is inlined there. */
struct stored_place {
	struct stored_frame *const *frames;
	size_t count;
	bool used;
};

/* It lasts while it has a holder or a cell. */
struct kept_stack {
	struct stored_place *const *places; /* innermost first */
	uint32_t depth;
	uint32_t frame_count;
	size_t holders;
	size_t cells;
	uint64_t samples; /* in those cells, each counted once */
	double heft;	  /* these two while the lightest are chosen */
	bool doomed;
	bool cut;
};

struct stack_store {
	struct dict frames;
	struct dict places;
	struct dict stacks;
	struct known_site *sites;
	size_t site_count;
	size_t sweep_at; /* a number of places */
	bool innermost_only;
	struct packed_labels frame_key;
	struct packed_labels place_key;
	struct stored_place *stack_key[MAX_WALK_DEPTH + 1];
};

/* `store` starts zeroed. With `innermost_only`, a step gives one frame. */
void stack_store_init(struct stack_store *store, bool innermost_only);
void stack_store_free(struct stack_store *store);

/* Adds a holder. NULL when out of memory. */
struct kept_stack *stack_store_hold(struct stack_store *store, const struct step *steps,
				    size_t depth, bool cut);
/* Frees the stack if it has neither holder nor cell. */
void stack_store_tidy(struct stack_store *store, struct kept_stack *stack);

/* Appends a text, or NULL, to a key. False when out of memory. */
bool key_append_text(struct packed_labels *key, const char *text);
