// SPDX-License-Identifier: BSD-2-Clause
/*
 * A workload whose counts are known by construction. Its arguments are a script of the steps in
 * the table at the end, with blocks in braces:
 *
 *     actor join web thread { calls 500 } repeat 3 { faults 10 sleep 1 } reap
 *
 * The step `serve` takes more scripts from stdin, one a line, and answers each with "done".
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "actor_calls.h"

#define MAX_THREADS 64
#define MAX_SERVED_WORDS 65536
#define MAX_BUSY_MS 60000
#define NOBODY 65534

static sem_t *gate; /* shared with forks */
static _Thread_local pthread_t threads[MAX_THREADS];
static _Thread_local size_t thread_count;

static void perform(char **script);

static int64_t microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* ---- Work ---- */

static void step_calls(char **args)
{
	for (long left = number(args[0]); left > 0; left--)
		syscall(SYS_getppid);
}

static void step_faults(char **args)
{
	size_t page = getpagesize();
	size_t size = number(args[0]) * page;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

	must(memory != MAP_FAILED, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += page)
		((volatile char *)memory)[offset] = 1;
	munmap(memory, size);
}

static void step_loop(char **args)
{
	long turns = number(args[0]) / 2;

#if defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, #1; b.gt 1b" : "+r"(turns) : : "cc");
#else
	__asm__ volatile("1: dec %0; jg 1b" : "+r"(turns) : : "cc");
#endif
}

static void compute(void)
{
	for (volatile int turn = 0; turn < 20000; turn++)
		continue;
}

static void step_burn(char **args)
{
	int64_t end = microseconds(CLOCK_THREAD_CPUTIME_ID) + number(args[0]) * 1000;

	while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		compute();
}

static void step_busy(char **args)
{
	int64_t end = microseconds(CLOCK_MONOTONIC) + MAX_BUSY_MS * 1000L;
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

	(void)args;
	while (poll(&input, 1, 0) == 0 && microseconds(CLOCK_MONOTONIC) < end)
		compute();
}

static void step_sleep(char **args)
{
	usleep(number(args[0]) * 1000);
}

/* ---- Who and where ---- */

static void step_join(char **args)
{
	char path[PATH_MAX];
	int file;

	snprintf(path, sizeof(path), "%s/%s/cgroup.procs",
		 args[0][0] == '/' ? "" : getenv("CG_DIR"), args[0]);
	file = open(path, O_WRONLY);
	must(file >= 0 && write(file, "0", 1) == 1, path);
	close(file);
}

static void step_pin(char **args)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(number(args[0]), &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "pin");
}

static void step_realtime(char **args)
{
	struct sched_param param = {.sched_priority = (int)number(args[0])};
	int policy = param.sched_priority ? SCHED_FIFO : SCHED_OTHER;

	must(sched_setscheduler(0, policy, &param) == 0, "realtime");
}

static void step_name(char **args)
{
	must(prctl(PR_SET_NAME, args[0]) == 0, "name");
}

static void step_nobody(char **args)
{
	uint64_t mask = number(args[0]);
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[2];

	for (int half = 0; half < 2; half++) {
		uint32_t bits = mask >> (32 * half);

		sets[half] = (struct __user_cap_data_struct){bits, bits, bits};
	}
	prctl(PR_SET_KEEPCAPS, 1);
	must(setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "setuid");
	must(syscall(SYS_capset, &header, sets) == 0, "capset");
	for (int bit = 0; bit < 64; bit++)
		if (mask >> bit & 1)
			must(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0, 0) == 0,
			     "ambient");
}

/* A pid namespace takes in children only, so the script goes on in one. */
static void continue_in_child(void)
{
	pid_t child = fork();
	int status = 0;

	must(child >= 0, "fork");
	if (child == 0)
		return;
	must(waitpid(child, &status, 0) == child, "waitpid");
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void step_isolate(char **args)
{
	(void)args;
	must(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0, "unshare");
	must(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "private mounts");
	continue_in_child();
	must(mount("proc", "/proc", "proc", 0, NULL) == 0, "/proc");
}

static void step_enter(char **args)
{
	int process = (int)syscall(SYS_pidfd_open, number(args[0]), 0);

	must(setns(process, CLONE_NEWPID | CLONE_NEWNS) == 0, "setns");
	close(process);
	continue_in_child();
}

/* ---- Tasks ---- */

static void *thread_main(void *script)
{
	perform(script);
	return NULL;
}

static void step_thread(char **args)
{
	must(thread_count < MAX_THREADS &&
		     pthread_create(&threads[thread_count++], NULL, thread_main, args + 1) == 0,
	     "thread");
}

static void step_fork(char **args)
{
	pid_t child = fork();

	must(child >= 0, "fork");
	if (child > 0)
		return;
	thread_count = 0;
	perform(args + 1);
	_exit(0);
}

static void step_reap(char **args)
{
	int status;

	(void)args;
	while (thread_count > 0)
		pthread_join(threads[--thread_count], NULL);
	while (wait(&status) > 0)
		must(status == 0, "a child failed");
}

static void step_repeat(char **args)
{
	for (long left = number(args[0]); left > 0; left--)
		perform(args + 2);
}

static void step_exec(char **args)
{
	execvp(args[0], args);
	err(99, "%s", args[0]);
}

static void step_exit(char **args)
{
	_exit((int)number(args[0]));
}

static void step_raise(char **args)
{
	must(raise((int)number(args[0])) == 0, "raise");
}

/* ---- Talking ---- */

static void step_await(char **args)
{
	(void)args;
	must(sem_wait(gate) == 0, "await");
}

static void step_release(char **args)
{
	for (long left = number(args[0]); left > 0; left--)
		sem_post(gate);
}

static void step_tid(char **args)
{
	(void)args;
	dprintf(STDOUT_FILENO, "%d\n", gettid());
}

static void step_say(char **args)
{
	dprintf((int)number(args[0]), "%s\n", args[1]);
}

static void step_serve(char **args)
{
	/* Words are kept for good, since a thread may outlive the line that started it. */
	static char *words[MAX_SERVED_WORDS];
	char line[PATH_MAX];
	size_t count = 0;

	(void)args;
	setvbuf(stdin, NULL, _IONBF, 0); /* so that `busy` sees the next line arrive */
	while (dprintf(STDOUT_FILENO, "done\n") > 0 && fgets(line, sizeof(line), stdin)) {
		char **script = &words[count];

		must(count + sizeof(line) < MAX_SERVED_WORDS, "too many words");
		for (char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
			words[count++] = strdup(word);
		count++;
		perform(script);
	}
}

static void step_uring(char **args)
{
	struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL};

	(void)args;
	must(syscall(SYS_io_uring_setup, 1, &parameters) >= 0, "io_uring_setup");
}

static void step_fork_into(char **args)
{
	struct clone_args clone = {.flags = CLONE_INTO_CGROUP,
				   .exit_signal = SIGCHLD,
				   .cgroup = (unsigned int)open(args[0], O_RDONLY)};
	long child = syscall(SYS_clone3, &clone, sizeof(clone));

	must(child >= 0, "clone3");
	if (!child) {
		perform(args + 2);
		_exit(0);
	}
}

static const struct step {
	const char *name;
	int arguments; /* a block counts as one */
	void (*run)(char **args);
} steps[] = {
	{"calls", 1, step_calls},	    /* N calls of getppid, which nothing else here makes */
	{"faults", 1, step_faults},	    /* N page faults */
	{"loop", 1, step_loop},		    /* N instructions */
	{"burn", 1, step_burn},		    /* MS of CPU time */
	{"busy", 0, step_busy},		    /* spin until stdin is readable */
	{"sleep", 1, step_sleep},	    /* MS */
	{"join", 1, step_join},		    /* a cgroup's directory, absolute or under $CG_DIR */
	{"pin", 1, step_pin},		    /* CPU */
	{"realtime", 1, step_realtime},	    /* PRIORITY; 0 goes back to the normal policy */
	{"name", 1, step_name},		    /* COMM */
	{"nobody", 1, step_nobody},	    /* drop root, and keep this MASK of capabilities */
	{"isolate", 0, step_isolate},	    /* go on as pid 1 of a new namespace */
	{"enter", 1, step_enter},	    /* go on in the pid namespace of PID */
	{"thread", 1, step_thread},	    /* BLOCK */
	{"fork", 1, step_fork},		    /* BLOCK */
	{"fork-into", 2, step_fork_into},   /* DIRECTORY BLOCK, by CLONE_INTO_CGROUP */
	{"uring", 0, step_uring},	    /* have the kernel start an io_uring thread */
	{"reap", 0, step_reap},		    /* wait for threads and forks */
	{"repeat", 2, step_repeat},	    /* N BLOCK */
	{"exec", 1, step_exec},		    /* the rest of the script is a command */
	{"exit", 1, step_exit},		    /* STATUS */
	{"raise", 1, step_raise},	    /* SIGNAL */
	{"await", 0, step_await},	    /* block until another task's `release` */
	{"release", 1, step_release},	    /* N tasks */
	{"tid", 0, step_tid},		    /* print it */
	{"say", 2, step_say},		    /* DESCRIPTOR WORD */
	{"syscall", 1, step_syscall},	    /* NUMBER,ARGUMENT,... */
	{"int80", 1, step_int80},	    /* the same, through the 32-bit entry of x86 */
	{"unassigned", 1, step_unassigned}, /* N different numbers, from 1000 on */
	{"zeros", 1, step_zeros},	    /* one pread64 of /dev/zero that faults in N pages */
	{"catch", 1, step_catch},	    /* SIGNAL, with SA_RESTART */
	{"mask", 1, step_mask},		    /* SIGNAL */
	{"vfork", 0, step_vfork},	    /* a child that exits at once */
	{"filter", 2, step_filter},	    /* NUMBER ACTION, for seccomp */
	{"framed", 0, step_framed},	    /* a getppid; print a return address on its stack */
	{"serve", 0, step_serve},
};

static const struct step *step_named(const char *name)
{
	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++)
		if (strcmp(steps[i].name, name) == 0)
			return &steps[i];
	errx(99, "unknown step \"%s\"", name);
}

static char **skip_argument(char **words)
{
	int depth = 0;

	do {
		if (!*words)
			errx(99, "the script ends too soon");
		depth += (strcmp(*words, "{") == 0) - (strcmp(*words, "}") == 0);
		words++;
	} while (depth > 0);
	return words;
}

static void perform(char **script)
{
	while (*script && strcmp(*script, "}") != 0) {
		const struct step *step = step_named(*script++);
		char **args = script;

		for (int i = 0; i < step->arguments; i++)
			script = skip_argument(script);
		step->run(args);
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(99, "usage: actor STEP...");
	gate = mmap(NULL, sizeof(*gate), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
	must(gate != MAP_FAILED && sem_init(gate, 1, 0) == 0, "gate");
	perform(argv + 1);
	return 0;
}
