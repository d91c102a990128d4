// SPDX-License-Identifier: BSD-2-Clause
/*
 * caller CPU OTHER_CPU: calls getppid on CPU, and answers each line on stdin with a figure.
 *   alone BATCHES     nanoseconds per call in the median batch
 *   same BATCHES      the same, while a thread on OTHER_CPU calls getppid too
 *   other BATCHES     the same, while that thread calls getpid
 *   pace BATCHES RATE the calls per second reached when aiming at RATE
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/clock.h"
#include "batches.h"
#include "place.h"

struct rival {
	int cpu;
	long number;
	atomic_bool calling;
};

static void call_batch(long number)
{
	for (int i = 0; i < BATCH_CALLS; i++)
		syscall(number);
}

static void call_getppid(void)
{
	call_batch(SYS_getppid);
}

static void *compete(void *context)
{
	struct rival *rival = context;

	pin_thread(rival->cpu);
	rival->calling = true;
	while (rival->calling)
		call_batch(rival->number);
	return NULL;
}

static double time_calls_against(size_t batches, int cpu, long number)
{
	struct rival rival = {.cpu = cpu, .number = number};
	pthread_t thread;
	double call_ns;

	if (pthread_create(&thread, NULL, compete, &rival))
		errx(1, "cannot start a thread");
	while (!rival.calling)
		sched_yield();
	call_ns = time_batches(call_getppid, batches);
	rival.calling = false;
	pthread_join(thread, NULL);
	return call_ns;
}

static double pace_calls(size_t batches, double rate)
{
	double batch_ns = BATCH_CALLS * (double)SECOND_NS / rate, elapsed_ns = 0;
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	for (size_t i = 1; i <= batches; i++) {
		call_batch(SYS_getppid);
		do
			elapsed_ns = (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
		while (elapsed_ns < (double)i * batch_ns);
	}
	return rate * (double)batches * batch_ns / elapsed_ns;
}

static double answer(char *line, int other_cpu)
{
	char *rest = line;
	const char *verb = strsep(&rest, " ");
	size_t batches = rest ? strtoul(rest, &rest, 10) : 0;

	if (!batches)
		errx(2, "\"%s\" needs a number of batches", verb);
	if (!strcmp(verb, "alone"))
		return time_batches(call_getppid, batches);
	if (!strcmp(verb, "same"))
		return time_calls_against(batches, other_cpu, SYS_getppid);
	if (!strcmp(verb, "other"))
		return time_calls_against(batches, other_cpu, SYS_getpid);
	if (!strcmp(verb, "pace"))
		return pace_calls(batches, strtod(rest, NULL));
	errx(2, "unknown request \"%s\"", verb);
}

int main(int argc, char **argv)
{
	char line[64];

	if (argc != 3)
		errx(2, "usage: caller CPU OTHER_CPU");
	pin_thread((int)strtol(argv[1], NULL, 10));
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin))
		printf("%.2f\n", answer(line, (int)strtol(argv[2], NULL, 10)));
	return 0;
}
