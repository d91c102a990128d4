/* SPDX-License-Identifier: BSD-2-Clause */
/* Temporary directory trees for tests. Each function aborts the test if it fails. */
#pragma once

/* Makes an empty directory under $TMPDIR or /tmp, and returns its path. */
char *scratch_create(void);
/* Creates or replaces a file, and creates its parents. */
void scratch_write(const char *root, const char *relative_path, const char *text);
/* Removes the tree and frees `root`. */
void scratch_remove(char *root);
