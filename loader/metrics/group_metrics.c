// SPDX-License-Identifier: BSD-2-Clause
/* A group's metrics: where a name ends and its formula starts, and which are plotted. */
#include "base/text.h"
#include "metrics/formula_steps.h"
#include "metrics/group_reader.h"
#include "metrics/words.h"

/* What the blanks between two words are. */
enum gap {
	GAP_SEPARATES,
	GAP_JOINS,
	GAP_MAY_JOIN, /* "misses % a/b" and "port 1 -a" could have a name before them */
};

/* Walks a line from its end. */
struct scan {
	const char *line;
	const char *start; /* of the formula so far */
	long unopened;	   /* closing parentheses in it that lack their opening one */
	bool quoted;
};

static const char *end_of_previous(const char *line, const char *at)
{
	while (at > line && is_one_of(at[-1], BLANKS))
		at--;
	return at;
}

/* The first word of a line is always part of the name. */
static bool take_word(struct scan *scan)
{
	struct scan next = *scan;

	next.start = end_of_previous(scan->line, scan->start);
	while (next.start > next.line && (next.quoted || !is_one_of(next.start[-1], BLANKS))) {
		char c = *--next.start;

		next.quoted ^= c == '"';
		if (!next.quoted)
			next.unopened += (c == ')') - (c == '(');
	}
	if (next.start == next.line)
		return false;
	*scan = next;
	return true;
}

static enum gap gap_before_parenthesis(const char *line, const char *end)
{
	const struct formula_function *function;
	const char *word = end;

	while (word > line && is_word_character(word[-1]))
		word--;
	function = formula_function_find(word, (size_t)(end - word));
	if (!function || word == line)
		return GAP_SEPARATES;
	/* In "Load max (a+b)/2" it is part of the name. */
	return function->of_list && is_one_of(word[-1], BLANKS) ? GAP_MAY_JOIN : GAP_JOINS;
}

static enum gap gap_before(const struct scan *scan)
{
	const char *end = end_of_previous(scan->line, scan->start);

	if (is_one_of(*scan->start, "*/%^,)"))
		return GAP_JOINS;
	if (end[-1] == '%' || (end[-1] == '+' && end - 1 > scan->line && end[-2] == '+'))
		return GAP_MAY_JOIN;
	if (is_one_of(end[-1], "+-*/^(,"))
		return GAP_JOINS;
	if (is_one_of(*scan->start, "+-"))
		return is_one_of(scan->start[1], BLANKS) ? GAP_JOINS : GAP_MAY_JOIN;
	return *scan->start == '(' ? gap_before_parenthesis(scan->line, end) : GAP_SEPARATES;
}

/* Takes words while they can only belong to the formula. */
static void take_certain(struct scan *scan)
{
	struct scan outside = {0};

	for (;;) {
		bool joins = gap_before(scan) == GAP_JOINS;

		if (scan->unopened <= 0)
			outside = (struct scan){0};
		else if (!joins && !outside.start)
			outside = *scan;
		if ((!joins && scan->unopened <= 0) || !take_word(scan))
			break;
	}
	/* A stray ")" is to be reported as such, and not the name as a bad formula. */
	if (outside.start)
		*scan = outside;
}

/* How many counters the text reads, or -1 if it is no formula. */
static long counters_read(struct group_reader *reader, const char *text)
{
	struct arena arena = {0};
	struct formula formula;
	long count = 0;

	if (formula_parse(&formula, &arena, text, group_input_names(reader),
			  (struct text_place){.source = ""}, NULL))
		count = -1;
	for (size_t i = 0; i < formula.input_count; i++)
		count += formula.inputs[i] >= INPUT_FIRST_EVENT;
	arena_free(&arena);
	return count;
}

/*
 * To likwid the formula is the last word. Here it reaches back over blanks that stand next to an
 * operator or within parentheses. Where both readings work, likwid's wins unless it would leave a
 * counter out. NULL if the line is one word.
 */
static const char *find_formula(struct group_reader *reader, const char *line)
{
	struct scan scan = {.line = line, .start = line + strlen(line)};
	const char *best;

	if (!take_word(&scan)) {
		/* An odd quote, which the formula's parser reports. */
		while (scan.start > line && !is_one_of(scan.start[-1], BLANKS))
			scan.start--;
		return scan.start > line ? scan.start : NULL;
	}
	take_certain(&scan);
	best = scan.start;
	while (gap_before(&scan) == GAP_MAY_JOIN && take_word(&scan)) {
		take_certain(&scan);
		if (best - line > GROUP_MAX_NAME + 1 ||
		    counters_read(reader, scan.start) > counters_read(reader, best))
			best = scan.start;
	}
	return best;
}

/* "#" starts a comment after a whole metric, and may otherwise be part of a name. */
static void cut_comment(struct group_reader *reader, char *line)
{
	char *mark = strchr(line, '#'), *end, saved;
	const char *formula;

	if (!mark || mark == line || !is_one_of(mark[-1], BLANKS))
		return;
	end = line + (end_of_previous(line, mark) - line);
	saved = *end;
	*end = '\0';
	formula = find_formula(reader, line);
	if (!formula || counters_read(reader, formula) <= 0)
		*end = saved;
}

/* Each run of blanks becomes one space. Returns false if it does not fit. */
static bool copy_name(char name[GROUP_MAX_NAME + 1], const char *text, const char *end)
{
	size_t length = 0;

	for (; text < end && length < GROUP_MAX_NAME; length++) {
		bool blank = is_one_of(*text, BLANKS);

		name[length] = (char)(blank ? ' ' : *text);
		text = blank ? skip_blanks(text) : text + 1;
	}
	name[length] = '\0';
	return text >= end;
}

static const char *unique_name(struct group_reader *reader, const char *name)
{
	char unique[GROUP_MAX_NAME + 32];
	bool added;
	size_t *uses = dict_obtain(&reader->metric_names, name, strlen(name), &added);

	snprintf(unique, sizeof(unique), "%s", name);
	while (uses && !added) {
		snprintf(unique, sizeof(unique), "%s#%zu", name, ++*uses + 1);
		if (!dict_obtain(&reader->metric_names, unique, strlen(unique), &added))
			return NULL;
	}
	return uses ? arena_copy(&reader->group->arena, unique) : NULL;
}

static const char *unit_of(struct arena *arena, const char *name)
{
	const char *opening = strrchr(name, '['), *closing = opening ? strchr(opening, ']') : NULL;
	char *unit;

	if (!closing)
		return "";
	unit = arena_format(arena, "%.*s", (int)(closing - opening - 1), opening + 1);
	return unit ? trim_blanks(unit) : NULL;
}

int group_read_metric(struct group_reader *reader, const struct group_line *line)
{
	struct group *group = reader->group;
	struct group_metric metric = {0}, *added;
	char name[GROUP_MAX_NAME + 1];
	const char *formula;
	int err;

	cut_comment(reader, line->text);
	formula = find_formula(reader, line->text);
	if (!formula)
		return refuse_line(reader, line, line->text,
				   "expected a name and then a formula, as in CPI FIXC1/FIXC0, but "
				   "found only \"%.80s\"",
				   line->text);
	err = formula_parse(&metric.formula, &group->arena, formula, group_input_names(reader),
			    text_place_of(line->place, line->text, formula), reader->error);
	if (err)
		return err;
	if (!copy_name(name, line->text, end_of_previous(line->text, formula)))
		return refuse_line(reader, line, line->text,
				   "this name is longer than %d bytes; shorten it", GROUP_MAX_NAME);
	metric.name = unique_name(reader, name);
	metric.unit = unit_of(&group->arena, name);
	added = metric.name && metric.unit ? array_push(group->metrics, group->metric_count) : NULL;
	if (!added)
		return fail_memory(reader->error);
	*added = metric;
	return 0;
}

/* By its whole name, or else in any case, or else without its unit. */
static struct group_metric *find_metric(const struct group *group, const char *name)
{
	struct group_metric *alike = NULL, *unitless = NULL;

	for (size_t i = 0; i < group->metric_count; i++) {
		struct group_metric *metric = &group->metrics[i];
		const char *unit = end_of_previous(metric->name, strchrnul(metric->name, '['));

		if (strcmp(metric->name, name) == 0)
			return metric;
		if (!alike && word_is(metric->name, strlen(metric->name), name))
			alike = metric;
		if (!unitless && word_is(metric->name, (size_t)(unit - metric->name), name))
			unitless = metric;
	}
	return alike ?: unitless;
}

int group_read_axis(struct group_reader *reader, const struct group_line *line)
{
	const struct group *group = reader->group;
	size_t length = strcspn(line->text, BLANKS);
	const char *typed = skip_blanks(line->text + length);
	bool left = word_is(line->text, length, "left");
	char name[GROUP_MAX_NAME + 1];
	struct nearest nearest = {.typed = name};
	struct group_metric *metric;

	if (!*typed || (!left && !word_is(line->text, length, "right")))
		return refuse_line(reader, line, line->text,
				   "expected \"left\" or \"right\", and then a metric's name");
	metric = copy_name(name, typed, typed + strlen(typed)) ? find_metric(group, name) : NULL;
	if (metric) {
		metric->axis = left ? KTALLY_AXIS_LEFT : KTALLY_AXIS_RIGHT;
		return 0;
	}
	for (size_t i = 0; i < group->metric_count; i++)
		nearest_offer(&nearest, group->metrics[i].name);
	return refuse_line(reader, line, typed, "METRICS has no \"%s\"%s", name,
			   nearest_hint(&nearest));
}

/* What nearly every file of likwid's starts with: 2 for run times, 1 for the clock and CPI. */
static int boilerplate_rank(const char *name)
{
	size_t length = word_length(name);
	const char *rest = skip_blanks(name + length);

	if (word_is(name, length, "runtime"))
		return 2;
	return (word_is(name, length, "clock") || word_is(name, length, "cpi")) &&
	       (!*rest || *rest == '[');
}

void group_choose_axes(struct group *group)
{
	struct group_metric *metrics = group->metrics;
	size_t first = 0;

	if (!group->metric_count)
		return;
	for (size_t i = 1; i < group->metric_count; i++)
		if (boilerplate_rank(metrics[i].name) < boilerplate_rank(metrics[first].name))
			first = i;
	metrics[first].axis = KTALLY_AXIS_LEFT;
	/* Metrics without a unit need not be of one scale. */
	for (size_t i = first + 1; i < group->metric_count && *metrics[first].unit; i++) {
		if (strcmp(metrics[i].unit, metrics[first].unit) == 0 &&
		    !boilerplate_rank(metrics[i].name)) {
			metrics[i].axis = KTALLY_AXIS_LEFT;
			break;
		}
	}
}
