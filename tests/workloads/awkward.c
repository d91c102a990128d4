// SPDX-License-Identifier: BSD-2-Clause
/* Things that a program may do and that probes must survive. The argument names one. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define SIGNALS 3
#define STACK_BYTES 65536

/* One piece, so that the handler's stack is sure to lie above the thread's. */
static struct {
	_Alignas(4096) char thread[4 * STACK_BYTES];
	char handler[STACK_BYTES];
} stacks;

static volatile int signals;

void fn_count(void);
void fn_spin(void);

__attribute__((noinline)) void fn_count(void)
{
	signals++;
}

__attribute__((noinline)) void fn_spin(void)
{
	while (signals < SIGNALS)
		;
}

static void on_alarm(int number)
{
	(void)number;
	if (signals < SIGNALS)
		fn_count();
}

static void mask_alarm(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGALRM);
	pthread_sigmask(how, &set, NULL);
}

static void *spin_under_alarms(void *unused)
{
	const stack_t stack = {.ss_sp = stacks.handler, .ss_size = sizeof(stacks.handler)};
	const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_ONSTACK};
	const struct itimerval timer = {{0, 20000}, {0, 20000}};

	sigaltstack(&stack, NULL);
	sigaction(SIGALRM, &action, NULL);
	mask_alarm(SIG_UNBLOCK);
	setitimer(ITIMER_REAL, &timer, NULL);
	fn_spin();
	return unused;
}

/* Goes on until stdin ends. */
static void *outlive(void *first)
{
	pthread_join(*(pthread_t *)first, NULL);
	puts("done");
	fflush(stdout);
	while (getchar() != EOF)
		;
	_exit(0);
}

static void *exec_self(void *unused)
{
	execl("/proc/self/exe", "awkward", "count", NULL);
	return unused;
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";
	static pthread_t first, second;
	pthread_attr_t attributes;

	first = pthread_self();
	if (!strcmp(what, "leave")) {
		pthread_create(&second, NULL, outlive, &first);
		pthread_exit(NULL);
	} else if (!strcmp(what, "exec")) {
		pthread_create(&second, NULL, exec_self, NULL);
		pause();
	} else if (!strcmp(what, "altstack")) {
		mask_alarm(SIG_BLOCK);
		pthread_attr_init(&attributes);
		pthread_attr_setstack(&attributes, stacks.thread, sizeof(stacks.thread));
		pthread_create(&second, &attributes, spin_under_alarms, NULL);
		pthread_join(second, NULL);
	} else {
		/* A call for each line of stdin. */
		for (int read = 0; read != EOF; read = getchar())
			if (read == '\n')
				fn_count();
	}
	return 0;
}
