// SPDX-License-Identifier: BSD-2-Clause
#include "scope/words.h"

#include <stdarg.h>
#include <stdlib.h>

#include "message.h"

int words_add(struct words *words, const char *format, ...)
{
	va_list arguments;
	char *word;

	if (words->count + 2 > words->capacity) {
		size_t capacity = words->capacity * 2 + 16;
		char **items = reallocarray(words->items, capacity, sizeof(*items));

		if (!items)
			return complain_memory();
		words->items = items;
		words->capacity = capacity;
	}
	va_start(arguments, format);

	int length = vasprintf(&word, format, arguments);

	va_end(arguments);
	if (length >= 0)
		words->items[words->count++] = word;
	words->items[words->count] = NULL;
	return length < 0 ? complain_memory() : 0;
}

int words_add_all(struct words *words, char *const *more)
{
	int status = 0;

	while (*more && !status)
		status = words_add(words, "%s", *more++);
	return status;
}

void words_free(struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		free(words->items[i]);
	free(words->items);
}
