// SPDX-License-Identifier: BSD-2-Clause
/* From samples to additions to the ledger. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "profile/view.h"

#define DEFAULT_MAX_STACKS 262144
#define LARGEST_MAX_STACKS UINT32_MAX
#define BRANCH_BATCH 32

static const struct view *const views[] = {
	[VIEW_SAMPLES] = &view_samples,	  [VIEW_OFF_CPU] = &view_off_cpu, [VIEW_WALL] = &view_wall,
	[VIEW_BRANCHES] = &view_branches, [VIEW_SPE] = &view_spe,
};

int folder_create(struct folder **out, const struct folder_options *options)
{
	static const struct ktally_frame unknown = {.binary = "[unknown]"};
	static const struct ktally_frame *const unknown_frames[] = {&unknown};
	struct folder *folder = calloc(1, sizeof(*folder));

	*out = folder;
	if (!folder)
		return -ENOMEM;
	folder->options = *options;
	folder->options.max_stacks = options->max_stacks ?: DEFAULT_MAX_STACKS;
	if (options->max_stacks > LARGEST_MAX_STACKS)
		folder->options.max_stacks = LARGEST_MAX_STACKS;
	folder->options.waits_unmeasured = arena_copy(&folder->arena, options->waits_unmeasured);
	folder->view = views[options->view];
	folder->nowhere = (struct site){.frames = unknown_frames, .count = 1};
	stack_store_init(&folder->store, options->view == VIEW_BRANCHES);
	if (!folder->arena.failed)
		return 0;
	folder_free(folder);
	*out = NULL;
	return -ENOMEM;
}

void folder_free(struct folder *folder)
{
	if (!folder)
		return;
	draft_free(folder);
	record_parts_free(&folder->record);
	stack_store_free(&folder->store);
	free(folder->events);
	arena_free(&folder->arena);
	free(folder);
}

int folder_add_event(struct folder *folder, const char *name, const struct perf_event_attr *attr)
{
	struct folder_event *event = arena_alloc(&folder->arena, sizeof(*event)), **place;
	const char *copy = arena_copy(&folder->arena, name);

	if (!event || !copy)
		return -ENOMEM;
	place = array_push(folder->events, folder->event_count);
	if (!place)
		return -ENOMEM;
	*event = (struct folder_event){.name = copy, .attr = *attr};
	*place = event;
	return 0;
}

void folder_set_midr(struct folder *folder, uint64_t midr)
{
	folder->options.midr = midr;
}

struct sums_type folder_sums_type(struct folder *folder)
{
	return (struct sums_type){
		.size = sizeof(struct cells),
		.context = folder,
		.merge = cells_merge,
		.show = draft_show,
		.close_interval = cells_close_interval,
		.add_keys = draft_add_keys,
		.weigh = cells_weigh,
		.release = cells_release,
	};
}

char *folder_take_keys(const char *by, bool *by_line)
{
	char *rest = calloc(1, by ? strlen(by) + 1 : 1), *end = rest;
	char name[64];

	*by_line = false;
	while (rest && text_next_item(&by, name, sizeof(name))) {
		if (!strcasecmp(name, "line"))
			*by_line = true;
		else if (name[0] && strcasecmp(name, "function") != 0)
			end = stpcpy(stpcpy(end, end == rest ? "" : ","), name);
	}
	return rest;
}

uint64_t folder_lost(const struct folder *folder)
{
	return folder->lost;
}

struct kept_stack *folder_keep(struct folder *folder, const struct walk *walk)
{
	const struct step nowhere = {.site = &folder->nowhere};

	if (walk && walk->cut)
		folder->cuts[walk->cause]++;
	if (!walk || !walk->depth)
		return stack_store_hold(&folder->store, &nowhere, 1, walk && walk->cut);
	return stack_store_hold(&folder->store, walk->steps, walk->depth, walk->cut);
}

void folder_release(struct folder *folder, struct kept_stack *stack)
{
	if (!stack)
		return;
	stack->holders--;
	stack_store_tidy(&folder->store, stack);
}

static int file_additions(struct folder *folder, struct ledger *ledger, const struct owner *owner,
			  const struct sample *sample, const struct cells *cells)
{
	int err;

	folder->merged = false;
	err = ledger_add(ledger, owner, 0, sample->stack.time_ns, cells);
	if (err || !folder->merged)
		return err;
	for (size_t i = 0; i < cells->addition_count; i++) {
		const struct addition *addition = &cells->additions[i];

		if (addition->key.stack)
			addition->key.stack->samples += addition->sums[SUM_SAMPLES];
		if (addition->key.event < folder->event_count)
			folder->events[addition->key.event]->weight +=
				(double)addition->sums[SUM_WEIGHT];
	}
	return cells_make_room(folder, ledger);
}

int folder_add_kept(struct folder *folder, struct ledger *ledger, const struct owner *owner,
		    const struct sample *sample, struct kept_stack *stack)
{
	struct addition addition = {
		.key = {.stack = stack, .event = (uint32_t)sample->event},
		.sums = {[SUM_SAMPLES] = sample->count, [SUM_WEIGHT] = sample->period},
	};
	const struct cells cells = {.additions = &addition, .addition_count = 1};

	if (folder->view->measure_sample)
		folder->view->measure_sample(folder, sample, &addition);
	return file_additions(folder, ledger, owner, sample, &cells);
}

/* Takes a batch of entries from `*next` on, so that the ledger finds their row once. */
static int add_branch_batch(struct folder *folder, struct ledger *ledger, const struct owner *owner,
			    const struct sample *sample, size_t *next)
{
	struct addition additions[BRANCH_BATCH];
	struct cells cells = {.additions = additions};
	int err = 0;

	while (!err && *next < sample->branch_count && cells.addition_count < BRANCH_BATCH) {
		const struct perf_branch_entry *entry = &sample->branches[(*next)++];

		if (!entry->from && !entry->to)
			continue;
		err = view_measure_branch(folder, sample, entry, &additions[cells.addition_count]);
		cells.addition_count += !err;
	}
	if (!err && cells.addition_count)
		err = file_additions(folder, ledger, owner, sample, &cells);
	for (size_t i = 0; i < cells.addition_count; i++)
		folder_release(folder, additions[i].key.stack);
	return err;
}

int folder_add(struct folder *folder, struct ledger *ledger, const struct owner *owner,
	       const struct sample *sample, const struct walk *walk)
{
	struct kept_stack *stack;
	int err = 0;

	if (folder->options.view == VIEW_BRANCHES) {
		for (size_t next = 0; !err && next < sample->branch_count;)
			err = add_branch_batch(folder, ledger, owner, sample, &next);
		return err;
	}
	stack = folder_keep(folder, walk);
	if (!stack)
		return -ENOMEM;
	err = folder_add_kept(folder, ledger, owner, sample, stack);
	folder_release(folder, stack);
	return err;
}
