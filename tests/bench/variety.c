// SPDX-License-Identifier: BSD-2-Clause
/*
 * In each cgroup named on stdin, a task makes 50 different system calls, 16 times each. About half
 * get buffers and paths whose sizes double, which spreads their times as real work does; the others
 * vary by themselves. They change nothing outside the task.
 */
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <time.h>

#include "base/memory.h"
#include "place.h"

#define SIZES 8
#define REPEATS 2
#define LEAST_BYTES 2048L
#define MOST_BYTES (LEAST_BYTES << (SIZES - 1))
#define LEAST_PATH 30

static int zero_fd, memory_fd;
static char *buffer;
static struct pollfd watched[4 << (SIZES - 1)];

static void transfer(long bytes)
{
	const struct iovec part = {buffer, (size_t)bytes};

	syscall(SYS_read, zero_fd, buffer, bytes);
	syscall(SYS_pread64, zero_fd, buffer, bytes, 0L);
	syscall(SYS_readv, zero_fd, &part, 1);
	syscall(SYS_preadv, zero_fd, &part, 1, 0L, 0L);
	syscall(SYS_preadv2, zero_fd, &part, 1, 0L, 0L, 0);
	syscall(SYS_lseek, memory_fd, 0L, SEEK_SET);
	syscall(SYS_write, memory_fd, buffer, bytes / 2);
	syscall(SYS_writev, memory_fd, &(struct iovec){buffer, (size_t)bytes / 2}, 1);
	syscall(SYS_pwrite64, memory_fd, buffer, bytes, 0L);
	syscall(SYS_pwritev, memory_fd, &part, 1, 0L, 0L);
	syscall(SYS_pwritev2, memory_fd, &part, 1, 0L, 0L, 0);
	syscall(SYS_getrandom, buffer, bytes / 32, 0);
}

/* Every path leads to the root directory. Three of the calls fail there. */
static void look_up(size_t length)
{
	char path[PATH_MAX] = "";

	for (size_t i = 0; i < length; i++)
		path[i] = i % 2 ? '.' : '/';
	syscall(SYS_openat, AT_FDCWD, path, O_PATH);
	syscall(SYS_newfstatat, AT_FDCWD, path, buffer, 0);
	syscall(SYS_statx, AT_FDCWD, path, 0, 0, buffer);
	syscall(SYS_statfs, path, buffer);
	syscall(SYS_faccessat, AT_FDCWD, path, R_OK);
	syscall(SYS_faccessat2, AT_FDCWD, path, R_OK, 0);
	syscall(SYS_chdir, path);
	syscall(SYS_listxattr, path, NULL, 0L);
	syscall(SYS_llistxattr, path, NULL, 0L);
	syscall(SYS_readlinkat, AT_FDCWD, path, buffer, PATH_MAX);
	syscall(SYS_getxattr, path, "user.absent", NULL, 0L);
	syscall(SYS_lgetxattr, path, "user.absent", NULL, 0L);
}

static void ask(void)
{
	static const long bare[] = {
		SYS_getpid, SYS_getppid, SYS_gettid,  SYS_getuid, SYS_geteuid,
		SYS_getgid, SYS_getegid, SYS_getpgid, SYS_getsid, SYS_sched_getscheduler,
	};
	static const long filling[] = {SYS_uname, SYS_sysinfo, SYS_times, SYS_gettimeofday};

	for (size_t i = 0; i < ARRAY_SIZE(bare); i++)
		syscall(bare[i], 0);
	for (size_t i = 0; i < ARRAY_SIZE(filling); i++)
		syscall(filling[i], buffer, NULL);
	syscall(SYS_getcwd, buffer, PATH_MAX);
	syscall(SYS_getrusage, RUSAGE_SELF, buffer);
	syscall(SYS_getpriority, PRIO_PROCESS, 0);
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, buffer);
	syscall(SYS_clock_getres, CLOCK_MONOTONIC, buffer);
	syscall(SYS_sched_getaffinity, 0, sizeof(cpu_set_t), buffer);
	syscall(SYS_fstat, memory_fd, buffer);
	syscall(SYS_fstatfs, memory_fd, buffer);
	syscall(SYS_fcntl, memory_fd, F_GETFL);
	syscall(SYS_close, syscall(SYS_dup, memory_fd));
}

static void make_calls(void)
{
	for (int i = 0; i < SIZES * REPEATS; i++) {
		int doublings = i % SIZES;

		transfer(LEAST_BYTES << doublings);
		look_up((size_t)LEAST_PATH << doublings);
		syscall(SYS_ppoll, watched, 4 << doublings, &(struct timespec){0}, NULL, 0L);
		ask();
	}
}

int main(void)
{
	zero_fd = open("/dev/zero", O_RDONLY);
	memory_fd = memfd_create("variety", 0);
	/* Shared, so that no task has to copy it. */
	buffer = mmap(NULL, MOST_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (zero_fd < 0 || memory_fd < 0 || buffer == MAP_FAILED)
		err(1, "cannot prepare");
	for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
		watched[i].fd = zero_fd;
	run_in_each_cgroup(make_calls);
	return 0;
}
