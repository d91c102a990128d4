// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "support/random.h"
#include "target/keys.h"

static struct keys keys;
static struct ktally_error error;

/* In `expected`, "?" follows an annotation, and "~" a column that does not identify its row. */
static void expect_columns(const char *list, const char *expected)
{
	char text[256] = "";
	int used = 0;

	cr_assert_eq(keys_parse(&keys, list, 0, &error), 0, "%s", error.message);
	for (size_t i = 0; i < keys.column_count; i++)
		used += snprintf(text + used, sizeof(text) - used, "%s%s%s%s", i ? " " : "",
				 field_name(keys.columns[i].field),
				 keys.columns[i].identifies ? "" : "~",
				 keys.columns[i].annotation ? "?" : "");
	cr_expect_str_eq(text, expected);
}

Test(keys, columns_follow_the_list)
{
	expect_columns("", "");
	expect_columns("cpu,target", "cpu target");
	expect_columns(" CPU ,,cpu\r\n", "cpu");
	expect_columns("pid", "pid comm~?");
	expect_columns("thread,process", "pid tid comm~?");
	expect_columns("process,comm", "pid comm");
	expect_columns("cgroup", "cgroup container~?");
	expect_columns("container,pod", "container container_id pod namespace");
}

Test(keys, slip_gets_the_nearest_key)
{
	cr_expect_eq(keys_parse(&keys, "cpu,contianer", 0, &error), -EINVAL);
	cr_expect(strstr(error.message, "did you mean \"container\""), "%s", error.message);
}

Test(keys, depth_needs_a_cgroup_key)
{
	cr_expect_eq(keys_parse(&keys, "container", 2, &error), -EINVAL);
	cr_expect_eq(keys_parse(&keys, "workload", 2, &error), 0);
	cr_expect(keys_parse(&keys, "cgroup", 2, &error) == 0 && keys.depth == 2);
}

static const char *const key_names[KEY_COUNT] = {
	"target", "cgroup", "container", "pod",	 "namespace", "unit",	"process",
	"thread", "comm",   "cpu",	 "core", "numa",      "socket", "workload",
};

/* Gives each field's role, or 0 if it has no column, and checks what the keys say they need. */
static void parse_roles(const int *chosen, int count, int step, int roles[FIELD_COUNT])
{
	bool cgroup = false, task = false, cpu = false;
	char list[256] = "";

	for (int i = 0, used = 0; i < count; i++)
		used += snprintf(list + used, sizeof(list) - used, "%s,",
				 key_names[chosen[i * step]]);
	cr_assert_eq(keys_parse(&keys, list, 0, &error), 0, "%s", error.message);
	for (const struct key_column *column = keys.columns;
	     column < keys.columns + keys.column_count; column++) {
		if (roles[column->field] || (!column->identifies && !column->annotation))
			cr_assert_fail("%s: %s", list, field_name(column->field));
		roles[column->field] = 1 + column->identifies + 2 * column->annotation;
		cgroup |= column->field >= FIELD_CGROUP && column->field <= FIELD_UNIT;
		task |= column->field >= FIELD_PID && column->field <= FIELD_COMM;
		cpu |= column->field >= FIELD_CPU;
	}
	cr_assert(keys_need_cgroup(&keys) == cgroup && keys_need_task(&keys) == task &&
			  keys_need_cpu(&keys) == cpu,
		  "%s", list);
}

Test(keys, order_changes_only_the_order)
{
	uint64_t seed = 1;

	for (int round = 0; round < 300; round++) {
		int chosen[8], count = round % 8 + 1;
		int forwards[FIELD_COUNT] = {0}, backwards[FIELD_COUNT] = {0};

		for (int i = 0; i < count; i++)
			chosen[i] = (int)(random_next(&seed) % KEY_COUNT);
		parse_roles(chosen, count, 1, forwards);
		parse_roles(chosen + count - 1, count, -1, backwards);
		cr_assert_arr_eq(forwards, backwards, sizeof(forwards), "round %d", round);
	}
}
