/* SPDX-License-Identifier: BSD-2-Clause */
/* The launched command: forked early, and held before its exec until measuring has begun. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "viewer.h"

struct command_setup {
	bool stdout_to_stderr;
	bool tethered;	       /* it gets no input, and nothing of it outlives us */
	struct viewer *viewer; /* may take its output, and is served while we wait; or NULL */
};

struct command {
	struct command_setup setup;
	const char *name;
	char path[PATH_MAX]; /* the file that the name was found to mean */
	pid_t pid;	     /* 0 if there is no command */
	int gate;	     /* carries "go" to the child, and the errno of a failed exec back */
	bool released;
	bool ended;
	bool exec_failed;
	int status; /* as a shell would give it */
};

/* The child keeps the limits and, but for SIGINT's, the signal settings that we have now. */
int command_fork(struct command *command, char **argv, struct command_setup setup);
void command_release(struct command *command);
/* Does not block. Complains, once, if the exec failed. */
bool command_has_ended(struct command *command);

/*
 * Returns the command's status. One that still runs gets the signal that stopped us, or SIGTERM,
 * and a few seconds to obey. One that was not released never runs.
 */
int command_finish(struct command *command);
