// SPDX-License-Identifier: BSD-2-Clause
#include "profiled.h"

#include <fnmatch.h>

/* The items of `stack` are frames, or with a `table` indexes into that. */
static bool matches(json_object *stack, json_object *table, const char *pattern)
{
	char path[16384] = ";";

	for (size_t i = json_object_array_length(stack), used = 1; i-- && used < sizeof(path);) {
		json_object *frame = json_object_array_get_idx(stack, i);

		if (table)
			frame = json_object_array_get_idx(table, json_object_get_uint64(frame));
		used += (size_t)snprintf(
			path + used, sizeof(path) - used, "%s;",
			json_object_get_string(json_object_object_get(frame, "function")) ?: "?");
	}
	return fnmatch(pattern, path, 0) == 0;
}

static int64_t sum(json_object *report, const char *member, const char *pattern, const char *state)
{
	json_object *stacks = printed_member(report, "stacks");
	int64_t total = 0;

	for (size_t i = 0; i < json_object_array_length(stacks); i++) {
		json_object *stack = json_object_array_get_idx(stacks, i);
		const char *its_state =
			json_object_get_string(printed_member(stack, "state")) ?: "";

		if ((!state || !strcmp(state, its_state)) &&
		    matches(printed_member(stack, "frames"), printed_member(report, "frames"),
			    pattern))
			total += printed_integer(stack, member);
	}
	return total;
}

int64_t profiled_samples(json_object *report, const char *pattern)
{
	return sum(report, "samples", pattern, NULL);
}

int64_t profiled_weight(json_object *report, const char *pattern, const char *state)
{
	return sum(report, "weight", pattern, state);
}

int64_t profiled_records(const struct run *run, const char *pattern)
{
	int64_t count = 0;

	for (size_t i = 0; i < run->record_count; i++)
		count += matches(printed_member(run->records[i], "stack"), NULL, pattern);
	return count;
}

void expect_split(json_object *report, const char *outer_frames)
{
	int64_t heavy = profiled_weight(
		report, sandbox_text("*;%s;split;heavy;leaf;*", outer_frames), NULL);
	int64_t light = profiled_weight(
		report, sandbox_text("*;%s;split;light;leaf;*", outer_frames), NULL);

	cr_assert(profiled_samples(report, "*;leaf;*") >= 200,
		  "too few samples of the leaf:\n%.3000s", json_object_to_json_string(report));
	expect_equal(heavy + light, profiled_weight(report, "*;leaf;*", NULL));
	expect_between(1000 * heavy / (heavy + light ?: 1), 720, 780);
}

int64_t profiled_said(const char *text, const char *word)
{
	const char *at = strstr(text, sandbox_text("%s ", word));

	cr_assert(at, "\"%s\" is not in:\n%s", word, text);
	return strtoll(at + strlen(word), NULL, 10);
}
