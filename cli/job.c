// SPDX-License-Identifier: BSD-2-Clause
#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ANCESTORS 32

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STATE = 3,
	PARENT,
	GROUP,
	SESSION,
	FOREGROUND_GROUP = 8,
	IGNORED_SIGNALS = 33
};

struct process {
	long long field[IGNORED_SIGNALS + 1];
};

/* Pid 0 is this process. */
static bool read_process(long long pid, struct process *process)
{
	char path[40] = "/proc/self/stat", line[1024];

	if (pid)
		snprintf(path, sizeof(path), "/proc/%lld/stat", pid);

	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	line[fread(line, 1, sizeof(line) - 1, file)] = '\0';
	fclose(file);

	const char *space = strrchr(line, ')');

	for (int i = STATE; i <= IGNORED_SIGNALS; i++) {
		space = space ? strchr(space + 1, ' ') : NULL;
		if (!space)
			return false;
		process->field[i] = strtoll(space, NULL, 10);
	}
	return true;
}

/* A shell with job control ignores Ctrl-Z, and gives each job a group within its own session. */
static bool is_job_of(const struct process *child, const struct process *parent)
{
	return (parent->field[IGNORED_SIGNALS] & (1LL << (SIGTSTP - 1))) &&
	       child->field[SESSION] == parent->field[SESSION] &&
	       child->field[GROUP] != parent->field[GROUP];
}

bool job_is_in_background(void)
{
	struct process self, child, parent;
	bool ancestor_has_terminal = false;

	if (!read_process(0, &self))
		return false;
	child = self;
	for (int i = 0; i < MAX_ANCESTORS && child.field[PARENT]; i++, child = parent) {
		if (!read_process(child.field[PARENT], &parent))
			return false;
		if (is_job_of(&child, &parent))
			return child.field[FOREGROUND_GROUP] > 0 &&
			       child.field[FOREGROUND_GROUP] != child.field[GROUP];
		ancestor_has_terminal |= parent.field[GROUP] == self.field[FOREGROUND_GROUP] &&
					 parent.field[GROUP] != self.field[GROUP];
	}
	/* There is no shell, or the end of our parent or a pid namespace hides it. */
	return !ancestor_has_terminal;
}

/* With SIGTTIN blocked, a read from the background fails, even one of no bytes. */
static bool may_read_terminal(void)
{
	int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	sigset_t blocked, before;
	char unused;

	if (terminal < 0)
		return true;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTTIN);
	sigprocmask(SIG_BLOCK, &blocked, &before);

	bool refused = read(terminal, &unused, 0) < 0 && errno == EIO;

	sigprocmask(SIG_SETMASK, &before, NULL);
	close(terminal);
	return !refused;
}

bool job_has_terminal(int terminal)
{
	pid_t owner = tcgetpgrp(terminal);

	/* Every group from outside of our pid namespace has the number 0. */
	if (!owner && !getpgrp())
		return may_read_terminal();
	return owner < 0 || owner == getpgrp();
}
