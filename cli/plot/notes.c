// SPDX-License-Identifier: BSD-2-Clause
/* The lines under a plot: losses so far, and the latest remarks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "plot/store.h"

static void list_notes(struct store *store)
{
	size_t count = 0;

	for (size_t i = 0; i < store->loss_count; i++)
		store->notes[count++] = store->losses[i].line ?: "";
	for (size_t i = 0; i < store->remark_count; i++)
		store->notes[count++] = store->remarks[i] ?: "";
	store->view.note_count = count;
}

/* The last place is for all that find no other. */
static struct loss *find_loss(struct store *store, const struct source *source, const char *cause)
{
	struct loss *loss = store->losses;

	for (; loss < store->losses + store->loss_count; loss++)
		if (!loss->source || (loss->source == source && !strcmp(loss->cause ?: "", cause)))
			return loss;
	if (++store->loss_count < STORE_LOSSES) {
		loss->source = source;
		store_print(store, &loss->cause, "%s", cause);
	}
	return loss;
}

static void add_loss(struct store *store, const struct source *source,
		     const struct ktally_loss *lost, bool sums_up)
{
	struct loss *loss = find_loss(store, source, lost->cause);
	char line[STORE_TEXT_SIZE] = "";

	if (sums_up)
		loss->count = lost->count > loss->count ? lost->count : loss->count;
	else if (__builtin_add_overflow(loss->count, lost->count, &loss->count))
		loss->count = UINT64_MAX;
	store_append(line, "", "%s", loss->source && source->name ? source->name : "");
	store_append(line, ": ", "lost: %" PRIu64 " %s", loss->count, loss->cause ?: "more");
	store_append(line, ": ", "%s", loss->source && lost->advice ? lost->advice : "");
	store_print(store, &loss->line, "%s", line);
}

void notes_remark(struct store *store, const struct source *source, const char *remark)
{
	char line[STORE_TEXT_SIZE] = "";

	store_append(line, "", "%s", source->name ?: "");
	store_append(line, ": ", "%s", remark);
	for (size_t i = 0; i < store->remark_count; i++)
		if (strcmp(store->remarks[i] ?: "", line) == 0)
			return;
	if (store->remark_count == STORE_REMARKS) {
		free(store->remarks[0]);
		memmove(store->remarks, store->remarks + 1,
			--store->remark_count * sizeof(*store->remarks));
		store->remarks[store->remark_count] = NULL;
	}
	store_print(store, &store->remarks[store->remark_count++], "%s", line);
	list_notes(store);
}

void notes_take(struct store *store, const struct source *source,
		const struct ktally_report *report, bool sums_up)
{
	const struct ktally_loss *lost;
	const char *remark;

	for (size_t i = 0; (lost = ktally_report_loss(report, i)); i++)
		add_loss(store, source, lost, sums_up);
	for (size_t i = 0; (remark = ktally_report_note(report, i)); i++)
		notes_remark(store, source, remark);
	list_notes(store);
}

void notes_free(struct store *store)
{
	for (size_t i = 0; i < store->loss_count; i++) {
		free(store->losses[i].cause);
		free(store->losses[i].line);
	}
	for (size_t i = 0; i < store->remark_count; i++)
		free(store->remarks[i]);
}
