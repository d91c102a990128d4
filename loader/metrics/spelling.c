// SPDX-License-Identifier: BSD-2-Clause
#include "metrics/spelling.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "metrics/device_feed.h"
#include "metrics/likwid_names.h"
#include "pmu/events.h"
#include "pmu/sysfs_pmu.h"
#include "pmu/vendor.h"

#define WORD "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define WHOLE_SOCKET                                                                               \
	"this is measured for a whole socket under a name that ktally does not know; "             \
	"write device:NAME or PMU/EVENT/"

/* likwid's options, and the fields of an x86 core's PMU that they set. */
static const struct option_field {
	const char *option;
	const char *field;
	bool needs_value;
} option_fields[] = {
	{"edgedetect", "edge", false}, {"invert", "inv", false},
	{"threshold", "cmask", true},  {"anythread", "any", false},
	{"in_trans", "in_tx", false},  {"in_trans_aborted", "in_tx_cp", false},
	{"config", "event", true},     {"umask", "umask", true},
};

struct speller {
	struct spelling *spelling;
	const struct group_event *event;
	const struct processor *processor;
	const char *sysfs;
	struct arena *arena;
	struct pmu_set pmus;
	const struct pmu *core; /* the first; NULL if there is none */
	struct event_list *trial;
	const char *fields; /* from the options, each after a comma */
	bool kernel;
	bool out_of_memory;
};

__attribute__((format(printf, 2, 3))) static void append(struct speller *speller,
							 const char *format, ...)
{
	char *event = speller->spelling->event;
	size_t used = strlen(event), room = sizeof(speller->spelling->event) - used;
	va_list args;

	va_start(args, format);
	if ((size_t)vsnprintf(event + used, room, format, args) >= room)
		speller->spelling->unmeasured = "the event's name and options are over 255 bytes";
	va_end(args);
}

static void mark_socket_wide(struct speller *speller, bool known)
{
	speller->spelling->unmeasured = known ? NULL : WHOLE_SOCKET;
	speller->spelling->socket_wide = true;
}

static void spell_quantity(struct speller *speller, const char *name)
{
	const char *column = device_column(name, strlen(name));
	struct nearest nearest = {.typed = name};

	mark_socket_wide(speller, true);
	if (column) {
		append(speller, "%s", column);
		return;
	}
	for (size_t i = 0; i < QUANTITY_COUNT; i++)
		nearest_offer(&nearest, quantities[i].name);
	speller->spelling->unmeasured = arena_format(
		speller->arena, "no device measures \"%.100s\"%s; see \"ktally list devices\"",
		name, nearest_hint(&nearest));
}

static void take_option(struct speller *speller, const struct group_option *option)
{
	uint64_t value = option->has_value ? option->value : 1;
	const struct option_field *known = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(option_fields); i++)
		if (strcmp(option->name, option_fields[i].option) == 0)
			known = &option_fields[i];
	if (strcmp(option->name, "kernel") == 0)
		speller->kernel = value != 0;
	else if (!known)
		speller->spelling->unmeasured = arena_format(
			speller->arena,
			"ktally cannot apply the option %.40s; write the event as cpu/field=value/",
			option->name);
	else if (known->needs_value && !option->has_value)
		speller->spelling->unmeasured =
			arena_format(speller->arena, "the option %s needs a value, as in %s=0x1",
				     option->name, option->name);
	else if (speller->fields)
		speller->fields = arena_format(speller->arena, "%s,%s=%#" PRIx64, speller->fields,
					       known->field, value);
}

/* The one event that the spelling stands for, or NULL after setting `unmeasured`. */
static const struct event *try_spelling(struct speller *speller)
{
	struct spelling *spelling = speller->spelling;
	const struct event *event = &speller->trial->items[0];
	struct ktally_error cause;
	int err;

	if (spelling->unmeasured)
		return NULL;
	event_list_free(speller->trial);
	err = event_list_parse(speller->trial, spelling->event, speller->sysfs, &cause);
	speller->out_of_memory |= err == -ENOMEM;
	if (err)
		spelling->unmeasured = arena_copy(speller->arena, cause.message);
	else if (speller->trial->count != 1 || strchr(spelling->event, '{'))
		spelling->unmeasured = "a counter takes one event, not a list, group or pattern";
	else if (event->unmeasured && strcmp(event->unmeasured, SOCKET_WIDE) == 0)
		mark_socket_wide(speller, strchr(spelling->event, '/') && !*speller->fields);
	else
		return event;
	return NULL;
}

/* In place of the spelling so far. The PMU's own list of fields decides which options hold. */
static void spell_code(struct speller *speller, struct event_code code, const char *modifiers)
{
	speller->spelling->event[0] = '\0';
	if (code.type == PERF_TYPE_RAW && !code.config[1] && !code.config[2] && !*speller->fields) {
		append(speller, "r%" PRIx64 "%s%s", code.config[0], *modifiers ? ":" : "",
		       modifiers);
		return;
	}
	append(speller, "%s/config=%#" PRIx64, speller->core ? speller->core->name : "cpu",
	       code.config[0]);
	for (int i = 1; i < 3; i++)
		if (code.config[i])
			append(speller, ",config%d=%#" PRIx64, i, code.config[i]);
	append(speller, "%s/%s", speller->fields, modifiers);
}

static bool is_core_code(const struct speller *speller, uint32_t type)
{
	return type == PERF_TYPE_RAW || (speller->core && type == speller->core->type);
}

/* Spells the event again, with the fields that its options set. */
static void add_fields(struct speller *speller)
{
	const struct event *event = try_spelling(speller);
	const struct perf_event_attr *attr;
	char modifiers[8];
	bool some_modes;

	if (!event)
		return;
	if (event->unmeasured) {
		speller->spelling->unmeasured = arena_copy(speller->arena, event->unmeasured);
		return;
	}
	attr = &event->encodings->attr;
	if (event->encoding_count != 1 || !is_core_code(speller, attr->type)) {
		speller->spelling->unmeasured = "of the options, only kernel applies to this kind "
						"of event; name one of the "
						"CPU's own events";
		return;
	}
	some_modes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
	snprintf(modifiers, sizeof(modifiers), "%s%s%s%s%s%s",
		 some_modes && !attr->exclude_user ? "u" : "",
		 some_modes && !attr->exclude_kernel ? "k" : "",
		 some_modes && !attr->exclude_hv ? "h" : "", attr->exclude_host ? "G" : "",
		 attr->exclude_guest ? "H" : "", attr->pinned ? "D" : "");
	spell_code(speller,
		   (struct event_code){PERF_TYPE_RAW, {attr->config, attr->config1, attr->config2}},
		   modifiers);
}

/* As it is, but for a name= term: the counter names it. */
static void spell_as_perf(struct speller *speller)
{
	const char *name = speller->event->name;
	const char *open = strchr(name, '/'), *close = strrchr(name, '/'), *terms;
	char inside[MAX_EVENT_LENGTH], term[MAX_EVENT_LENGTH], label[MAX_EVENT_LENGTH];
	const char *separator = "";

	if (open == close || strlen(name) >= sizeof(inside)) {
		append(speller, "%s", name);
		return;
	}
	append(speller, "%.*s", (int)(open + 1 - name), name);
	snprintf(inside, sizeof(inside), "%.*s", (int)(close - open - 1), open + 1);
	for (terms = inside; text_next_item(&terms, term, sizeof(term));) {
		if (pmu_term_label(term, label))
			continue;
		append(speller, "%s%s", separator, term);
		separator = ",";
	}
	append(speller, "%s", close);
}

static bool has_option(const struct group_event *event, const char *name)
{
	for (size_t i = 0; i < event->option_count; i++)
		if (strcmp(event->options[i].name, name) == 0)
			return true;
	return false;
}

static bool core_lists(const struct speller *speller, const char *name)
{
	return speller->core && pmu_has_alias(speller->core, name);
}

/* Returns false if likwid has no such name for this CPU. */
static bool spell_as_likwid(struct speller *speller)
{
	const char *name = speller->event->name, *suffix = speller->kernel ? "" : ":u";
	const struct likwid_fixed *fixed = likwid_find_fixed(name);
	struct event_code code = {.type = PERF_TYPE_RAW};

	if (fixed) {
		append(speller, "%s%s", fixed->perf_name, fixed->all_modes ? "" : suffix);
	} else if (core_lists(speller, name)) {
		append(speller, "%s%s", name, suffix);
	} else if (speller->processor->arm && likwid_find_arm(name, &code)) {
		/* The kernel lists those that the CPU has. Any other would open, and stay at 0. */
		if (core_lists(speller, "cpu_cycles"))
			speller->spelling->unmeasured = "this CPU does not have the event";
		append(speller, "r%" PRIx64 "%s", code.config[0], suffix);
	} else if (strcasecmp(name, "GENERIC_EVENT") == 0 ||
		   likwid_find_vendor(name, speller->processor, &code)) {
		if (strcasecmp(name, "GENERIC_EVENT") == 0 && !has_option(speller->event, "config"))
			speller->spelling->unmeasured = "GENERIC_EVENT needs the option config=";
		if (speller->pmus.core_count > 1)
			speller->spelling->unmeasured = AMBIGUOUS_ON_HYBRID;
		spell_code(speller, code, speller->kernel ? "" : "u");
		speller->fields = "";
	} else {
		return false;
	}
	return true;
}

/* Some names are likwid's and also libpfm's or the kernel's. Then the counter says whose. */
static bool may_be_likwid(const struct speller *speller)
{
	const char *name = speller->event->name, *problem;
	struct vendor_event vendor;
	struct event_code code;

	if (name[strspn(name, WORD)] || generic_find(name, &code) ||
	    generic_parse_raw(name, &code.config[0]))
		return false;
	if (likwid_counter_is_core(speller->event->counter) ||
	    likwid_counter_is_socket_wide(speller->event->counter))
		return true;
	return !core_lists(speller, name) && vendor_find(name, &vendor, &problem) != 0;
}

static void spell(struct speller *speller)
{
	const struct group_event *event = speller->event;
	bool likwid = may_be_likwid(speller);
	const struct event *parsed;

	if (strncasecmp(event->name, DEVICE_PREFIX, strlen(DEVICE_PREFIX)) == 0) {
		spell_quantity(speller, event->name + strlen(DEVICE_PREFIX));
		return;
	}
	if (likwid && likwid_counter_is_socket_wide(event->counter)) {
		const char *quantity = likwid_find_quantity(event->name);

		if (quantity)
			spell_quantity(speller, quantity);
		else
			mark_socket_wide(speller, false);
		return;
	}
	for (size_t i = 0; i < event->option_count; i++)
		take_option(speller, &event->options[i]);
	if (speller->spelling->unmeasured || !speller->fields)
		return;
	if (!likwid || !spell_as_likwid(speller))
		spell_as_perf(speller);
	if (*speller->fields)
		add_fields(speller);
	parsed = try_spelling(speller);
	if (parsed && speller->kernel && parsed->encoding_count &&
	    parsed->encodings->attr.exclude_kernel)
		speller->spelling->unmeasured =
			"the option kernel contradicts the event's own modifier; drop one of them";
}

int group_event_spell(struct spelling *spelling, const struct group *group, size_t index,
		      const struct processor *processor, const char *sysfs, struct arena *arena,
		      struct ktally_error *error)
{
	struct speller speller = {.spelling = spelling,
				  .event = &group->events[index],
				  .processor = processor,
				  .sysfs = sysfs,
				  .arena = arena,
				  .trial = calloc(1, sizeof(*speller.trial)),
				  .fields = ""};

	*spelling = (struct spelling){0};
	speller.out_of_memory = !speller.trial || pmu_set_load(&speller.pmus, sysfs) != 0;
	for (size_t i = 0; i < speller.pmus.count && !speller.core; i++)
		if (speller.pmus.items[i].core)
			speller.core = &speller.pmus.items[i];
	if (!speller.out_of_memory)
		spell(&speller);
	if (spelling->unmeasured)
		spelling->event[0] = '\0';
	if (speller.trial)
		event_list_free(speller.trial);
	free(speller.trial);
	pmu_set_free(&speller.pmus);
	return speller.out_of_memory || arena->failed ? fail_memory(error) : 0;
}
