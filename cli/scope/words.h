/* SPDX-License-Identifier: BSD-2-Clause */
/* A growing list of arguments. */
#pragma once

#include <stddef.h>

struct words {
	char **items; /* ends with NULL, once there are any */
	size_t count;
	size_t capacity;
};

/* These copy, and return a status. `more` ends with NULL. */
int words_add(struct words *words, const char *format, ...) __attribute__((format(printf, 2, 3)));
int words_add_all(struct words *words, char *const *more);
void words_free(struct words *words);
