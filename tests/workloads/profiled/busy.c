// SPDX-License-Identifier: BSD-2-Clause
/* Code whose profile is known. The arguments are pairs of a step and a number: "split 400". */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../actor_base.h"
#include "split.h"

#define PATH_BITS 15

static long now_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MILLISECOND_NS + time.tv_nsec;
}

static long cpu_ns(void)
{
	return now_ns(CLOCK_THREAD_CPUTIME_ID);
}

static pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	must(pthread_create(&thread, NULL, function, argument) == 0, "pthread_create");
	return thread;
}

static SEPARATE void *worker(void *ms)
{
	pthread_setname_np(pthread_self(), "worker");
	split(*(long *)ms);
	return NULL;
}

static SEPARATE void in_thread(long ms)
{
	pthread_join(start_thread(worker, &ms), NULL);
}

/* Two threads that each want a whole CPU. */
static SEPARATE void compete(long ms)
{
	pthread_t other = start_thread(worker, &ms);

	split(ms);
	pthread_join(other, NULL);
}

static SEPARATE void await_line(long unused)
{
	char line[64];

	(void)unused;
	must(write(STDOUT_FILENO, "done\n", 5) == 5, "write");
	must(read(STDIN_FILENO, line, sizeof(line)) >= 0, "read");
}

static SEPARATE void nap(long ms)
{
	usleep((useconds_t)ms * 1000);
}

static SEPARATE void stay_awake(long ms)
{
	for (long end_ns = now_ns(CLOCK_MONOTONIC) + ms * MILLISECOND_NS;
	     now_ns(CLOCK_MONOTONIC) < end_ns;)
		leaf(TURNS / 10);
}

/* Says how long each half really took. */
static SEPARATE void half_asleep(long ms)
{
	long start_ns = now_ns(CLOCK_MONOTONIC);

	nap(ms / 2);

	long middle_ns = now_ns(CLOCK_MONOTONIC);

	stay_awake(ms / 2);
	printf("asleep %ld awake %ld\n", middle_ns - start_ns, now_ns(CLOCK_MONOTONIC) - middle_ns);
}

static SEPARATE void *sleep_early(void *unused)
{
	printf("early %d\n", gettid());
	syscall(SYS_ppoll, 0, 0, 0, 0, 0);
	return unused;
}

static SEPARATE void *sleep_late(void *unused)
{
	printf("late %d\n", gettid());
	syscall(SYS_ppoll, 0, 0, 0, 0, 0);
	return unused;
}

static void start_sleeper(long late)
{
	start_thread(late ? sleep_late : sleep_early, NULL);
}

static inline __attribute__((always_inline)) int innermost(long turns)
{
	/* clang-format off */
	do { __asm__ volatile(""); } while (--turns); return __LINE__;
	/* clang-format on */
}

static inline __attribute__((always_inline)) int middle(long turns)
{
	return innermost(turns);
}

static SEPARATE void with_inlining(long ms)
{
	int line = 0;

	for (long end_ns = cpu_ns() + ms * MILLISECOND_NS; cpu_ns() < end_ns;)
		line = middle(TURNS);
	printf("line %d\n", line);
}

static SEPARATE void in_kernel(long ms)
{
	static char block[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);

	for (long end_ns = cpu_ns() + ms * MILLISECOND_NS; cpu_ns() < end_ns;)
		must(read(zero, block, sizeof(block)) > 0, "read");
}

/* Counts its argument down, in code that only /tmp/perf-PID.map names. */
static SEPARATE void compiled_at_run_time(long ms)
{
#ifdef __aarch64__
	static const uint32_t code[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
	static const uint8_t code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	must(page != MAP_FAILED, "mmap");
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	must(map != NULL, path);
	fprintf(map, "%lx %zx Script.count down\n", (unsigned long)page, sizeof(code));
	fclose(map);
	for (long end_ns = cpu_ns() + ms * MILLISECOND_NS; cpu_ns() < end_ns;)
		((void (*)(long))page)(TURNS);
}

static SEPARATE void store(volatile char *page)
{
	*page = 1;
}

/* Exactly one page fault in store() each. */
static SEPARATE void faults(long count)
{
	size_t size = (size_t)getpagesize();
	char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(page != MAP_FAILED, "mmap");
	while (count--) {
		madvise(page, size, MADV_DONTNEED);
		store(page);
	}
	munmap(page, size);
}

static SEPARATE void ask_parent(void)
{
	syscall(SYS_getppid);
}

static SEPARATE void calls(long count)
{
	while (count--)
		ask_parent();
}

static void turn_left(long path, int bits);
static void turn_right(long path, int bits);

static inline __attribute__((always_inline)) void go_on(long path, int bits)
{
	if (bits)
		(path & 1 ? turn_left : turn_right)(path >> 1, bits - 1);
	else
		faults(1);
}

static SEPARATE void turn_left(long path, int bits)
{
	go_on(path, bits);
}

static SEPARATE void turn_right(long path, int bits)
{
	go_on(path, bits);
}

/* One page fault at the end of each of that many different paths. */
static SEPARATE void cold_paths(long count)
{
	for (long path = 0; path < count; path++)
		go_on(path, PATH_BITS);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static SEPARATE void descend(long depth)
{
	if (depth)
		descend(depth - 1);
	else
		calls(200);
	__asm__ volatile("");
}

static void *nap_often(void *count)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = 0; i < *(long *)count; i++)
		usleep(20);
	return NULL;
}

/* Two threads leave the CPU that often each. Says how long this one slept. */
static SEPARATE void sleep_through_switches(long count)
{
	long start_ns = now_ns(CLOCK_MONOTONIC);
	pthread_t first = start_thread(nap_often, &count), second = start_thread(nap_often, &count);

	pthread_join(first, NULL);
	pthread_join(second, NULL);
	printf("slept %ld\n", now_ns(CLOCK_MONOTONIC) - start_ns);
}

static const struct step {
	const char *name;
	void (*perform)(long number);
} steps[] = {
	{"split", split},
	{"thread", in_thread},
	{"compete", compete},
	{"await", await_line},
	{"half", half_asleep},
	{"sleeper", start_sleeper},
	{"inline", with_inlining},
	{"kernel", in_kernel},
	{"jit", compiled_at_run_time},
	{"faults", faults},
	{"calls", calls},
	{"cold", cold_paths},
	{"nap", nap},
	{"deep", descend},
	{"switches", sleep_through_switches},
	{0},
};

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	for (int i = 1; i + 1 < argc; i += 2) {
		const struct step *step = steps;

		while (step->name && strcmp(step->name, argv[i]) != 0)
			step++;
		if (!step->name)
			errx(99, "no step is named %s", argv[i]);
		step->perform(number(argv[i + 1]));
	}
	return 0;
}
