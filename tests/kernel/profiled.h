/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reading the stacks that ktally printed for the programs of tests/workloads/profiled/. A path is
 * the names of a stack's frames, outermost first, each between semicolons; a pattern is a glob.
 */
#pragma once

#include "timed.h"

#define HEAVY_PATH "*;main;split;heavy;leaf;*"
#define LIGHT_PATH "*;main;split;light;leaf;*"

/* The sums over a report's stacks that match, and unless `state` is NULL are in that state. */
int64_t profiled_samples(json_object *report, const char *pattern);
int64_t profiled_weight(json_object *report, const char *pattern, const char *state);
/* How many of a run's records have a stack that matches. */
int64_t profiled_records(const struct run *run, const char *pattern);

/* Three quarters of the leaf's time are heavy's, within 3 points, and all its stacks are whole. */
void expect_split(json_object *report, const char *outer_frames);

/* The number after `word` in what a program printed. */
int64_t profiled_said(const char *text, const char *word);
