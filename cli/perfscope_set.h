/* SPDX-License-Identifier: BSD-2-Clause */
/* What follows perfscope's -g: a preset, a group or a set of events, and then how to plot it. */
#pragma once

#include "plot/plot.h"

#define SET_MAX_CURVES 64
#define SET_MAX_LENGTH ((size_t)64 * 1024)

struct set_curve {
	const char *legend;
	const char *formula;
};

struct perfscope_set {
	char *words;	  /* what the strings below lie in */
	const char *base; /* a group's name or file, or the events */
	char *text;	  /* a group made from all this, or NULL if `base` will do */
	struct plot_titles titles;
	struct set_curve curves[SET_MAX_CURVES];
	size_t curve_count;
	bool wants_right;
	size_t right_index; /* from 1; 0 is the last curve */
};

/* Returns a status; free the set either way. */
int perfscope_set_parse(struct perfscope_set *set, const char *typed);
/* Fills in `text` if that is needed. `number` is its place among the sets. Returns a status. */
int perfscope_set_make_group(struct perfscope_set *set, size_t number, bool remote);
void perfscope_set_free(struct perfscope_set *set);

/* For a group that is not one of likwid's presets, only `x` is set. */
struct plot_titles perfscope_preset_titles(const char *name);
/* Prints them as likwid-perfscope -a does. Returns a status. */
int perfscope_list_presets(void);
