// SPDX-License-Identifier: BSD-2-Clause
#include "base/text.h"
#include "harness.h"

/* Each Criterion assertion is a message to the runner: too slow for every cell of a table. */
#define insist(condition, ...)                                                                     \
	do {                                                                                       \
		if (!(condition))                                                                  \
			cr_assert_fail(__VA_ARGS__);                                               \
	} while (0)

static const char *shown(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);
}

json_object *printed_parse(const char *line)
{
	json_tokener *tokener = json_tokener_new();
	json_object *report;

	for (const char *byte = line; *byte; byte++)
		insist((unsigned char)*byte >= ' ', "a raw control character in: %.2000s", line);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	report = json_tokener_parse_ex(tokener, line, (int)strlen(line) + 1);
	json_tokener_free(tokener);
	cr_assert(json_object_is_type(report, json_type_object), "not JSON: %.2000s", line);
	return report;
}

json_object *printed_member(json_object *object, const char *name)
{
	json_object *member = NULL;

	insist(json_object_object_get_ex(object, name, &member), "no \"%s\" in %.2000s", name,
	       shown(object));
	return member;
}

int64_t printed_integer(json_object *object, const char *name)
{
	json_object *member = printed_member(object, name);

	insist(json_object_is_type(member, json_type_int), "\"%s\" is no integer in %.2000s", name,
	       shown(object));
	return json_object_get_int64(member);
}

int64_t printed_duration_ns(json_object *report)
{
	return printed_integer(report, "end_ns") - printed_integer(report, "start_ns");
}

int64_t printed_value(json_object *row, const char *column)
{
	return printed_integer(printed_member(row, "values"), column);
}

double printed_real(json_object *row, const char *column)
{
	json_object *value = printed_member(printed_member(row, "values"), column);

	cr_assert(json_object_is_type(value, json_type_double) ||
			  json_object_is_type(value, json_type_int),
		  "%s is no number", column);
	return json_object_get_double(value);
}

int64_t printed_total(json_object *report, const char *column)
{
	return printed_value(printed_member(report, "total"), column);
}

const char *printed_key(json_object *row, const char *name)
{
	json_object *holder = strcmp(name, "special") == 0 ? row : printed_member(row, "key");
	json_object *key = json_object_object_get(holder, name);

	return key ? json_object_get_string(key) : "null";
}

static bool key_is(const char *key, const char *wanted)
{
	const char *below = text_after(wanted, "$CG");

	if (!below)
		return strcmp(key, wanted) == 0;
	key = text_after(key, sandbox.cgroup);
	return key && strcmp(key, below) == 0;
}

static bool matches(json_object *row, const char *filter)
{
	char *copy = strdup(filter);
	char *rest = strcmp(filter, "*") == 0 ? NULL : copy;
	bool matching = true;

	while (rest && matching) {
		const char *name = strsep(&rest, "=");
		const char *wanted = strsep(&rest, " ");

		matching = wanted && key_is(printed_key(row, name), wanted);
	}
	free(copy);
	return matching;
}

json_object *printed_row_at(json_object *report, size_t index)
{
	return json_object_array_get_idx(printed_member(report, "rows"), index);
}

json_object *printed_row(json_object *report, const char *filter_format, ...)
{
	FORMATTED(filter, filter_format);
	json_object *found = NULL;
	json_object *row;
	int count = 0;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++) {
		if (matches(row, filter)) {
			found = row;
			count++;
		}
	}
	insist(count == 1, "%d rows match \"%s\" in %.3000s", count, filter,
	       shown(printed_member(report, "rows")));
	return found;
}

int printed_count(json_object *report, const char *filter_format, ...)
{
	FORMATTED(filter, filter_format);
	json_object *row;
	int count = 0;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		count += matches(row, filter);
	return count;
}

int64_t printed_sum(json_object *report, const char *column, const char *filter_format, ...)
{
	FORMATTED(filter, filter_format);
	json_object *row;
	int64_t sum = 0;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		sum += matches(row, filter) ? printed_value(row, column) : 0;
	return sum;
}

int64_t printed_sum_like(json_object *report, const char *column, json_object *row)
{
	json_object *other;
	int64_t sum = 0;

	for (size_t i = 0; (other = printed_row_at(report, i)); i++) {
		if (json_object_equal(printed_member(row, "key"), printed_member(other, "key")))
			sum += printed_value(other, column);
	}
	return sum;
}

double printed_coverage(json_object *row, const char *column)
{
	json_object *share = json_object_object_get(printed_member(row, "coverage"), column);

	return share ? json_object_get_double(share) : 1;
}

bool printed_is_null(json_object *row, const char *column)
{
	return !printed_member(printed_member(row, "values"), column);
}

int64_t printed_errno(json_object *row, const char *name)
{
	return json_object_get_int64(json_object_object_get(printed_member(row, "errnos"), name));
}

int64_t printed_histogram(json_object *row, int64_t low_ns, int64_t high_ns)
{
	json_object *buckets = printed_member(row, "histogram");
	int64_t calls = 0;

	for (size_t i = 0; i < json_object_array_length(buckets); i++) {
		json_object *bucket = json_object_array_get_idx(buckets, i);

		if (json_object_get_int64(json_object_array_get_idx(bucket, 0)) <= high_ns &&
		    json_object_get_int64(json_object_array_get_idx(bucket, 1)) >= low_ns)
			calls += json_object_get_int64(json_object_array_get_idx(bucket, 2));
	}
	return calls;
}

int64_t printed_lost(json_object *report, const char *cause)
{
	return json_object_get_int64(json_object_object_get(printed_member(report, "lost"), cause));
}

const char *printed_notes(json_object *report)
{
	return shown(json_object_object_get(report, "notes"));
}

const char *expect_unmeasured(json_object *report, const char *column)
{
	json_object *reason = printed_member(printed_member(report, "unmeasured"), column);
	json_object *row;

	for (size_t i = 0; (row = printed_row_at(report, i)); i++)
		cr_expect(printed_is_null(row, column), "%s is in %s", column, shown(row));
	cr_expect(printed_is_null(printed_member(report, "total"), column), "%s", column);
	cr_assert_gt(json_object_get_string_len(reason), 10, "%s has no reason", column);
	return json_object_get_string(reason);
}

void expect_adds(json_object *columns, const char *const *names, size_t count, bool adds)
{
	for (size_t i = 0; i < count; i++) {
		json_object *said = printed_member(printed_member(columns, names[i]), "adds");

		cr_expect(json_object_get_boolean(said) == adds, "%s has the wrong \"adds\"",
			  names[i]);
	}
}
