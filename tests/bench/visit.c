// SPDX-License-Identifier: BSD-2-Clause
/* Runs one short-lived task in each cgroup named on stdin. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void visit(const char *cgroup)
{
	int fd = open(cgroup, O_RDONLY | O_DIRECTORY);

	if (fd < 0)
		err(1, "%s", cgroup);

	struct clone_args arguments = {
		.flags = CLONE_INTO_CGROUP,
		.exit_signal = SIGCHLD,
		.cgroup = fd,
	};
	long pid = syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (!pid)
		_exit(0);
	if (pid < 0 || wait(NULL) < 0)
		err(1, "cannot run a task in %s", cgroup);
	close(fd);
}

int main(void)
{
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		visit(line);
	}
	return 0;
}
