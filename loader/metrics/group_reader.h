/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of the group parser share. */
#pragma once

#include "base/dict.h"
#include "metrics/group.h"

/* A line without the blanks around it. Parsers may cut it up; it lasts as long as the group. */
struct group_line {
	char *text;
	struct text_place place;
};

struct group_reader {
	struct group *group;
	struct ktally_error *error;
	struct dict counters;	  /* from a name in lower case to its input */
	struct dict metric_names; /* to how often each was given */
	const char **known;	  /* the name of each input, and then NULL */
	size_t known_count;
};

#define refuse_line(reader, line, at, ...)                                                         \
	fail_at((reader)->error, text_place_of((line)->place, (line)->text, at), __VA_ARGS__)

/* The reader is closed whatever the result. */
int group_reader_open(struct group_reader *reader, struct group *group, const char *name,
		      struct ktally_error *error);
void group_reader_close(struct group_reader *reader);

/* "COUNTER[:OPTION...] EVENT" */
int group_read_event(struct group_reader *reader, const struct group_line *line);
/* "EVENT:COUNTER[:OPTION...],..." */
int group_read_set(struct group_reader *reader, const struct group_line *line);
/* The variables, and the counters read so far. */
struct formula_names group_input_names(struct group_reader *reader);

/* "NAME FORMULA", after all events. */
int group_read_metric(struct group_reader *reader, const struct group_line *line);
/* "left NAME" or "right NAME", after all metrics. */
int group_read_axis(struct group_reader *reader, const struct group_line *line);
/* For a file without a PLOT section. */
void group_choose_axes(struct group *group);
