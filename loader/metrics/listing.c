// SPDX-License-Identifier: BSD-2-Clause
#include "metrics/listing.h"

#include <inttypes.h>
#include <string.h>

#include "metrics/device_feed.h"
#include "metrics/spelling.h"
#include "pmu/events.h"
#include "pmu/perf.h"

#define OTHER_PROCESSOR "it is not defined for this processor"

/* A group, tried on this machine. */
struct trial {
	struct arena arena;
	const struct group *group;
	const char *sysfs;
	struct processor processor;
	const char *refusal;	    /* why none of it is measured, or NULL */
	struct spelling *spellings; /* `unmeasured` also says why an event did not open */
};

static const char *why_not_opened(const struct event *event, const char *sysfs)
{
	int err = 0;

	if (event->unmeasured)
		return event->unmeasured;
	for (size_t i = 0; i < event->encoding_count; i++) {
		struct perf_event_attr attr = event->encodings[i].attr;

		/* Closing one would wait for the kernel's grace periods; it has an id, so it
		 * exists. */
		if (attr.type == PERF_TYPE_TRACEPOINT)
			return NULL;
		/* User mode needs the least privilege. */
		attr.exclude_user = 0;
		attr.exclude_kernel = attr.exclude_hv = 1;
		err = perf_try_on_self(attr);
		if (err == -EINVAL) /* some PMUs cannot tell modes apart */
			err = perf_try_on_self(event->encodings[i].attr);
		if (!err)
			return NULL;
	}
	if (event->hardware && !perf_has_core_pmu(sysfs))
		return NO_HARDWARE_COUNTERS;
	if (err == -EACCES || err == -EPERM)
		return "this user may not open it; run as root";
	return perf_unsupported_reason(event, err, sysfs) ?: strerror(-err);
}

static const char *why_not_counted(struct trial *trial, const char *spelled)
{
	struct event_list list = {0};
	struct ktally_error error;
	const char *reason = NULL;

	if (event_list_parse(&list, spelled, trial->sysfs, &error))
		reason = error.message;
	for (size_t i = 0; i < list.count && !reason; i++)
		reason = why_not_opened(&list.items[i], trial->sysfs);
	reason = arena_copy(&trial->arena, reason);
	event_list_free(&list);
	return reason;
}

static int try_events(struct trial *trial, struct ktally_error *error)
{
	const struct group *group = trial->group;

	if (!trial->refusal && group->needs_no_smt && trial->processor.smt)
		trial->refusal = "the group has REQUIRE_NOHT, and SMT is on";
	trial->spellings = arena_alloc(&trial->arena, group->event_count * sizeof(struct spelling));
	for (size_t i = 0; i < group->event_count && trial->spellings; i++) {
		struct spelling *spelling = &trial->spellings[i];
		int err = group_event_spell(spelling, group, i, &trial->processor, trial->sysfs,
					    &trial->arena, error);

		if (err)
			return err;
		if (trial->refusal)
			spelling->unmeasured = trial->refusal;
		else if (!spelling->unmeasured && spelling->socket_wide)
			spelling->unmeasured =
				device_why_absent(spelling->event, trial->sysfs, &trial->arena);
		else if (!spelling->unmeasured)
			spelling->unmeasured = why_not_counted(trial, spelling->event);
	}
	return trial->arena.failed ? fail_memory(error) : 0;
}

/* The first of a metric's inputs that is missing, or NULL. */
static const char *missing_input(const struct trial *trial, const struct formula *formula,
				 const char **reason)
{
	for (size_t i = 0; i < formula->input_count; i++) {
		size_t input = formula->inputs[i];

		if (input == INPUT_INVERSE_CLOCK && trial->processor.nominal_hz == 0) {
			*reason = "the processor's nominal clock is unknown";
			return "inverseClock";
		}
		if (input < INPUT_FIRST_EVENT)
			continue;
		*reason = trial->spellings[input - INPUT_FIRST_EVENT].unmeasured;
		if (*reason)
			return trial->group->events[input - INPUT_FIRST_EVENT].counter;
	}
	return NULL;
}

static bool reads_an_event(const struct formula *formula)
{
	for (size_t i = 0; i < formula->input_count; i++)
		if (formula->inputs[i] >= INPUT_FIRST_EVENT)
			return true;
	return false;
}

/* The run time alone does not make a group partly measurable. */
static void judge(struct trial *trial, struct group_description *description)
{
	const struct group *group = trial->group;
	const char *first_lacking = NULL;
	bool any = false;

	for (size_t i = 0; i < group->metric_count; i++) {
		const struct formula *formula = &group->metrics[i].formula;
		const char *reason;

		if (!missing_input(trial, formula, &reason)) {
			any |= reads_an_event(formula);
		} else if (!first_lacking) {
			first_lacking = group->metrics[i].name;
			description->reason = reason;
		}
	}
	description->available = !first_lacking ? "yes" : any ? "partly" : "no";
	if (first_lacking && any)
		description->reason =
			arena_format(&trial->arena, "%s: %s", first_lacking, description->reason);
}

static int describe(const struct builtin_group *any, struct trial trial,
		    int (*visit)(void *context, const struct group_description *), void *context,
		    struct ktally_error *error)
{
	const struct builtin_group *own = builtin_group_find(any->name, &trial.processor);
	struct group group = {0};
	int err = group_load_builtin(&group, own ?: any, error);
	struct group_description description = {any->name, group.summary, "no", OTHER_PROCESSOR};

	trial.group = &group;
	if (!err && own)
		err = try_events(&trial, error);
	if (!err && own) {
		description.reason = NULL;
		judge(&trial, &description);
	}
	if (!err && (trial.arena.failed || visit(context, &description)))
		err = fail_memory(error);
	arena_free(&trial.arena);
	group_free(&group);
	return err;
}

int group_walk(const char *sysfs, int (*visit)(void *context, const struct group_description *),
	       void *context, struct ktally_error *error)
{
	const struct builtin_group *builtin;
	struct trial trial = {.sysfs = sysfs};
	int err = 0;

	processor_identify(&trial.processor, sysfs);
	for (size_t i = 0; !err && (builtin = builtin_group_at(i)); i++)
		if (!i || strcmp(builtin->name, builtin_group_at(i - 1)->name) != 0)
			err = describe(builtin, trial, visit, context, error);
	return err;
}

static struct group_item event_item(struct trial *trial, size_t index)
{
	const struct group_event *event = &trial->group->events[index];
	const struct spelling *spelling = &trial->spellings[index];
	const char *counter = event->counter;

	for (size_t i = 0; i < event->option_count && counter; i++) {
		const struct group_option *option = &event->options[i];

		counter = option->has_value
				  ? arena_format(&trial->arena, "%s:%s=0x%" PRIx64, counter,
						 option->name, option->value)
				  : arena_format(&trial->arena, "%s:%s", counter, option->name);
	}
	return (struct group_item){.name = event->name,
				   .kind = "event",
				   .counter = counter,
				   .definition = spelling->event[0] ? spelling->event : NULL,
				   .reason = spelling->unmeasured};
}

static struct group_item metric_item(struct trial *trial, size_t index)
{
	static const char *const axes[] = {
		[KTALLY_AXIS_LEFT] = "left", [KTALLY_AXIS_RIGHT] = "right"};
	const struct group_metric *metric = &trial->group->metrics[index];
	const char *reason, *missing = missing_input(trial, &metric->formula, &reason);

	return (struct group_item){
		.name = metric->name,
		.kind = "metric",
		.unit = *metric->unit ? metric->unit : NULL,
		.axis = axes[metric->axis],
		.definition = metric->formula.text,
		.reason =
			missing ? arena_format(&trial->arena, "needs %s", missing) : trial->refusal,
	};
}

int group_walk_items(const struct group *group, const struct builtin_group *foreign,
		     const char *sysfs, int (*visit)(void *context, const struct group_item *),
		     void *context, struct ktally_error *error)
{
	struct trial trial = {.group = group, .sysfs = sysfs};
	int err;

	processor_identify(&trial.processor, sysfs);
	if (foreign) {
		trial.processor.model = foreign->model;
		trial.refusal = OTHER_PROCESSOR;
	}
	err = try_events(&trial, error);
	for (size_t i = 0; !err && i < group->event_count + group->metric_count; i++) {
		struct group_item item = i < group->event_count
						 ? event_item(&trial, i)
						 : metric_item(&trial, i - group->event_count);

		if (trial.arena.failed || visit(context, &item))
			err = fail_memory(error);
	}
	arena_free(&trial.arena);
	return err;
}
