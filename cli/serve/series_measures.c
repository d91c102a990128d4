// SPDX-License-Identifier: BSD-2-Clause
/* Which family each column of a report feeds. */
#include <stdlib.h>
#include <string.h>

#include "serve/series_store.h"

struct binding {
	struct series_table *table;
	const struct ktally_column *column;
	size_t source;
	struct buffer labels;
};

static struct series_measure *free_place(struct series_table *table)
{
	struct series_measure *measures;

	for (size_t i = 0; i < table->measure_count; i++)
		if (!table->measures[i].labels)
			return &table->measures[i];
	measures = reallocarray(table->measures, table->measure_count + 1, sizeof(*measures));
	if (!measures)
		return NULL;
	table->measures = measures;
	return &measures[table->measure_count++];
}

static struct series_measure *obtain(struct binding *binding, enum family family, enum form form)
{
	struct series_table *table = binding->table;
	struct series_measure *measure;
	char *labels;

	for (size_t i = 0; i < table->measure_count && !binding->labels.failed; i++) {
		measure = &table->measures[i];
		if (measure->labels && measure->family == family &&
		    labels_equal(&binding->labels, measure->labels, measure->labels_size))
			return measure;
	}
	labels = labels_copy(&binding->labels);
	measure = labels ? free_place(table) : NULL;
	if (!measure) {
		free(labels);
		return NULL;
	}
	*measure = (struct series_measure){.labels = labels,
					   .labels_size = binding->labels.length,
					   .source = NO_SOURCE,
					   .family = family,
					   .form = form};
	return measure;
}

/* Takes the labels gathered so far. Of two columns with one name, the first measured one counts. */
static void feed(struct binding *binding, enum family family, enum form form)
{
	struct series_measure *measure = obtain(binding, family, form);

	labels_clear(&binding->labels);
	if (!measure) {
		binding->table->lost++;
		return;
	}
	measure->life = LIFE_ON;
	measure->changed = series_now(binding->table->series);
	if (measure->source == NO_SOURCE && !binding->column->unmeasured) {
		measure->source = binding->source;
		measure->adds = binding->column->adds;
	}
}

/* The label "unit" is taken: it is a row's systemd unit. */
static void bind_metric(struct binding *binding)
{
	labels_add(&binding->labels, "metric", binding->column->name);
	labels_add(&binding->labels, "group", binding->column->group);
	labels_add(&binding->labels, "metric_unit", binding->column->unit);
	feed(binding, FAMILY_METRIC, FORM_GAUGE);
}

static void bind_count(struct binding *binding)
{
	const struct ktally_column *column = binding->column;

	if (column->formula || !column->adds) {
		bind_metric(binding);
	} else if (strcmp(column->name, "cpu_wait_ns") == 0) {
		feed(binding, FAMILY_CPU_WAIT, FORM_NANOSECONDS);
	} else if (strcmp(column->name, "throttled_ns") == 0) {
		feed(binding, FAMILY_THROTTLED, FORM_NANOSECONDS);
	} else {
		labels_add(&binding->labels, "event", column->name);
		/* Groups that read devices bring energy, which is not whole. */
		feed(binding, FAMILY_EVENTS, strcmp(column->unit, "J") ? FORM_WHOLE : FORM_REAL);
		if (strcasecmp(column->name, "task-clock") == 0)
			feed(binding, FAMILY_CPU, FORM_NANOSECONDS);
	}
}

static void bind_calls(struct binding *binding, bool syscalls)
{
	if (binding->column->formula)
		bind_metric(binding);
	else if (strcmp(binding->column->name, "total_ns") == 0)
		feed(binding, syscalls ? FAMILY_SYSCALLS : FAMILY_FUNCTIONS, FORM_HISTOGRAM);
	else if (syscalls && strcmp(binding->column->name, "errors") == 0)
		feed(binding, FAMILY_SYSCALL_ERRORS, FORM_WHOLE);
}

static void bind_device(struct binding *binding)
{
	static const struct {
		const char *unit;
		enum family family;
		enum form form;
	} known[] = {
		{"bytes", FAMILY_BYTES, FORM_WHOLE},
		{"J", FAMILY_JOULES, FORM_REAL},
		{"count", FAMILY_DEVICE_EVENTS, FORM_WHOLE},
		{"bytes/s", FAMILY_BANDWIDTH, FORM_GAUGE},
		{"W", FAMILY_WATTS, FORM_GAUGE},
		{"C", FAMILY_CELSIUS, FORM_GAUGE},
		{"Hz", FAMILY_HERTZ, FORM_GAUGE},
	};
	const struct ktally_column *column = binding->column;

	labels_add(&binding->labels, "metric", column->name);
	for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++) {
		if (strcmp(column->unit, known[i].unit) == 0 &&
		    column->adds == (known[i].form != FORM_GAUGE)) {
			feed(binding, known[i].family, known[i].form);
			return;
		}
	}
	labels_add(&binding->labels, "unit", column->unit);
	if (column->adds)
		feed(binding, FAMILY_DEVICE_EVENTS, FORM_REAL);
	else
		feed(binding, FAMILY_DEVICE_VALUE, FORM_GAUGE);
}

void measures_end(struct series_table *table)
{
	for (size_t i = 0; i < table->measure_count; i++) {
		table->measures[i].source = NO_SOURCE;
		if (table->measures[i].life == LIFE_ON)
			table->measures[i].life = LIFE_ENDED;
	}
}

void measures_bind(struct series_table *table, const struct ktally_report *report)
{
	struct binding binding = {.table = table};

	measures_end(table);
	for (; (binding.column = ktally_report_column(report, binding.source)); binding.source++) {
		if (table->kind == SERVED_COUNT)
			bind_count(&binding);
		else if (table->kind == SERVED_DEVICES)
			bind_device(&binding);
		else
			bind_calls(&binding, table->kind == SERVED_SYSCALLS);
	}
	free(binding.labels.bytes);
}

static void remove_measure(struct series_table *table, size_t index)
{
	struct series_measure *measure = &table->measures[index];

	for (size_t i = 0; i < table->row_count; i++) {
		struct series_row *row = table->rows[i];

		if (!cell_is_used(row, index))
			continue;
		cell_clear(&row->cells[index], measure->form);
		row->lines -= measure_lines(measure);
		if (row->life != LIFE_HIDDEN)
			table->lines -= measure_lines(measure);
	}
	if (cell_is_used(table->overflow, index))
		cell_clear(&table->overflow->cells[index], measure->form);
	free(measure->labels);
	measure->labels = NULL;
}

void measures_retire(struct series_table *table)
{
	const struct series *series = table->series;

	for (size_t i = 0; i < table->measure_count; i++) {
		struct series_measure *measure = &table->measures[i];

		series_note_scrape(series, &measure->changed);
		if (measure->life == LIFE_ENDED && series_may_go(series, measure->changed)) {
			measure->life = LIFE_HIDDEN;
			measure->changed = series_now(series);
		} else if (measure->life == LIFE_HIDDEN && measure->labels &&
			   series_was_scraped(series, measure->changed)) {
			remove_measure(table, i);
		}
	}
}
