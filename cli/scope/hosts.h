/* SPDX-License-Identifier: BSD-2-Clause */
/* ktally on other hosts, through ssh. */
#pragma once

#include "ktally.h"

struct hosts;

struct hosts_options {
	const char *names; /* a list */
	const char *ssh;
	const char *remote;
	char *const *arguments; /* the verb and all that follows it; ends with NULL */
	void *context;
	/* `shift_ns` takes that host's times to our clock. Returns a status. */
	int (*take_report)(void *context, const char *host, const struct ktally_report *report,
			   int64_t shift_ns);
	/* A line of the command's output or of diagnostics, without its line feed. */
	void (*take_line)(void *context, const char *host, const char *line);
	/* At the start with no problem; and with one if the host is lost. */
	void (*take_state)(void *context, const char *host, const char *problem);
};

/* These return a status. The format and the way to end are added to the arguments. */
int hosts_open(struct hosts **hosts, const struct hosts_options *options);
/* Call it when hosts_fd() is readable. */
int hosts_poll(struct hosts *hosts);
int hosts_fd(const struct hosts *hosts);
bool hosts_have_ended(const struct hosts *hosts);
/* Ends what still runs, taking its last reports. Returns the first status of a host that is not 0.
 */
int hosts_close(struct hosts *hosts);
