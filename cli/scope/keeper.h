/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the reports that are plotted in files too, one for each host. */
#pragma once

#include "output.h"

struct keeper {
	struct request request; /* as the outputs should see it */
	struct kept_file *files;
};

/* These return a status. `host` is NULL for this one. The first touches nothing. */
int keeper_prepare(struct keeper *keeper, const struct request *request, bool several_hosts);
/* Creates that host's file, if it is not there yet. */
int keeper_open(struct keeper *keeper, const char *host);
int keeper_write(struct keeper *keeper, const struct ktally_report *report, const char *host);
/* Whether any was a pipe that has been closed. */
bool keeper_reader_left(const struct keeper *keeper);
/* Returns `status`, or if that is 0 the status of closing. */
int keeper_close(struct keeper *keeper, int status);
