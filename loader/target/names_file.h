/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the runtimes' files, which may belong to any user. */
#pragma once

#include <json-c/json.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Past these a file is ignored, and so are the further entries of a list or directory. */
#define NAMES_MAX_FILE_SIZE ((size_t)16 << 20)
#define NAMES_MAX_ENTRIES 16384

struct file_path {
	char text[PATH_MAX];
};

/* Empty, and so never found, if it is too long. */
struct file_path file_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Tells one version of a file or directory from the next. Starts zeroed. */
struct stamp {
	ino_t inode; /* 0 while there is no such file */
	off_t size;
	int64_t changed_ns;
	bool recent; /* so young when taken that another change could get the same time */
};

/* Takes the stamp anew, and returns whether the file may have changed. */
bool stamp_update(struct stamp *stamp, const char *path);

/* NULL if the file is missing, broken or past a limit. Release with json_object_put(). */
struct json_object *document_read(const char *path);
/* These accept NULL and any type. Text is NULL unless it is a string that is not empty. */
struct json_object *document_member(struct json_object *object, const char *name);
const char *document_string(struct json_object *value);
const char *document_text(struct json_object *object, const char *name);
