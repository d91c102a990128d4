// SPDX-License-Identifier: BSD-2-Clause
/*
 * Starts tasks one after another, and prints the CPU that each is kept on. An argument is a kind
 * and the CPU to wait for: "m1" this thread, "t0" a new thread, "p1" a new process, which stays.
 * With OpenMP, the arguments are its threads' CPUs.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_MS 5000

/* -1 if it may run on several. */
static int only_cpu(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) || CPU_COUNT(&cpus) != 1)
		return -1;
	return sched_getcpu();
}

static int await_cpu(const char *wanted)
{
	for (int i = 0; i < PATIENCE_MS && only_cpu() != strtol(wanted, NULL, 10); i++)
		usleep(1000);
	return only_cpu();
}

#ifdef _OPENMP
#include <omp.h>

int main(int argc, char **argv)
{
#pragma omp parallel for ordered schedule(static, 1)
	for (int i = 1; i < argc; i++) {
#pragma omp ordered
		printf("%d/%d:%d ", omp_get_thread_num(), omp_get_num_threads(),
		       await_cpu(argv[i]));
	}
	return 0;
}
#else
static void *report(void *argument)
{
	const char *step = argument;

	/* Time for a move that should not come. */
	usleep(20000);
	dprintf(STDOUT_FILENO, "%c%d ", step[0], await_cpu(step + 1));
	return NULL;
}

static int run_thread(char *step)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, report, step) || pthread_join(thread, NULL);
}

/* The child lives until we end, which closes `lifeline`. */
static int run_process(char *step, const int lifeline[2])
{
	int done[2];
	char byte;

	if (pipe(done))
		return 1;
	if (!fork()) {
		report(step);
		close(done[1]);
		close(lifeline[1]);
		_exit((int)read(lifeline[0], &byte, 1));
	}
	close(done[1]);
	return (int)read(done[0], &byte, 1);
}

int main(int argc, char **argv)
{
	int lifeline[2];
	int failed = pipe(lifeline);

	for (int i = 1; i < argc && !failed; i++) {
		if (argv[i][0] == 't')
			failed = run_thread(argv[i]);
		else if (argv[i][0] == 'p')
			failed = run_process(argv[i], lifeline);
		else
			report(argv[i]);
	}
	return failed;
}
#endif
