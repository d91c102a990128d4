// SPDX-License-Identifier: BSD-2-Clause
#include "tether.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"

/* An orphan comes to us without a signal, if its parent was not our own child. */
#define LOOK_AGAIN_NS (50 * PARSE_MILLISECOND_NS)
#define KILL_PATIENCE_NS (2 * PARSE_SECOND_NS)
#define MAX_ASKED_GROUPS 1024

void tether_watch(struct pollfd fds[TETHER_FDS])
{
	fds[0] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
	fds[1] = (struct pollfd){.fd = STDOUT_FILENO};
}

static bool input_has_ended(void)
{
	char unused[4096];
	ssize_t length = read(STDIN_FILENO, unused, sizeof(unused));

	return !length || (length < 0 && errno != EAGAIN && errno != EINTR);
}

void tether_check(const struct pollfd fds[TETHER_FDS])
{
	if (fds[1].revents || (fds[0].revents && input_has_ended()))
		signals_request_stop(SIGTERM);
}

void tether_adopt_orphans(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void tether_in_child(void)
{
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void tether_reap_orphans(pid_t command)
{
	for (;;) {
		siginfo_t child = {0};

		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) || !child.si_pid ||
		    child.si_pid == command)
			return;
		waitpid(child.si_pid, NULL, 0);
	}
}

struct sweep {
	bool killing;
	pid_t asked[MAX_ASKED_GROUPS]; /* a second SIGTERM may cut a clean-up short */
	size_t asked_count;
};

static void end_group(struct sweep *sweep, pid_t group)
{
	if (sweep->killing) {
		kill(-group, SIGKILL);
		return;
	}
	for (size_t i = 0; i < sweep->asked_count; i++)
		if (sweep->asked[i] == group)
			return;
	if (sweep->asked_count < MAX_ASKED_GROUPS)
		sweep->asked[sweep->asked_count++] = group;
	kill(-group, SIGTERM);
	kill(-group, SIGCONT);
}

/* Returns whether there were any. Children in our own group are older than the command. */
static bool end_children(struct sweep *sweep, pid_t command)
{
	FILE *children = fopen("/proc/thread-self/children", "re");
	bool found = false;
	char word[16];

	while (children && fscanf(children, "%15s", word) == 1) {
		uint64_t pid;
		pid_t group = parse_number(word, 1, INT32_MAX, &pid) ? getpgid((pid_t)pid) : -1;

		if (group > 1 && group != getpgrp()) {
			end_group(sweep, group);
			found = true;
		}
	}
	if (children) {
		fclose(children);
	} else if (!kill(-command, 0)) {
		end_group(sweep, command);
		found = true;
	}
	return found;
}

void tether_end_descendants(pid_t command, bool asked, int64_t deadline_ns)
{
	struct sweep sweep = {.asked = {command}, .asked_count = asked};

	while (monotonic_ns() < deadline_ns + KILL_PATIENCE_NS) {
		tether_reap_orphans(0);
		sweep.killing = monotonic_ns() >= deadline_ns;
		if (!end_children(&sweep, command))
			return;
		signals_poll(NULL, 0, monotonic_ns() + LOOK_AGAIN_NS);
	}
	say("some processes of the command could not be killed");
}
