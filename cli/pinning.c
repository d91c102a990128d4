// SPDX-License-Identifier: BSD-2-Clause
#include "pinning.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

static struct ktally_pinner *pinner;
static pthread_t thread;
static uint64_t missed;

int pinning_prepare(const char *cpus)
{
	struct ktally_error error;
	char text[16];
	int *ordered;
	int count = ktally_cpus(cpus, &ordered, &error);

	if (count < 0)
		return complain_library(&error);
	free(ordered);
	snprintf(text, sizeof(text), "%d", count);
	/* Intel's and LLVM's OpenMP would otherwise put each thread back on the first CPU. */
	if (setenv("KMP_AFFINITY", "disabled", 0) || setenv("OMP_NUM_THREADS", text, 0) ||
	    setenv("GOMAXPROCS", text, 0) || setenv("CILK_NWORKERS", text, 0))
		return complain_memory();
	return 0;
}

static void *place_threads(void *unused)
{
	const struct sched_param lowest = {.sched_priority = 1};

	/* It works for microseconds, and must not wait behind the threads that it is to move. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest);
	missed = ktally_pinner_run(pinner);
	return unused;
}

/* Signals must go on interrupting the main thread's waits. */
static int start_thread_without_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&thread, NULL, place_threads, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

int pinning_start(int pid, const char *cpus)
{
	struct ktally_error error;

	if (ktally_pinner_open(pid, cpus, &pinner, &error))
		return complain_library(&error);

	int code = start_thread_without_signals();

	if (!code)
		return 0;
	ktally_pinner_close(pinner);
	pinner = NULL;
	return complain(STATUS_FAILED, "cannot start a thread for --pin: %s; check ulimit -u",
			strerror(code));
}

void pinning_stop(void)
{
	if (!pinner)
		return;
	ktally_pinner_stop(pinner);
	pthread_join(thread, NULL);
	ktally_pinner_close(pinner);
	pinner = NULL;
	if (missed)
		say("up to %" PRIu64
		    " threads were not moved to their CPUs: they started too fast, "
		    "or left our reach; see --pin in docs/events.md",
		    missed);
}
