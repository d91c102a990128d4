/* SPDX-License-Identifier: BSD-2-Clause */
/* A file's reports, one by one. A pipe is read by a thread, so that waiting for it blocks nothing.
 */
#pragma once

#include "ktally.h"

struct feed;

/* These return a status. "-" is standard input. Close the feed even if it fails to open. */
int feed_open(struct feed **feed, const char *path);
/* Readable when feed_next() will not block; -1 if it never does. */
int feed_fd(const struct feed *feed);
/* The report is yours; NULL at the end. */
int feed_next(struct feed *feed, struct ktally_report **report);
/* Whether it reads the file at `path`. */
bool feed_is_file(const struct feed *feed, const char *path);
const char *feed_name(const struct feed *feed);
void feed_close(struct feed *feed);
