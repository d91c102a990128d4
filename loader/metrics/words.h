/* SPDX-License-Identifier: BSD-2-Clause */
/* Words and blanks in ASCII. <ctype.h> and strcasecmp() would follow the caller's locale. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define BLANKS " \t\v\f\r\n"

static inline bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline char lower_case(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline bool is_word_character(char c)
{
	return is_digit(c) || c == '_' || (lower_case(c) >= 'a' && lower_case(c) <= 'z');
}

static inline size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_word_character(text[length]))
		length++;
	return length;
}

/* Whether the first `length` bytes of `text` are `word`, in any case. */
static inline bool word_is(const char *text, size_t length, const char *word)
{
	for (size_t i = 0; i < length; i++)
		if (!word[i] || lower_case(text[i]) != lower_case(word[i]))
			return false;
	return !word[length];
}

static inline const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Cuts blanks off both ends, in place. */
static inline char *trim_blanks(char *text)
{
	size_t length = strlen(text);

	while (length && is_one_of(text[length - 1], BLANKS))
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}
