/* SPDX-License-Identifier: BSD-2-Clause */
/* The names in a directory, in a fixed order. */
#pragma once

#include <dirent.h>

struct directory {
	struct dirent **entries;
	int count;
};

/* Leaves out names that start with a dot. On a negative errno the listing is empty. */
int directory_list(struct directory *directory, int parent_fd, const char *path_format, ...)
	__attribute__((format(printf, 3, 4)));
void directory_free(struct directory *directory);
