/* SPDX-License-Identifier: BSD-2-Clause */
/* The spellings of C++ and Rust names, and patterns that match any of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SPELLING_SIZE 8192
#define PATTERN_MAX_WORDS 8

enum spelling {
	SPELLING_SHORT,	   /* a::f<int> */
	SPELLING_BARE,	   /* a::f */
	SPELLING_SHOWN,	   /* a::f<int>(int) */
	SPELLING_COMPLETE, /* void a::f<int>(int), or with Rust's hash */
	SPELLING_COUNT,
};

/* Returns `name` itself if it is not mangled, or its spelling would not fit. */
const char *name_spell(const char *name, enum spelling spelling, char text[SPELLING_SIZE]);
/* The length of "f" in "f.cold" or "f.cold.2", and for other names their whole length. */
size_t name_without_cold(const char *name);

struct pattern {
	const char *text;
	bool is_glob;
	/* Parts of the text that a mangled name must hold to be worth demangling. */
	struct {
		const char *start;
		size_t length;
	} words[PATTERN_MAX_WORDS];
	size_t word_count;
};

void pattern_prepare(struct pattern *pattern, const char *text, bool is_glob);
bool pattern_matches_text(const struct pattern *pattern, const char *text);
/* As it is, or in any spelling. */
bool pattern_matches_name(const struct pattern *pattern, const char *name);
