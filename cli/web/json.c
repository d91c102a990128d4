// SPDX-License-Identifier: BSD-2-Clause
#include "web/json.h"

#include <limits.h>
#include <math.h>

#include "plot/drawing.h"

#define LARGEST_EXACT 0x1p53

/* With no "<" in it, nothing in the JSON can end its element. */
static const char *escape(uint32_t code)
{
	return code == '"' ? "\\\"" : code == '\\' ? "\\\\" : code == '<' ? "\\u003c" : NULL;
}

void json_write_text(FILE *stream, const char *text)
{
	fputs(text ? "\"" : "null", stream);
	if (text) {
		drawing_text(stream, text, INT_MAX, escape);
		putc('"', stream);
	}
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
