// SPDX-License-Identifier: BSD-2-Clause
/* flicker CGROUP...: a task in each, busy now and then, until stdin ends. */
#include <err.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

static _Noreturn void flicker(const char *cgroup, unsigned int turn)
{
	struct pollfd input = {STDIN_FILENO, POLLIN, 0};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);

	FILE *members = fopen(path, "we");

	if (!members || fputs("0", members) < 0 || fclose(members))
		err(1, "%s", path);
	for (; !poll(&input, 1, (int)(20 + turn * 37 % 200)); turn++) {
		int64_t until_ns = clock_ns(CLOCK_MONOTONIC) + turn % 8 * INT64_C(50000);

		while (clock_ns(CLOCK_MONOTONIC) < until_ns)
			continue;
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		pid_t pid = fork();

		if (pid < 0)
			err(1, "fork");
		if (!pid)
			flicker(argv[i], (unsigned int)i);
	}
	puts("ready");
	fflush(stdout);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
