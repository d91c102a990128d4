/* SPDX-License-Identifier: BSD-2-Clause */
#include "support/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_OPEN_DIRECTORIES 16

static void require(bool succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	abort();
}

char *scratch_create(void)
{
	const char *parent = getenv("TMPDIR");
	char *root;

	if (!parent || !*parent)
		parent = "/tmp";
	require(asprintf(&root, "%s/ktally-test-XXXXXX", parent) >= 0, parent);
	require(mkdtemp(root) != NULL, root);
	return root;
}

void scratch_write(const char *root, const char *relative_path, const char *text)
{
	char *path;

	require(asprintf(&path, "%s/%s", root, relative_path) >= 0, relative_path);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		require(mkdir(path, 0755) == 0 || errno == EEXIST, path);
		*slash = '/';
	}

	FILE *file = fopen(path, "we");

	require(file != NULL, path);
	require(fputs(text, file) >= 0, path);
	require(fclose(file) == 0, path);
	free(path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
	(void)status;
	(void)kind;
	(void)position;
	return remove(path);
}

void scratch_remove(char *root)
{
	int flags = FTW_DEPTH | FTW_PHYS | FTW_MOUNT;

	require(nftw(root, remove_entry, MAX_OPEN_DIRECTORIES, flags) == 0, root);
	free(root);
}
