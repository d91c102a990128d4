/* SPDX-License-Identifier: BSD-2-Clause */
/* Reports with stacks, made up for the tests of their formats. */
#pragma once

#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/dict.h"
#include "report/report.h"
#include "support/scratch.h"

#define EXPECT_IN(text, part) cr_expect(strstr(text, part), "no \"%s\" in:\n%s", part, text)

static const struct ktally_column cycles = {"cycles", .unit = "count"};
static const struct ktally_column faults = {"faults", .unit = "count"};
static const struct ktally_column wall = {"wall", .unit = "ns"};

static struct ktally_report *report;
static struct dict frames = {.value_size = sizeof(struct ktally_frame)};
static char *directory;

static inline void profile_begin(void)
{
	directory = scratch_create();
	report = report_create("profile");
	report->has_stacks = report->final = true;
	report->start_ns = 1766664000000000000;
	report->end_ns = report->start_ns + 2000000000;
	report_add_key(report, "container", false);
	report_add_key(report, "cpu", false);
	report_add_key(report, "pod", true);
	report_add_column(report, (struct ktally_column){"samples", "count", .adds = true});
	report_add_row(report, KTALLY_ROW_TOTAL);
}

static inline void profile_end(void)
{
	ktally_report_free(report);
	dict_clear(&frames);
	scratch_remove(directory);
}

/* In front of a name, "k:" is the kernel and "i:" is inlined; "?" is a library without names. */
static inline const struct ktally_frame *frame_named(const char *name, size_t length)
{
	struct ktally_frame *frame = dict_obtain(&frames, name, length, NULL);

	name = dict_key(&frames, frame, NULL);
	if (*name == '?')
		*frame =
			(struct ktally_frame){.binary = "/lib/libfoo.so", .binary_address = 0x1234};
	else if (strncmp(name, "k:", 2) == 0)
		*frame = (struct ktally_frame){
			.kernel = true, .function = name + 2, .binary = "[kernel]"};
	else
		*frame = (struct ktally_frame){
			.inlined = strncmp(name, "i:", 2) == 0,
			.function = strncmp(name, "i:", 2) == 0 ? name + 2 : name,
			.binary = "/bin/app",
			.build_id = "abcd",
			.file = "app.c",
			.line = 12,
			.first_line = 10,
		};
	return frame;
}

/* `path` has names between "|", root first. Each sample weighs 1,000,000. */
static inline struct ktally_stack *add_stack(const struct ktally_column *measure, const char *path,
					     int64_t samples)
{
	struct ktally_stack *stack = report_add_stack(report);
	const struct ktally_frame **list;
	size_t depth = *path != '\0';

	for (const char *at = path; *at; at++)
		depth += *at == '|';
	list = arena_alloc(&report->arena, depth * sizeof(void *));
	for (size_t i = depth; i--; path += strcspn(path, "|") + 1)
		list[i] = frame_named(path, strcspn(path, "|"));
	*stack = (struct ktally_stack){
		.keys = arena_alloc(&report->arena, report->key_count * sizeof(*stack->keys)),
		.frames = list,
		.depth = depth,
		.measure = measure,
		.samples = samples,
		.weight = samples * 1000000,
	};
	return stack;
}

static inline void set_keys(struct ktally_stack *stack, const char *container, int cpu)
{
	struct ktally_value *keys = (struct ktally_value *)stack->keys;

	keys[0] = value_text(container);
	keys[1] = value_integer(cpu);
	keys[2] = value_text("shop");
}

/* Writes an interval and the final report to a file named like the format. Returns its path. */
static inline const char *write_as(const char *format)
{
	const struct ktally_writer_options options = {
		sizeof(options), format, .flags = KTALLY_WRITE_STACKS | KTALLY_WRITE_INTERVALS};
	const char *path = arena_format(&report->arena, "%s/%s%s", directory, format,
					strcmp(format, "flamegraph") ? "" : ".html");
	FILE *stream = fopen(path, "w");
	struct ktally_writer *writer;

	cr_assert_eq(ktally_writer_open(stream, &options, &writer, NULL), 0);
	for (int final = strcmp(format, "json") == 0; final < 2; final++) {
		report->final = final;
		cr_assert_eq(ktally_write(writer, report, NULL), 0);
	}
	ktally_writer_close(writer);
	fclose(stream);
	return path;
}
