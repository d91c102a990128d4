// SPDX-License-Identifier: BSD-2-Clause
#include "plot/transcript.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plot/glyph.h"

#define ESCAPE '\033'
#define LONGEST_DROPPED_REST 4096 /* of the line in which a cut falls */
#define TAB_WIDTH 8

static void drop_older_half(struct transcript *transcript)
{
	size_t cut = transcript->text.length / 2;
	const char *newline =
		memchr(transcript->text.bytes + cut, '\n', MIN(cut, LONGEST_DROPPED_REST));

	if (newline)
		cut = newline + 1 - transcript->text.bytes;
	transcript->text.length -= cut;
	memmove(transcript->text.bytes, transcript->text.bytes + cut, transcript->text.length);
	transcript->line_start -= MIN(cut, transcript->line_start);
	transcript->dropped_bytes += cut;
}

/* For a byte, and the NUL after it. */
static bool make_room(struct transcript *transcript)
{
	if (transcript->text.length < TRANSCRIPT_MAX_BYTES && buffer_reserve(&transcript->text, 2))
		return true;
	if (transcript->text.bytes)
		drop_older_half(transcript);
	return transcript->text.bytes;
}

static void append(struct transcript *transcript, char byte)
{
	transcript->line_count += transcript->text.length == transcript->line_start;
	if (transcript->returned && byte != '\n')
		transcript->text.length = transcript->line_start;
	transcript->returned = false;
	if (!make_room(transcript)) {
		transcript->dropped_bytes++;
		return;
	}
	transcript->text.bytes[transcript->text.length++] = byte;
	if (byte == '\n')
		transcript->line_start = transcript->text.length;
}

static void erase_character(struct transcript *transcript)
{
	while (transcript->text.length > transcript->line_start)
		if ((transcript->text.bytes[--transcript->text.length] & 0xc0) != 0x80)
			return;
}

static enum transcript_state state_after(enum transcript_state state, unsigned char byte)
{
	if (state == TRANSCRIPT_STRING)
		return byte == '\a' ? TRANSCRIPT_TEXT : state;
	if (state == TRANSCRIPT_SEQUENCE)
		return byte >= '@' ? TRANSCRIPT_TEXT : state;
	if (byte == '[')
		return TRANSCRIPT_SEQUENCE;
	if (byte && strchr("]PX^_", byte))
		return TRANSCRIPT_STRING;
	return byte >= '0' ? TRANSCRIPT_TEXT : state;
}

void transcript_add(struct transcript *transcript, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		unsigned char byte = bytes[i];

		/* A sequence that is never finished costs one line, and not all that follows. */
		if (byte == '\n')
			transcript->state = TRANSCRIPT_TEXT;
		if (byte == ESCAPE)
			transcript->state = TRANSCRIPT_ESCAPE;
		else if (transcript->state != TRANSCRIPT_TEXT)
			transcript->state = state_after(transcript->state, byte);
		else if ((byte >= ' ' && byte != 0x7f) || byte == '\n' || byte == '\t')
			append(transcript, (char)byte);
		else if (byte == '\r')
			transcript->returned = true;
		else if (byte == '\b')
			erase_character(transcript);
	}
	if (transcript->text.bytes)
		transcript->text.bytes[transcript->text.length] = '\0';
}

static void draw_line(struct canvas *canvas, int y, const char *text, size_t size)
{
	char line[CANVAS_MAX_WIDTH * GLYPH_MAX_BYTES + TAB_WIDTH + 1];
	size_t length = 0;

	for (size_t i = 0; i < size && length < sizeof(line) - TAB_WIDTH - 1; i++) {
		do
			line[length++] = text[i] == '\t' ? ' ' : text[i];
		while (text[i] == '\t' && length % TAB_WIDTH);
	}
	line[length] = '\0';
	canvas_text(canvas, 0, y, canvas->width, line, INK_PLAIN);
}

void transcript_draw(const struct transcript *transcript, struct canvas *canvas, int y, int height)
{
	if (height < 1 || !transcript->text.length)
		return;
	for (int x = 0; x < canvas->width; x++)
		canvas_put(canvas, x, y, U'─', '-', INK_FAINT);
	canvas_text(canvas, 2, y, canvas->width, " output ", INK_FAINT);

	const char *text = transcript->text.bytes;
	const char *end =
		text + transcript->text.length - (text[transcript->text.length - 1] == '\n');
	const char *start = end;

	for (int line = 1; line < height && start; line++)
		start = memrchr(text, '\n', start - text);
	start = start ? start + 1 : text;
	for (int line = 1; line < height && start <= end; line++) {
		size_t size = strchrnul(start, '\n') - start;

		draw_line(canvas, y + line, start, size);
		start += size + 1;
	}
}

void transcript_write(const struct transcript *transcript, FILE *stream)
{
	if (transcript->dropped_bytes)
		fprintf(stream,
			"ktally: the first %" PRIu64 " bytes of output were dropped, as at most "
			"%u MiB are kept; redirect the command's output to keep it all\n",
			transcript->dropped_bytes, TRANSCRIPT_MAX_BYTES >> 20);
	if (!transcript->text.length)
		return;
	for (const char *text = transcript->text.bytes; *text;) {
		char bytes[GLYPH_MAX_BYTES];

		if ((unsigned char)*text <= '~')
			putc_unlocked(*text++, stream);
		else
			fwrite_unlocked(bytes, 1, glyph_encode(bytes, glyph_next(&text).code),
					stream);
	}
	if (transcript->line_start < transcript->text.length)
		fputc('\n', stream);
}

void transcript_free(struct transcript *transcript)
{
	free(transcript->text.bytes);
	*transcript = (struct transcript){0};
}
