// SPDX-License-Identifier: BSD-2-Clause
#include "plot/canvas.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plot/glyph.h"

#define ELLIPSIS 0x2026

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value ? value : "";
}

/* By name: over ssh, the locale that describes the terminal is often not installed. */
static bool locale_is_utf8(void)
{
	const char *locale = setting("LC_ALL");

	if (!*locale)
		locale = setting("LC_CTYPE");
	if (!*locale)
		locale = setting("LANG");
	return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
}

struct look look_from_environment(void)
{
	const char *terminal = setting("TERM");
	bool lacks_braille = !strcmp(terminal, "linux") || !strcmp(terminal, "dumb");
	struct look look = {locale_is_utf8() && !lacks_braille, 16};

	if (*setting("NO_COLOR") || !strncmp(terminal, "vt", 2))
		look.colors = 0;
	else if (strstr(terminal, "256color") || *setting("COLORTERM"))
		look.colors = 256;
	return look;
}

bool canvas_resize(struct canvas *canvas, uint32_t width, uint32_t height)
{
	canvas_free(canvas);
	width = MIN(width, CANVAS_MAX_WIDTH);
	height = MIN(height, CANVAS_MAX_HEIGHT);
	canvas->cells = calloc((size_t)width * height + 1, sizeof(*canvas->cells));
	if (!canvas->cells)
		return false;
	canvas->width = (int)width;
	canvas->height = (int)height;
	canvas_clear(canvas, 0, canvas->height);
	return true;
}

void canvas_free(struct canvas *canvas)
{
	free(canvas->cells);
	*canvas = (struct canvas){.look = canvas->look};
}

void canvas_clear(struct canvas *canvas, int first_line, int line_count)
{
	int end = MIN(first_line + line_count, canvas->height) * canvas->width;
	struct cell *cells = canvas->cells;

	for (int i = MAX(first_line, 0) * canvas->width; i < end; i++)
		cells[i] = (struct cell){' ', INK_PLAIN};
}

void canvas_put(struct canvas *canvas, int x, int y, uint32_t code, char ascii, enum ink ink)
{
	if (x < 0 || x >= canvas->width || y < 0 || y >= canvas->height)
		return;
	/* A space looks the same in most inks, and need not be sent. */
	if (code == ' ' && ink != INK_BADGE)
		ink = INK_PLAIN;
	canvas->cells[y * canvas->width + x] =
		(struct cell){canvas->look.unicode ? code : (unsigned char)ascii, ink};
}

static struct glyph next_glyph(const struct canvas *canvas, const char **text)
{
	struct glyph glyph = glyph_next(text);

	if (glyph.code > '~' && !canvas->look.unicode)
		return (struct glyph){'?', glyph.width > 0};
	return glyph;
}

int canvas_text_width(const struct canvas *canvas, const char *text)
{
	int width = 0;

	while (*text)
		width += next_glyph(canvas, &text).width;
	return width;
}

/* A cell holds one character, so combining marks are left out. */
static int put_start(struct canvas *canvas, int x, int y, int room, const char *text, enum ink ink)
{
	int filled = 0;

	while (*text) {
		struct glyph glyph = next_glyph(canvas, &text);

		if (filled + glyph.width > room)
			break;
		for (int half = 0; half < glyph.width; half++)
			canvas_put(canvas, x + filled++, y, half ? 0 : glyph.code, (char)glyph.code,
				   ink);
	}
	return filled;
}

static int put_cut(struct canvas *canvas, int x, int y, int room, const char *text, enum ink ink,
		   bool keep_end)
{
	int width = canvas_text_width(canvas, text);

	room = MIN(room, canvas->width - x);
	if (room <= 0 || x < 0)
		return 0;
	if (width <= room)
		return put_start(canvas, x, y, room, text, ink);

	int end_width = keep_end ? room / 2 : 0;
	int filled = put_start(canvas, x, y, room - end_width - 1, text, ink);

	canvas_put(canvas, x + filled++, y, ELLIPSIS, '~', ink);
	while (width > end_width)
		width -= next_glyph(canvas, &text).width;
	return filled + put_start(canvas, x + filled, y, end_width, text, ink);
}

int canvas_text(struct canvas *canvas, int x, int y, int room, const char *text, enum ink ink)
{
	return put_cut(canvas, x, y, room, text, ink, false);
}

int canvas_name(struct canvas *canvas, int x, int y, int room, const char *text, enum ink ink)
{
	return put_cut(canvas, x, y, room, text, ink, true);
}
