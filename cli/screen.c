// SPDX-License-Identifier: BSD-2-Clause
#include "screen.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "job.h"
#include "plot/glyph.h"

#define CURSOR_HOME "\033[H"
#define ERASE_REST_OF_LINE "\033[K"
#define ERASE_REST_OF_SCREEN "\033[J"

bool screen_can_redraw(FILE *stream)
{
	const char *terminal = getenv("TERM");

	return isatty(fileno(stream)) && terminal && *terminal && strcmp(terminal, "dumb") != 0;
}

struct screen_size screen_size(FILE *stream)
{
	struct winsize window;

	/* Serial consoles report a size of zero. */
	if (ioctl(fileno(stream), TIOCGWINSZ, &window) || !window.ws_col || !window.ws_row)
		return (struct screen_size){80, 24};
	return (struct screen_size){window.ws_col, window.ws_row};
}

bool screen_is_taken(struct screen *screen)
{
	bool in_foreground = job_has_terminal(fileno(screen->stream));

	screen->was_in_foreground |= in_foreground;
	if (in_foreground || (!screen->was_in_foreground && !job_is_in_background()))
		return false;
	screen->drawn = false;
	return true;
}

struct line {
	const char *text;
	size_t bytes;
	size_t height;	/* screen lines taken, once the terminal has wrapped it */
	bool ends_full; /* its last character is in the last column */
};

static bool next_line(const char **text, uint32_t width, struct line *line)
{
	uint32_t column = 0;

	if (!**text)
		return false;
	*line = (struct line){.text = *text, .bytes = strcspn(*text, "\n"), .height = 1};
	for (const char *next = *text; next < *text + line->bytes;) {
		uint32_t columns = (uint32_t)glyph_next(&next).width;

		/* A wide character that would not fit goes to the next line whole. */
		if (column + columns > width) {
			line->height++;
			column = 0;
		}
		column += columns;
	}
	line->ends_full = column == width;
	*text += line->bytes + (line->text[line->bytes] == '\n');
	return true;
}

static size_t text_height(const char *text, uint32_t width)
{
	struct line line;
	size_t height = 0;

	while (next_line(&text, width, &line))
		height += line.height;
	return height;
}

/* Returns NULL when out of memory. */
static char *render(const struct ktally_report *report, const struct ktally_writer_options *options)
{
	struct ktally_writer *writer = NULL;
	char *text = NULL;
	size_t length;
	FILE *memory = open_memstream(&text, &length);

	if (!memory)
		return NULL;

	bool failed = ktally_writer_open(memory, options, &writer, NULL) ||
		      ktally_write(writer, report, NULL);

	ktally_writer_close(writer);
	if (fclose(memory) || failed) {
		free(text);
		return NULL;
	}
	return text;
}

/* Only the writer knows how long its header and footer are, so drop rows until all fits. */
static char *render_within(const struct ktally_report *report, struct ktally_writer_options options,
			   size_t max_height)
{
	if (max_height < SIZE_MAX && (!options.top || options.top > max_height))
		options.top = max_height;
	for (;;) {
		char *text = render(report, &options);
		size_t height = text ? text_height(text, options.width) : 0;

		if (height <= max_height || options.top <= 1)
			return text;
		free(text);
		options.top--;
	}
}

static void compose(FILE *frame, const char *text, uint32_t width, size_t max_height)
{
	struct line line;

	fputs(CURSOR_HOME, frame);
	while (next_line(&text, width, &line) && line.height <= max_height) {
		max_height -= line.height;
		fwrite(line.text, 1, line.bytes, frame);
		/* After a full line the cursor still stands on its last character. */
		fputs(line.ends_full ? "\n" : ERASE_REST_OF_LINE "\n", frame);
	}
	fputs(ERASE_REST_OF_SCREEN, frame);
}

/* Past stdio, which would send a terminal one line at a time, and flicker. */
static int write_all(int fd, const char *bytes, size_t length)
{
	while (length) {
		ssize_t written = write(fd, bytes, length);

		if (written < 0)
			return -errno;
		bytes += written;
		length -= (size_t)written;
	}
	return 0;
}

static int show(struct screen *screen, const char *text, struct screen_size size, size_t max_height)
{
	char *bytes = NULL;
	size_t length;
	FILE *frame = open_memstream(&bytes, &length);

	if (!frame)
		return -ENOMEM;
	/* What was on the screen moves into the scrollback instead of being overwritten. */
	for (uint32_t i = 1; !screen->drawn && i < size.height; i++)
		fputc('\n', frame);
	screen->drawn = true;
	compose(frame, text, size.width, max_height);

	int result = fclose(frame) ? -ENOMEM : write_all(fileno(screen->stream), bytes, length);

	free(bytes);
	return result;
}

int screen_draw(struct screen *screen, const struct ktally_report *report,
		struct ktally_writer_options options, bool fit)
{
	struct screen_size size = screen_size(screen->stream);
	/* The last line is for the cursor; writing on it would scroll. */
	size_t max_height = fit ? size.height - (size.height > 1) : SIZE_MAX;

	options.width = size.width;

	char *text = render_within(report, options, max_height);
	int result = text ? show(screen, text, size, max_height) : -ENOMEM;

	free(text);
	return result;
}
