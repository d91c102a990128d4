// SPDX-License-Identifier: BSD-2-Clause
/*
 * ring CPU CGROUP...: one process per CGROUP, all on CPU, pass a byte around through pipes. Two
 * make a ping-pong. For each "BATCHES LAPS" line on stdin, prints the nanoseconds per switch of the
 * fastest batch.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "place.h"

static void join(const char *cgroup)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);

	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, "0", 1) != 1)
		err(1, "%s", path);
	close(fd);
}

/* A SCHED_BATCH task never preempts the one that woke it, so a hop is exactly one switch. */
static void settle_on(int cpu)
{
	const struct sched_param priority = {0};

	pin_thread(cpu);
	if (sched_setscheduler(0, SCHED_BATCH, &priority))
		err(1, "cannot settle on CPU %d", cpu);
}

/* Forks a process that copies from `from`, and returns where its copies come out. */
static int add_relay(const char *cgroup, int from, int ring_entry)
{
	int ends[2];
	char byte;

	if (pipe(ends))
		err(1, "pipe");

	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		close(ring_entry);
		close(ends[0]);
		join(cgroup);
		while (read(from, &byte, 1) == 1 && write(ends[1], &byte, 1) == 1)
			;
		_exit(0);
	}
	close(from);
	close(ends[1]);
	return ends[0];
}

static int64_t time_laps(int ring_entry, int ring_exit, long laps)
{
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	char byte = 0;

	while (laps--)
		if (write(ring_entry, &byte, 1) != 1 || read(ring_exit, &byte, 1) != 1)
			errx(1, "the ring broke");
	return clock_ns(CLOCK_MONOTONIC) - start_ns;
}

static void serve(int ring_entry, int ring_exit, int members)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		char *rest;
		long batches = strtol(line, &rest, 10);
		long laps = strtol(rest, NULL, 10);
		int64_t fastest_ns = INT64_MAX;

		while (batches--) {
			int64_t batch_ns = time_laps(ring_entry, ring_exit, laps);

			if (batch_ns < fastest_ns)
				fastest_ns = batch_ns;
		}
		printf("%.2f\n", (double)fastest_ns / (double)(laps * members));
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	int ends[2];

	if (argc < 4)
		errx(2, "usage: ring CPU CGROUP CGROUP...");
	settle_on((int)strtol(argv[1], NULL, 10));
	if (pipe(ends))
		err(1, "pipe");

	int ring_exit = ends[0];

	for (int i = 3; i < argc; i++)
		ring_exit = add_relay(argv[i], ring_exit, ends[1]);
	join(argv[2]);
	time_laps(ends[1], ring_exit, 1);
	puts("ready");
	fflush(stdout);
	serve(ends[1], ring_exit, argc - 2);
	close(ends[1]);
	while (wait(NULL) > 0)
		;
	return 0;
}
