// SPDX-License-Identifier: BSD-2-Clause
/* Label sets as text. Two texts are equal exactly if Prometheus takes them for one set. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "serve/series_store.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define MOST_BYTES_PER_BYTE 5

void labels_clear(struct buffer *labels)
{
	labels->length = 0;
	labels->failed = false;
}

/*
 * A stray byte becomes U+FFFD and two hexadecimal digits. So do the bytes of a real U+FFFD, which
 * keeps all names distinct. "\xNN" would not: systemd's names have that already.
 */
static char *escape(char *end, const char *text)
{
	while (*text) {
		const struct character character = utf8_decode(text);
		unsigned char byte = (unsigned char)*text;

		if (byte < 0x80) {
			if (byte == '\\' || byte == '"' || byte == '\n')
				*end++ = '\\';
			*end++ = (char)(byte == '\n' ? 'n' : byte);
			text++;
		} else if (character.code != UTF8_INVALID && character.code != 0xfffd) {
			end = mempcpy(end, text, character.length);
			text += character.length;
		} else {
			end += sprintf(end, REPLACEMENT "%02x", byte);
			text++;
		}
	}
	return end;
}

void labels_add(struct buffer *labels, const char *name, const char *value)
{
	char *end;

	if (!value || !*value ||
	    !buffer_reserve(labels,
			    strlen(name) + MOST_BYTES_PER_BYTE * strlen(value) + sizeof(",=\"\"")))
		return;
	end = labels->bytes + labels->length;
	*end++ = ',';
	end = escape(stpcpy(stpcpy(end, name), "=\""), value);
	*end++ = '"';
	labels->length = (size_t)(end - labels->bytes);
}

char *labels_copy(const struct buffer *labels)
{
	return labels->failed ? NULL : strndup(labels->length ? labels->bytes : "", labels->length);
}

bool labels_equal(const struct buffer *labels, const char *text, size_t size)
{
	return labels->length == size && (!size || memcmp(labels->bytes, text, size) == 0);
}

static size_t find_key(const struct ktally_report *report, const char *name)
{
	const struct ktally_column *key;

	for (size_t i = 0; (key = ktally_report_key(report, i)); i++)
		if (strcmp(key->name, name) == 0)
			return i;
	return NO_SOURCE;
}

static int by_name(const void *first, const void *second)
{
	return strcmp(((const struct label_key *)first)->name,
		      ((const struct label_key *)second)->name);
}

/* Sorted, so that a reload which only reorders --by makes no second series of the same labels. */
void label_keys_find(struct label_keys *keys, const struct ktally_report *report)
{
	const struct ktally_column *key;

	keys->count = 0;
	for (size_t i = 0; i < MOST_KEYS && (key = ktally_report_key(report, i)); i++)
		if (strcmp(key->name, "container_id") != 0 && find_key(report, key->name) == i)
			keys->keys[keys->count++] = (struct label_key){key->name, i};
	qsort(keys->keys, keys->count, sizeof(keys->keys[0]), by_name);
}

void row_labels(struct buffer *labels, const struct label_keys *keys, const struct ktally_row *row)
{
	labels_clear(labels);
	for (const struct label_key *key = keys->keys; key < keys->keys + keys->count; key++) {
		const struct ktally_value *value = &row->keys[key->index];
		char number[24];

		if (value->type == KTALLY_TEXT) {
			labels_add(labels, key->name, value->text);
		} else if (value->type == KTALLY_INTEGER) {
			snprintf(number, sizeof(number), "%" PRId64, value->integer);
			labels_add(labels, key->name, number);
		}
	}
}
