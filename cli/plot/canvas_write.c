// SPDX-License-Identifier: BSD-2-Clause
#include <string.h>

#include "plot/canvas.h"
#include "plot/glyph.h"

/* Rewriting this many unchanged cells is no longer than a jump over them. */
#define SHORT_GAP 2

/* Middle tones, which read on dark and on light backgrounds. */
static const char *const rich_colors[PLOT_COLORS] = {
	"38;5;33", "38;5;208", "38;5;35",  "38;5;203", "38;5;135",
	"38;5;38", "38;5;178", "38;5;205", "38;5;106", "38;5;103",
};
static const char *const basic_colors[PLOT_COLORS] = {
	"94", "33", "32", "31", "35", "36", "93", "95", "92", "91",
};

struct pen {
	FILE *stream;
	int colors;
	unsigned int ink;
};

static const char *attributes(int colors, unsigned int ink)
{
	switch (ink) {
	case INK_PLAIN:
		return "";
	case INK_FAINT:
		return colors == 256 ? "38;5;244" : "2";
	case INK_BOLD:
		return "1";
	case INK_ALERT:
		return colors ? "1;31" : "1";
	case INK_BADGE:
		return "7";
	default:
		if (!colors)
			return "";
		return (colors == 256 ? rich_colors : basic_colors)[ink - INK_CURVE];
	}
}

static void dip(struct pen *pen, unsigned int ink)
{
	if (ink >= INK_CURVE && !pen->colors)
		ink = INK_PLAIN;
	if (ink == pen->ink)
		return;

	const char *wanted = attributes(pen->colors, ink);
	bool replaces_all = pen->ink == INK_PLAIN || (pen->ink >= INK_CURVE && ink >= INK_CURVE);

	fputs_unlocked(replaces_all || !*wanted ? "\033[" : "\033[0;", pen->stream);
	fputs_unlocked(wanted, pen->stream);
	putc_unlocked('m', pen->stream);
	pen->ink = ink;
}

static void write_cell(struct pen *pen, struct cell cell, bool styled)
{
	char bytes[GLYPH_MAX_BYTES];
	size_t size = cell.code ? glyph_encode(bytes, cell.code) : 0;

	if (styled && (cell.code != ' ' || cell.ink == INK_BADGE || pen->ink == INK_BADGE))
		dip(pen, cell.ink);
	for (size_t i = 0; i < size; i++)
		putc_unlocked(bytes[i], pen->stream);
}

void canvas_write(const struct canvas *canvas, FILE *stream, bool styled)
{
	struct pen pen = {stream, canvas->look.colors, INK_PLAIN};

	for (int y = 0; y < canvas->height; y++) {
		const struct cell *line = canvas->cells + y * canvas->width;
		int end = canvas->width;

		while (end && line[end - 1].code == ' ')
			end--;
		for (int x = 0; x < end; x++)
			write_cell(&pen, line[x], styled);
		dip(&pen, INK_PLAIN);
		putc_unlocked('\n', stream);
	}
}

/* Terminals disagree about the width of much else: after that, the cursor is placed anew. */
static bool is_surely_narrow(uint32_t code)
{
	return (code >= ' ' && code <= '~') || (code >= 0x2500 && code <= 0x257f) ||
	       (code >= 0x2800 && code <= 0x28ff);
}

static void write_number(FILE *stream, int number)
{
	if (number >= 10)
		write_number(stream, number / 10);
	putc_unlocked('0' + number % 10, stream);
}

/* `cursor` is negative unless it is known to be on this line. */
static void move(struct pen *pen, const struct cell *line, int cursor, int x, int y)
{
	if (cursor >= 0 && x - cursor <= SHORT_GAP)
		while (cursor < x && is_surely_narrow(line[cursor].code))
			write_cell(pen, line[cursor++], true);
	if (cursor == x)
		return;
	fputs_unlocked("\033[", pen->stream);
	if (cursor < 0) {
		write_number(pen->stream, y + 1);
		putc_unlocked(';', pen->stream);
	}
	write_number(pen->stream, cursor < 0 ? x + 1 : x - cursor);
	putc_unlocked(cursor < 0 ? 'H' : 'C', pen->stream);
}

void canvas_write_changes(const struct canvas *canvas, struct canvas *shown, FILE *stream)
{
	struct pen pen = {stream, canvas->look.colors, INK_PLAIN};
	size_t line_size = canvas->width * sizeof(struct cell);

	for (int y = 0; y < canvas->height; y++) {
		const struct cell *line = canvas->cells + y * canvas->width;
		struct cell *old = shown->cells + y * canvas->width;
		int cursor = -1;

		if (!memcmp(line, old, line_size))
			continue;
		for (int x = 0; x < canvas->width; x++) {
			if ((line[x].code == old[x].code && line[x].ink == old[x].ink) ||
			    !line[x].code)
				continue;
			move(&pen, line, cursor, x, y);
			write_cell(&pen, line[x], true);
			cursor = is_surely_narrow(line[x].code) ? x + 1 : -1;
		}
		memcpy(old, line, line_size);
	}
	dip(&pen, INK_PLAIN);
}
