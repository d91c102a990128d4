// SPDX-License-Identifier: BSD-2-Clause
#include "saved/objects.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/utf8.h"

/* These bound the memory for one object, of which json-c takes most for the nested ones. */
#define MOST_MIB 256
#define MOST_OBJECTS 2000000
#define MOST_VALUES 16000000
/* What has no object this early is some other kind of file. */
#define MOST_BYTES_BEFORE ((size_t)1 << 20)

#define LARGEST_INTEGER "18446744073709551615"
#define LEAST_INTEGER "-9223372036854775808"
#define LONGEST_INTEGER (sizeof(LARGEST_INTEGER) - 1)

/* How far the object at hand has come. */
struct scan {
	size_t depth;
	size_t objects;
	size_t values;
	size_t digits; /* in the run that has just passed, with its sign */
	bool in_string;
	bool escaped;
	bool foreign; /* has a single quote or comment, behind which json-c would see other values
		       */
	char last;    /* outside strings, and not a space */
};

enum step {
	STEP_MORE,
	STEP_WHOLE,
	STEP_CUT
};

int objects_open(struct objects *objects, const struct input *input, struct ktally_error *error)
{
	objects->fd = input->fd;
	objects->size = input->start_size;
	objects->line = 1;
	objects->at_line_start = true;
	memcpy(objects->block, input->start, input->start_size);
	objects->tokener = json_tokener_new();
	if (!objects->tokener)
		return fail_memory(error);
	/* Where char is signed, strict json-c 0.18 takes all beyond ASCII for control characters.
	 */
	if (json_c_version_num() >> 8 != 18)
		json_tokener_set_flags(objects->tokener, JSON_TOKENER_STRICT);
	return 0;
}

void objects_close(struct objects *objects)
{
	if (objects->tokener)
		json_tokener_free(objects->tokener);
	free(objects->text.bytes);
}

static bool is_space(char byte)
{
	return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

bool objects_drained(const struct objects *objects)
{
	return !memchr(objects->block + objects->at, '}', objects->size - objects->at);
}

static int refill(struct objects *objects, struct ktally_error *error)
{
	while (objects->at == objects->size && !objects->ended) {
		ssize_t got = read(objects->fd, objects->block, sizeof(objects->block));

		if (got < 0 && errno != EINTR)
			return fail(error, errno, "cannot read the file: %s", strerror(errno));
		objects->at = 0;
		objects->size = got > 0 ? (size_t)got : 0;
		objects->ended = !got;
	}
	return 0;
}

static void advance(struct objects *objects)
{
	objects->at_line_start = objects->block[objects->at++] == '\n';
	objects->line += objects->at_line_start;
}

/* Stops at an opening brace, the end, or the first byte of a stretch that does not belong. */
static int seek_object(struct objects *objects, struct ktally_error *error)
{
	int err;

	while (!(err = refill(objects, error)) && !objects->ended) {
		char byte = objects->block[objects->at];

		if (objects->skipping && byte == '{' && objects->at_line_start)
			objects->skipping = false;
		/* Files that were joined have a mark in front of each part. */
		if (!objects->skipping && !is_space(byte) &&
		    !(byte && strchr(BYTE_ORDER_MARK, byte)))
			break;
		advance(objects);
		objects->ended =
			!objects->seen_object && ++objects->bytes_before > MOST_BYTES_BEFORE;
	}
	return err;
}

static bool is_digit_or_sign(char byte)
{
	return (byte >= '0' && byte <= '9') || byte == '-';
}

static enum step scan_byte(struct scan *scan, char byte, bool at_line_start)
{
	if (scan->in_string) {
		scan->in_string = scan->escaped || byte != '"';
		scan->escaped = !scan->escaped && byte == '\\';
		return byte == '\n' ? STEP_CUT : STEP_MORE;
	}
	scan->digits = is_digit_or_sign(byte) ? scan->digits + 1 : 0;
	if (is_space(byte))
		return STEP_MORE;
	/* No value can stand here, so this is the next object, after one that was cut short. */
	if (byte == '{' && at_line_start && scan->depth && !strchr("[,:", scan->last))
		return STEP_CUT;
	scan->last = byte;
	scan->in_string = byte == '"';
	scan->foreign |= byte == '\'' || byte == '/';
	scan->objects += byte == '{';
	scan->values += byte == ',' || byte == '[';
	scan->depth += byte == '{';
	return byte == '}' && !--scan->depth ? STEP_WHOLE : STEP_MORE;
}

/*
 * An integer beyond 64 bits, as jq 1.6 makes of 2^64 - 1, is clamped by json-c 0.16 and refused by
 * later ones. With an exponent, all read it as a real. The text ends with this many digits.
 */
static void widen_integer(struct buffer *text, size_t digits, char next)
{
	if (text->failed || next == '.' || next == 'e' || next == 'E')
		return;

	const char *number = text->bytes + text->length - digits;
	const char *limit = *number == '-' ? LEAST_INTEGER : LARGEST_INTEGER;

	if (number[-1] != '.' && (digits > LONGEST_INTEGER || memcmp(number, limit, digits) > 0))
		buffer_text(text, "e0");
}

static enum step scan_block(struct objects *objects, struct scan *scan)
{
	enum step step = STEP_MORE;
	size_t start = objects->at;

	while (step == STEP_MORE && objects->at < objects->size) {
		char byte = objects->block[objects->at];

		if (scan->digits >= LONGEST_INTEGER && !is_digit_or_sign(byte)) {
			buffer_add(&objects->text, objects->block + start, objects->at - start);
			start = objects->at;
			widen_integer(&objects->text, scan->digits, byte);
		}
		step = scan_byte(scan, byte, objects->at_line_start);
		if (step != STEP_CUT)
			advance(objects);
	}
	buffer_add(&objects->text, objects->block + start, objects->at - start);
	return step;
}

static int gather(struct objects *objects, bool *whole, bool *foreign, struct ktally_error *error)
{
	enum step step = STEP_MORE;
	struct scan scan = {0};
	int err = 0;

	objects->text.length = 0;
	while (step == STEP_MORE && !(err = refill(objects, error)) && !objects->ended) {
		step = scan_block(objects, &scan);
		if (objects->text.failed)
			return fail_memory(error);
		if (objects->text.length > (size_t)MOST_MIB << 20 || scan.objects > MOST_OBJECTS ||
		    scan.values > MOST_VALUES)
			return fail(error, E2BIG,
				    "line %" PRIu64 ": a report may have %d MiB, %d objects and %d "
				    "values at most; save it with --top or a lower --max-rows",
				    objects->object_line, MOST_MIB, MOST_OBJECTS, MOST_VALUES);
	}
	*whole = step == STEP_WHOLE;
	*foreign = scan.foreign;
	return err;
}

static int parse(struct objects *objects, json_object **object, const char **damage,
		 struct ktally_error *error)
{
	json_tokener_reset(objects->tokener);
	errno = 0;
	*object = json_tokener_parse_ex(objects->tokener, objects->text.bytes,
					(int)objects->text.length);

	size_t end = json_tokener_get_parse_end(objects->tokener);

	/* Without memory, json-c 0.16 names no error, and returns the inner value it was at. */
	if (errno == ENOMEM && (!*object || end < objects->text.length)) {
		json_object_put(*object);
		*object = NULL;
		return fail_memory(error);
	}
	if (*object)
		return 0;
	for (size_t i = 0; i < end && i < objects->text.length; i++)
		objects->object_line += objects->text.bytes[i] == '\n';
	*damage = "is not valid JSON";
	return 0;
}

int objects_next(struct objects *objects, json_object **object, const char **damage,
		 struct ktally_error *error)
{
	int err = seek_object(objects, error);
	bool whole = false, foreign = false;

	*object = NULL;
	*damage = NULL;
	if (err || objects->ended)
		return err;
	objects->object_line = objects->line;
	if (objects->block[objects->at] != '{')
		*damage = "is not a JSON object";
	else if ((err = gather(objects, &whole, &foreign, error)))
		return err;
	else if (whole && foreign)
		*damage = "is not valid JSON";
	else if (whole)
		err = parse(objects, object, damage, error);
	else
		*damage = "is cut short";
	objects->skipping = *damage;
	objects->seen_object |= whole;
	return err;
}

bool objects_ahead(const struct objects *objects, const char *text)
{
	char block[sizeof(objects->block)];
	size_t length = strlen(text);
	off_t offset = lseek(objects->fd, 0, SEEK_CUR);
	ssize_t got;

	if (offset < 0)
		return false;
	offset -= (off_t)(objects->size - objects->at);
	while ((got = pread(objects->fd, block, sizeof(block), offset)) >= (ssize_t)length) {
		if (memmem(block, (size_t)got, text, length))
			return true;
		offset += got - (ssize_t)length + 1;
	}
	return false;
}
