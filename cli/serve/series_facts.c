// SPDX-License-Identifier: BSD-2-Clause
/* How far a meter can be trusted: its coverage, its losses, and what it cannot measure. */
#include <stdlib.h>
#include <string.h>

#include "serve/series_store.h"

#define OF_TASKS                                                                                   \
	"max-rows", "tasks", "skipped-hooks", "unseen-switches", "cgroup-names", "cpu-hotplug"

/* Frees the labels. NULL without memory. */
static struct series_fact *obtain(struct series_table *table, enum family family,
				  struct buffer *labels)
{
	char *text = labels_copy(labels);
	struct series_fact *facts;

	free(labels->bytes);
	for (size_t i = 0; text && i < table->fact_count; i++) {
		if (table->facts[i].family == family && strcmp(table->facts[i].labels, text) == 0) {
			free(text);
			return &table->facts[i];
		}
	}
	facts = text ? reallocarray(table->facts, table->fact_count + 1, sizeof(*facts)) : NULL;
	if (!facts) {
		free(text);
		table->lost++;
		return NULL;
	}
	table->facts = facts;
	facts[table->fact_count] = (struct series_fact){.labels = text, .family = family};
	return &facts[table->fact_count++];
}

static void add_loss(struct series_table *table, const char *cause, uint64_t count)
{
	struct buffer labels = {0};
	struct series_fact *fact;

	labels_add(&labels, "cause", cause);
	fact = obtain(table, FAMILY_LOST, &labels);
	if (fact)
		fact->count += count;
}

void facts_expect(struct series_table *table)
{
	static const char *const causes[SERVED_KINDS][12] = {
		[SERVED_COUNT] = {OF_TASKS, "counter-reads", "no-turn", "readings"},
		[SERVED_SYSCALLS] = {OF_TASKS},
		[SERVED_FUNCS] = {OF_TASKS, "late-probes", "frames", "too-deep", "thread-changes"},
		[SERVED_DEVICES] = {"readings"},
	};

	for (const char *const *cause = causes[table->kind]; *cause; cause++)
		add_loss(table, *cause, 0);
}

void facts_add_losses(struct series_table *table, const struct ktally_report *report)
{
	const struct ktally_loss *loss;

	for (size_t i = 0; (loss = ktally_report_loss(report, i)); i++)
		add_loss(table, loss->cause, loss->count);
}

static void describe_column(struct series_table *table, const struct ktally_report *report,
			    size_t index)
{
	const struct ktally_column *column = ktally_report_column(report, index);
	const struct ktally_row *total = ktally_report_total(report);
	bool is_counted = table->kind == SERVED_DEVICES ||
			  (table->kind == SERVED_COUNT && column->adds && !column->formula);
	struct series_fact *fact = NULL;
	struct buffer labels = {0};
	double value = 1;

	if (column->unmeasured) {
		labels_add(&labels, "column", column->name);
		labels_add(&labels, "reason", column->unmeasured);
		fact = obtain(table, FAMILY_UNMEASURED, &labels);
	} else if (is_counted && total) {
		value = total->coverage ? total->coverage[index] : 1;
		/* A null that gives no share has none. */
		if (total->values[index].type == KTALLY_NULL && value >= 1)
			return;
		labels_add(&labels, "event", column->name);
		fact = obtain(table, FAMILY_COVERAGE, &labels);
	}
	if (fact)
		fact->value = value;
}

void facts_renew(struct series_table *table, const struct ktally_report *report)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->fact_count; i++) {
		if (table->facts[i].family == FAMILY_LOST)
			table->facts[kept++] = table->facts[i];
		else
			free(table->facts[i].labels);
	}
	table->fact_count = kept;
	for (size_t i = 0; report && ktally_report_column(report, i); i++)
		describe_column(table, report, i);
}

void facts_free(struct series_table *table)
{
	for (size_t i = 0; i < table->fact_count; i++)
		free(table->facts[i].labels);
	free(table->facts);
}
