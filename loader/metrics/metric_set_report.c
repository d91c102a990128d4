// SPDX-License-Identifier: BSD-2-Clause
/* A metric set's columns, computed from the summed counts of each row. */
#include <math.h>

#include "base/clock.h"
#include "metrics/metric_set.h"

static double count_domains(const struct topology *topology, bool sockets)
{
	struct cpu_list seen = {0};

	cpu_list_for_each(cpu, &topology->online) {
		int id = sockets ? topology->places[cpu].socket : topology->places[cpu].numa;
		bool is_new = true;

		cpu_list_for_each(first, &seen)
			is_new &= id != (sockets ? topology->places[first].socket
						 : topology->places[first].numa);
		if (is_new)
			cpu_list_set(&seen, cpu, true);
	}
	return cpu_list_count(&seen);
}

/* A meter's columns are the same in each of its reports. */
static void place_sources(struct metric_set *set, const struct topology *topology,
			  const struct ktally_report *report)
{
	size_t next = report->column_count;

	if (set->time_column)
		set->sources[INPUT_TIME].index = report_find_column(report, set->time_column);
	set->sources[INPUT_NUMA_DOMAINS].constant = count_domains(topology, false);
	set->sources[INPUT_SOCKETS].constant = count_domains(topology, true);
	for (size_t i = INPUT_FIRST_EVENT; i < set->source_count; i++) {
		struct metric_source *source = &set->sources[i];

		source->index =
			source->added ? next++ : report_find_column(report, source->column.name);
	}
	set->placed = true;
}

static bool is_column(const struct metric_set *set, size_t source)
{
	return source >= INPUT_FIRST_EVENT || (source == INPUT_TIME && set->time_column);
}

static const char *why_unmeasured(const struct metric_set *set, const struct metric_source *metric,
				  const struct ktally_report *report)
{
	const char *reason = metric->column.unmeasured;

	for (size_t i = 0; !reason && metric->formula && i < metric->formula->input_count; i++) {
		const struct metric_source *input = &set->sources[metric->reads[i]];

		reason = is_column(set, metric->reads[i]) ? report->columns[input->index].unmeasured
							  : input->column.unmeasured;
	}
	return reason;
}

void metric_set_describe(struct metric_set *set, const struct topology *topology,
			 const struct ktally_report *devices, struct ktally_report *report)
{
	if (!set->source_count || report->arena.failed)
		return;
	if (!set->placed)
		place_sources(set, topology, report);
	if (devices)
		device_feed_add_key(report);
	for (size_t i = INPUT_FIRST_EVENT; i < set->source_count && !report->arena.failed; i++) {
		const struct metric_source *source = &set->sources[i];
		struct ktally_column column = source->column;

		if (source->added) {
			column.unmeasured = why_unmeasured(set, source, report);
			if (source->device && devices && !column.unmeasured)
				column.unmeasured = device_feed_unmeasured(devices, source->device);
			report_add_column(report, column);
		} else {
			report->columns[source->index].group =
				arena_copy(&report->arena, column.group);
		}
	}
}

/* Lowers `*coverage` to that of the input. */
static double read_input(const struct metric_set *set, size_t input, const struct ktally_row *row,
			 int64_t measured_ns, double *coverage)
{
	const struct metric_source *source = &set->sources[input];
	const struct ktally_value *value;

	if (!is_column(set, input))
		return input == INPUT_TIME ? (double)measured_ns / SECOND_NS : source->constant;
	value = &row->values[source->index];
	if (row->coverage && row->coverage[source->index] < *coverage)
		*coverage = row->coverage[source->index];
	if (!value_is_number(value))
		return NAN;
	return input == INPUT_TIME ? value_number(value) / SECOND_NS : value_number(value);
}

static void compute_row(const struct metric_set *set, struct ktally_report *report,
			struct report_row *row, int64_t measured_ns)
{
	for (size_t i = INPUT_FIRST_EVENT; i < set->source_count; i++) {
		const struct metric_source *metric = &set->sources[i];
		const struct formula *formula = metric->formula;
		double coverage = 1, value;

		if (!formula || report->columns[metric->index].unmeasured)
			continue;
		/* A device counts all the time, and not just inside calls. */
		for (size_t j = 0; j < formula->input_count; j++)
			set->inputs[formula->inputs[j]] =
				metric->reads_device && metric->reads[j] == INPUT_TIME
					? (double)measured_ns / SECOND_NS
					: read_input(set, metric->reads[j], &row->view, measured_ns,
						     &coverage);
		value = formula_value(formula, set->inputs);
		if (!isnan(value))
			row->values[metric->index] = value_real(value);
		report_set_coverage(report, row, metric->index, coverage);
	}
}

void metric_set_compute(const struct metric_set *set, struct ktally_report *report,
			int64_t measured_ns)
{
	if (!set->source_count || report->arena.failed)
		return;
	for (size_t i = 0; i < report->row_count; i++)
		compute_row(set, report, report->rows[i], measured_ns);
	if (report->total)
		compute_row(set, report, report->total, measured_ns);
}
