// SPDX-License-Identifier: BSD-2-Clause
#include "write/escape.h"

#include "base/memory.h"
#include "base/utf8.h"

#define ESCAPED_BYTE_WIDTH 4
#define ELLIPSIS ".."

struct range {
	uint32_t first;
	uint32_t last;
};

/* Controls, line separators, and the marks that reorder the text around them. */
static const struct range unsafe[] = {
	{0, 0x1f},
	{0x7f, 0x9f},
	{0x61c, 0x61c},
	{0x200e, 0x200f},
	{0x2028, 0x202e},
	{0x2066, 0x2069},
	{UTF8_INVALID, UTF8_INVALID},
};

/* The main blocks only: wcwidth() would depend on the locale of the calling program. */
static const struct range zero_width[] = {
	{0x300, 0x36f},	  {0x483, 0x489},     {0x591, 0x5bd},	{0x64b, 0x65f},	  {0x900, 0x902},
	{0x93c, 0x93c},	  {0x941, 0x948},     {0x94d, 0x94d},	{0xe31, 0xe31},	  {0xe34, 0xe3a},
	{0xe47, 0xe4e},	  {0x1160, 0x11ff},   {0x1ab0, 0x1aff}, {0x1dc0, 0x1dff}, {0x200b, 0x200d},
	{0x2060, 0x2064}, {0x20d0, 0x20ff},   {0x3099, 0x309a}, {0xfe00, 0xfe0f}, {0xfe20, 0xfe2f},
	{0xfeff, 0xfeff}, {0xe0000, 0xe01ef},
};
/* East Asian wide and full-width characters, which include most emoji. */
static const struct range double_width[] = {
	{0x1100, 0x115f},   {0x231a, 0x231b},	{0x2329, 0x232a},   {0x23e9, 0x23ec},
	{0x23f0, 0x23f0},   {0x23f3, 0x23f3},	{0x25fd, 0x25fe},   {0x2614, 0x2615},
	{0x2648, 0x2653},   {0x267f, 0x267f},	{0x2693, 0x2693},   {0x26a1, 0x26a1},
	{0x26aa, 0x26ab},   {0x26bd, 0x26be},	{0x26c4, 0x26c5},   {0x26ce, 0x26ce},
	{0x26d4, 0x26d4},   {0x26ea, 0x26ea},	{0x26f2, 0x26f3},   {0x26f5, 0x26f5},
	{0x26fa, 0x26fa},   {0x26fd, 0x26fd},	{0x2705, 0x2705},   {0x270a, 0x270b},
	{0x2728, 0x2728},   {0x274c, 0x274c},	{0x274e, 0x274e},   {0x2753, 0x2755},
	{0x2757, 0x2757},   {0x2795, 0x2797},	{0x27b0, 0x27b0},   {0x27bf, 0x27bf},
	{0x2b1b, 0x2b1c},   {0x2b50, 0x2b50},	{0x2b55, 0x2b55},   {0x2e80, 0x303e},
	{0x3041, 0xa4c6},   {0xa960, 0xa97c},	{0xac00, 0xd7a3},   {0xf900, 0xfad9},
	{0xfe10, 0xfe6b},   {0xff01, 0xff60},	{0xffe0, 0xffe6},   {0x16fe0, 0x1b2fb},
	{0x1f004, 0x1f004}, {0x1f0cf, 0x1f0cf}, {0x1f18e, 0x1f18e}, {0x1f191, 0x1f19a},
	{0x1f200, 0x1f320}, {0x1f32d, 0x1f335}, {0x1f337, 0x1f37c}, {0x1f37e, 0x1f393},
	{0x1f3a0, 0x1f3ca}, {0x1f3cf, 0x1f3d3}, {0x1f3e0, 0x1f3f0}, {0x1f3f4, 0x1f3f4},
	{0x1f3f8, 0x1f43e}, {0x1f440, 0x1f440}, {0x1f442, 0x1f4fc}, {0x1f4ff, 0x1f53d},
	{0x1f54b, 0x1f54e}, {0x1f550, 0x1f567}, {0x1f57a, 0x1f57a}, {0x1f595, 0x1f596},
	{0x1f5a4, 0x1f5a4}, {0x1f5fb, 0x1f64f}, {0x1f680, 0x1f6c5}, {0x1f6cc, 0x1f6cc},
	{0x1f6d0, 0x1f6d2}, {0x1f6d5, 0x1f6df}, {0x1f6eb, 0x1f6ec}, {0x1f6f4, 0x1f6fc},
	{0x1f7e0, 0x1f7f0}, {0x1f90c, 0x1f93a}, {0x1f93c, 0x1f945}, {0x1f947, 0x1f9ff},
	{0x1fa70, 0x1faff}, {0x20000, 0x3fffd},
};

static bool within(uint32_t code, const struct range *ranges, size_t count)
{
	for (size_t i = 0; i < count && code >= ranges[i].first; i++)
		if (code <= ranges[i].last)
			return true;
	return false;
}

static bool is_unsafe(struct character character)
{
	return within(character.code, unsafe, ARRAY_SIZE(unsafe));
}

/* What is not valid is escaped byte by byte. */
static struct character decode(const char *text)
{
	struct character character = utf8_decode(text);

	if (character.code == UTF8_INVALID)
		character.length = 1;
	return character;
}

static size_t width_of(struct character character)
{
	if (is_unsafe(character))
		return ESCAPED_BYTE_WIDTH * character.length;
	if (within(character.code, zero_width, ARRAY_SIZE(zero_width)))
		return 0;
	return within(character.code, double_width, ARRAY_SIZE(double_width)) ? 2 : 1;
}

static void add_hex_byte(struct buffer *out, uint32_t byte)
{
	static const char digits[] = "0123456789abcdef";

	buffer_add(out, &digits[byte >> 4 & 0xf], 1);
	buffer_add(out, &digits[byte & 0xf], 1);
}

static void add_visible(struct buffer *out, const char *text, struct character character)
{
	if (!is_unsafe(character)) {
		buffer_add(out, text, character.length);
		return;
	}
	for (size_t i = 0; i < character.length; i++) {
		buffer_text(out, "\\x");
		add_hex_byte(out, (unsigned char)text[i]);
	}
}

/* Copies the leading bytes that no format treats specially; most names have no others. */
static const char *add_plain(struct buffer *out, const char *text)
{
	static const bool plain[256] = {
		[' ' ... '!'] = true, ['#' ... '['] = true, [']' ... '~'] = true};
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = 0;

	while (plain[bytes[length]])
		length++;
	buffer_add(out, text, length);
	return text + length;
}

void escape_json(struct buffer *out, const char *text)
{
	buffer_text(out, "\"");
	while (*(text = add_plain(out, text))) {
		struct character character = decode(text);

		if (is_unsafe(character) || character.code == 0xfffd) {
			uint32_t code = character.code == UTF8_INVALID ? 0xfffd : character.code;

			buffer_text(out, "\\u");
			add_hex_byte(out, code >> 8);
			add_hex_byte(out, code);
		} else {
			if (*text == '"' || *text == '\\')
				buffer_text(out, "\\");
			buffer_add(out, text, character.length);
		}
		text += character.length;
	}
	buffer_text(out, "\"");
}

void escape_csv(struct buffer *out, const char *text)
{
	/* Spreadsheets in some locales split at semicolons. */
	const char *quote = strpbrk(text, ",\";") ? "\"" : "";
	char first = text[strspn(text, " ")];

	buffer_text(out, quote);
	if (first && strchr("=+-@", first))
		buffer_text(out, "'");
	while (*(text = add_plain(out, text))) {
		struct character character = decode(text);

		if (*text == '"')
			buffer_text(out, "\"");
		add_visible(out, text, character);
		text += character.length;
	}
	buffer_text(out, quote);
}

void escape_terminal(struct buffer *out, const char *text)
{
	while (*(text = add_plain(out, text))) {
		struct character character = decode(text);

		add_visible(out, text, character);
		text += character.length;
	}
}

size_t escape_width(const char *text)
{
	size_t width = 0;

	while (*text) {
		struct character character = decode(text);

		width += width_of(character);
		text += character.length;
	}
	return width;
}

size_t escape_shortened(struct buffer *out, const char *text, size_t width)
{
	size_t rest = escape_width(text), filled = 0;
	size_t room = width > strlen(ELLIPSIS) ? width - strlen(ELLIPSIS) : 0;
	struct character next;

	if (rest <= width) {
		escape_terminal(out, text);
		return rest;
	}
	/* The end of a path says more than its start, so it gets two thirds. */
	for (next = decode(text); filled + width_of(next) <= room / 3; next = decode(text)) {
		add_visible(out, text, next);
		filled += width_of(next);
		text += next.length;
	}
	for (rest -= filled; filled + rest > room; next = decode(text)) {
		rest -= width_of(next);
		text += next.length;
	}
	buffer_text(out, ELLIPSIS);
	escape_terminal(out, text);
	return filled + strlen(ELLIPSIS) + rest;
}
