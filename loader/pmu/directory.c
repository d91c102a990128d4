// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/directory.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int directory_list(struct directory *directory, int parent_fd, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	directory->count = scandirat(parent_fd, path, &directory->entries, is_visible, versionsort);
	if (directory->count >= 0)
		return 0;
	*directory = (struct directory){0};
	return -errno;
}

void directory_free(struct directory *directory)
{
	for (int i = 0; i < directory->count; i++)
		free(directory->entries[i]);
	free((void *)directory->entries);
	*directory = (struct directory){0};
}
