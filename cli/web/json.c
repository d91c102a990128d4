// SPDX-License-Identifier: BSD-2-Clause
#include "web/json.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define LARGEST_EXACT 0x1p53

static bool shows_as_itself(uint32_t code)
{
	bool control = code < ' ' || (code >= 0x7f && code <= 0x9f);
	bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
			(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !reorders && (code < 0xd800 || code > 0xdfff) && code <= 0x10ffff;
}

/* The length of the character at `bytes`, or 0 if it is invalid or would not show. */
static size_t shown_length(const unsigned char *bytes)
{
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	size_t length = *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : 2;
	uint32_t code = *bytes & (0x7fU >> length);

	if (*bytes < 0x80)
		return shows_as_itself(*bytes);
	if (*bytes < 0xc0 || *bytes >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	return code >= least[length] && shows_as_itself(code) ? length : 0;
}

void json_write_text(FILE *stream, const char *text)
{
	if (!text) {
		fputs("null", stream);
		return;
	}
	putc('"', stream);
	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		size_t length = shown_length(at);

		if (!length)
			fprintf(stream, "\\\\x%02x", *at);
		else if (strchr("\"\\<", *at)) /* with no "<", nothing can end the element */
			fprintf(stream, "\\u%04x", *at);
		else
			fwrite_unlocked(at, 1, length, stream);
		at += length ?: 1;
	}
	putc('"', stream);
}

/* Without printf: a page's first fetch holds up the measuring loop for as long as it takes. */
void json_write_integer(FILE *stream, int64_t value)
{
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char digits[24];
	size_t start = sizeof(digits);

	do
		digits[--start] = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		digits[--start] = '-';
	fwrite_unlocked(digits + start, 1, sizeof(digits) - start, stream);
}

void json_write_number(FILE *stream, double value)
{
	if (!isfinite(value))
		fputs("null", stream);
	else if (fabs(value) <= LARGEST_EXACT && value == (double)(int64_t)value)
		json_write_integer(stream, (int64_t)value);
	else
		fprintf(stream, "%.9g", value);
}
