// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/events.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "pmu/rate_terms.h"
#include "pmu/resolve.h"

#define MAX_LIST_LENGTH ((size_t)64 * 1024)
#define MAX_ITEMS 1024
#define MODIFIERS "ukhGHDpP"
#define MOST_PRECISE 3
#define SPACES " \t\r\n"

/* A piece of the list, without the spaces around it. */
struct span {
	const char *start;
	size_t length;
};

struct parser {
	struct resolver resolver;
	const char *text;
	size_t items_seen;
};

static struct span trimmed(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return (struct span){start, (size_t)(end - start)};
}

/* The first of `stops` outside pmu/.../, or the end of the text. */
static const char *find_stop(const char *at, const char *stops)
{
	for (bool in_terms = false; *at && (in_terms || !strchr(stops, *at)); at++)
		in_terms ^= *at == '/';
	return at;
}

static int fail_syntax(const struct parser *parser, const char *problem)
{
	return fail(parser->resolver.error, EINVAL,
		    "cannot read the events \"%.200s\": %s; write them like "
		    "page-faults,{cycles,instructions}:u",
		    parser->text, problem);
}

static bool are_modifiers(const char *text)
{
	return *text && text[strspn(text, MODIFIERS ":")] == '\0';
}

static int fail_modifiers(const struct parser *parser, const char *text)
{
	return fail(parser->resolver.error, EINVAL,
		    "unknown event modifier \"%.200s\"; use u (user), k (kernel), h (hypervisor), "
		    "G (guest), H (host)%s",
		    text,
		    parser->resolver.list->sampling
			    ? ", D (pinned), p, pp or ppp (precise) or P (as precise as can be)"
			    : " or D (pinned)");
}

static unsigned int precision(const char *modifiers)
{
	unsigned int level = 0;

	for (; *modifiers; modifiers++)
		level += *modifiers == 'p';
	return level;
}

/* Where the name ends. Other text after a colon belongs to a tracepoint or a vendor's event. */
static size_t name_length(const char *item)
{
	const char *slash = strrchr(item, '/'), *colon = strchrnul(item, ':');
	char first_word[MAX_EVENT_LENGTH];
	struct event_code code;

	if (slash)
		return slash == strchr(item, '/') ? strlen(item) : (size_t)(slash + 1 - item);
	snprintf(first_word, sizeof(first_word), "%.*s", (int)(colon - item), item);
	/* L1D is a generic cache event, but it also starts libpfm's L1D:REPLACEMENT. */
	if ((generic_find(first_word, &code) && strcasecmp(first_word, "L1D") != 0) ||
	    generic_parse_raw(first_word, &code.config[0]))
		return strlen(first_word);
	while (*colon && !are_modifiers(colon + 1))
		colon = strchrnul(colon + 1, ':');
	return (size_t)(colon - item);
}

/* Naming any privilege level excludes the others; likewise for guest and host. */
static void apply_modifiers(struct event *event, const char *modifiers, bool leads)
{
	event->most_precise = strchr(modifiers, 'P');
	for (size_t i = 0; i < event->encoding_count; i++) {
		struct perf_event_attr *attr = &event->encodings[i].attr;

		if (strpbrk(modifiers, "ukh")) {
			attr->exclude_user = !strchr(modifiers, 'u');
			attr->exclude_kernel = !strchr(modifiers, 'k');
			attr->exclude_hv = !strchr(modifiers, 'h');
		}
		if (strpbrk(modifiers, "GH")) {
			attr->exclude_guest = !strchr(modifiers, 'G');
			attr->exclude_host = !strchr(modifiers, 'H');
		}
		attr->precise_ip = precision(modifiers) & MOST_PRECISE;
		/* The kernel pins a group through its leader, and refuses the bit on a member. */
		attr->pinned = leads && strchr(modifiers, 'D');
	}
}

static const struct event *find_name(const struct event_list *list, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(list->items[i].name, name) == 0)
			return &list->items[i];
	return NULL;
}

/* Through name=, different events can share a name. */
static bool same_encodings(const struct event *a, const struct event *b)
{
	if (a->encoding_count != b->encoding_count)
		return false;
	for (size_t i = 0; i < a->encoding_count; i++)
		if (memcmp(&a->encodings[i].attr, &b->encodings[i].attr,
			   sizeof(a->encodings[i].attr)) != 0)
			return false;
	return true;
}

static void make_name_unique(struct event_list *list, size_t count, struct event *event)
{
	const char *name = event->name;

	for (int copy = 2; event->name && find_name(list, count, event->name); copy++)
		event->name = arena_format(&list->arena, "%s#%d", name, copy);
}

struct group {
	size_t leader;
	char modifiers[MAX_EVENT_LENGTH];
};

/* Completes the events from `first` on, and drops the repeats. `group` may be NULL. */
static void finish_events(struct event_list *list, size_t first, const char *modifiers,
			  const struct group *group)
{
	size_t kept = first;

	for (size_t i = first; i < list->count && !list->arena.failed; i++) {
		struct event event = list->items[i];
		const struct event *namesake = find_name(list, kept, event.name);

		event.leader = group ? group->leader : kept;
		apply_modifiers(&event, modifiers, event.leader == kept);
		if (!group && namesake && same_encodings(namesake, &event))
			continue;
		make_name_unique(list, kept, &event);
		list->items[kept++] = event;
	}
	list->count = kept;
}

/* The events are named as typed, although their rate is no part of what is looked up. */
static int resolve_with_rate(struct parser *parser, const char *name, const char *suffix)
{
	struct event_list *list = parser->resolver.list;
	size_t first = list->count;
	struct rate_terms rate;
	int err = rate_terms_take(&rate, name, parser->resolver.error);

	if (err)
		return err;
	if (!rate.value)
		return resolve_event(&parser->resolver, name, suffix);
	if (!list->sampling)
		return fail(
			parser->resolver.error, EINVAL,
			"\"%.200s\" has a sampling rate, but counts are exact; leave period= and "
			"freq= out, or use ktally profile",
			name);
	err = resolve_event(&parser->resolver, rate.event, "");
	for (size_t i = first; !err && i < list->count && !list->arena.failed; i++) {
		struct event *event = &list->items[i];

		if (rate.label[0])
			event->name = arena_copy(&list->arena, rate.label);
		else if (strchr(rate.event, '/'))
			event->name = arena_format(&list->arena, "%s%s", name, suffix);
		else
			event->name = arena_format(&list->arena, "%s%s%s", event->name,
						   strchr(name, '/'), suffix);
		for (size_t j = 0; j < event->encoding_count; j++) {
			event->encodings[j].attr.freq = rate.is_frequency;
			event->encodings[j].attr.sample_period = rate.value;
		}
	}
	return err;
}

static int parse_event(struct parser *parser, struct span item, const struct group *group)
{
	struct event_list *list = parser->resolver.list;
	const char *inherited = group ? group->modifiers : "";
	char name[MAX_EVENT_LENGTH], suffix[2 * MAX_EVENT_LENGTH], *own;
	size_t first = list->count;
	int err;

	if (!item.length)
		return fail_syntax(parser, "a name is missing");
	if (item.length >= sizeof(name) || ++parser->items_seen > MAX_ITEMS)
		return fail(parser->resolver.error, E2BIG,
			    "the event list is too long; keep to %d events of under %d bytes each",
			    MAX_EVENTS, MAX_EVENT_LENGTH);
	snprintf(name, sizeof(name), "%.*s", (int)item.length, item.start);
	own = name + name_length(name);
	if (*own && !are_modifiers(own + (*own == ':')))
		return fail_modifiers(parser, own);
	if (group && first > group->leader && strchr(own, 'D'))
		return fail_syntax(parser, "only a whole group can be pinned, with {...}:D");
	snprintf(suffix, sizeof(suffix), "%s%s%s", own,
		 *inherited && !*own && !strchr(name, '/') ? ":" : "", inherited);
	if (precision(suffix) > MOST_PRECISE || (!list->sampling && strpbrk(suffix, "pP")))
		return fail_modifiers(parser, suffix);
	*own = '\0';
	err = resolve_with_rate(parser, name, suffix);
	if (err)
		return err;
	finish_events(list, first, suffix, group);
	return list->arena.failed ? fail_memory(parser->resolver.error) : 0;
}

/* `*at` moves from the opening brace to the comma after the group, or to the end. */
static int parse_group(struct parser *parser, const char **at)
{
	struct group group = {.leader = parser->resolver.list->count};
	const char *member = *at, *close = find_stop(member + 1, "{}");
	struct span tail;
	int err = 0;

	if (*close != '}')
		return fail_syntax(parser, *close ? "groups do not nest" : "a } or / is missing");
	*at = strchrnul(close, ',');
	tail = trimmed(close + 1, *at);
	if (tail.length) {
		if (*tail.start != ':' || tail.length > sizeof(group.modifiers))
			return fail_syntax(parser, "only a comma or :modifiers may follow a group");
		memcpy(group.modifiers, tail.start + 1, tail.length - 1);
		if (!are_modifiers(group.modifiers))
			return fail_modifiers(parser, group.modifiers);
	}
	while (member < close && !err) {
		const char *end = find_stop(member + 1, ",}");

		err = parse_event(parser, trimmed(member + 1, end), &group);
		member = end;
	}
	return err;
}

static int parse_item(struct parser *parser, const char **at)
{
	const char *start = *at + strspn(*at, SPACES);

	if (*start == '{') {
		*at = start;
		return parse_group(parser, at);
	}
	*at = find_stop(start, ",{}");
	if (**at && **at != ',')
		return fail_syntax(parser, "a brace is out of place");
	return parse_event(parser, trimmed(start, *at), NULL);
}

int event_list_parse(struct event_list *list, const char *text, const char *sysfs,
		     struct ktally_error *error)
{
	struct parser parser = {.resolver = {.list = list, .sysfs = sysfs, .error = error},
				.text = text};
	int err;

	if (strnlen(text, MAX_LIST_LENGTH + 1) > MAX_LIST_LENGTH)
		return fail(error, E2BIG, "the event list is over %zu bytes; name fewer events",
			    MAX_LIST_LENGTH);
	do
		err = parse_item(&parser, &text);
	while (!err && *text++);
	resolver_free(&parser.resolver);
	return err;
}

void event_list_free(struct event_list *list)
{
	arena_free(&list->arena);
	list->count = 0;
}

const struct event_encoding *event_encoding_on(const struct event *event, int cpu)
{
	for (size_t i = 0; i < event->encoding_count; i++)
		if (!event->encodings[i].cpus || cpu_list_has(event->encodings[i].cpus, cpu))
			return &event->encodings[i];
	return NULL;
}
