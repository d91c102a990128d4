/* SPDX-License-Identifier: BSD-2-Clause */
/* Access to tracefs, whether or not it is mounted. */
#pragma once

#include <stdint.h>

/*
 * A directory descriptor of tracefs's root, for openat(), or a negative errno. It is an existing
 * mount, or else one that is attached nowhere and goes away when the descriptor is closed.
 */
int tracefs_open(const char *sysfs);

/* The cause and the fix for tracefs_open()'s negative `err`, as a static string. */
const char *tracefs_failure_reason(int err);

/* Visits the tracepoints that match both globs. A non-zero return ends the walk and is returned. */
int tracefs_walk(int tracefs, const char *subsystem_glob, const char *name_glob,
		 int (*visit)(void *context, const char *subsystem, const char *name, uint64_t id),
		 void *context);
