// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "harness.h"

#define MAX_FILE_SIZE (16 << 20)
#define SWEEP_ATTEMPTS 2000

struct sandbox sandbox;

static struct arena texts;
static pid_t janitor;
static int janitor_lifeline = -1;

const char *sandbox_vtext(const char *format, va_list arguments)
{
	char *text = NULL;
	const char *kept;

	cr_assert(vasprintf(&text, format, arguments) >= 0);
	kept = arena_copy(&texts, text);
	free(text);
	return kept;
}

const char *sandbox_text(const char *format, ...)
{
	FORMATTED(text, format);

	return text;
}

const char *sandbox_read(const char *path_format, ...)
{
	FORMATTED(path, path_format);
	char *text = NULL;
	int failure = file_read(path, MAX_FILE_SIZE, &text, NULL);
	const char *kept;

	cr_assert(!failure, "cannot read %s: %s", path, strerror(-failure));
	kept = arena_copy(&texts, text);
	free(text);
	return kept;
}

void sandbox_write(const char *path, const char *format, ...)
{
	FORMATTED(text, format);
	int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	bool written = file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text);

	cr_assert(written, "cannot write %s: %s", path, strerror(errno));
	close(file);
}

void sandbox_mkdir(const char *path)
{
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
		mkdir(sandbox_text("%.*s", (int)(slash - path), path), 0755);
	cr_assert(mkdir(path, 0755) == 0 || errno == EEXIST, "%s: %s", path, strerror(errno));
}

void sandbox_retry(int *turns, const char *awaited)
{
	cr_assert(++*turns < sandbox.patience_ms, "gave up waiting for %s", awaited);
	usleep(1000);
}

/* ---- Cgroups ---- */

static const char *find_mount(const char *type, const char *option)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *found = NULL;
	struct mntent *entry;

	while (!found && (entry = getmntent(mounts)))
		if (strcmp(entry->mnt_type, type) == 0 && hasmntopt(entry, option))
			found = arena_copy(&texts, entry->mnt_dir);
	endmntent(mounts);
	return found;
}

const char *sandbox_cgroup(const char *format, ...)
{
	FORMATTED(name, format);

	sandbox_mkdir(sandbox_text("%s/%s", sandbox.directory, name));
	return name;
}

void sandbox_remove_cgroup(const char *name)
{
	for (int turns = 0; rmdir(sandbox_text("%s/%s", sandbox.directory, name)) != 0;)
		sandbox_retry(&turns, "a cgroup to empty");
}

const char *sandbox_v1_cgroup(const char *option, const char *name)
{
	const char *mount = find_mount("cgroup", option);
	const char *directory;

	if (!mount)
		return NULL;
	directory = sandbox_text("%s%s/%s", mount, sandbox.cgroup, name);
	sandbox_mkdir(directory);
	return directory;
}

const char *sandbox_limited_cgroup(const char *name, int quota_ms, int period_ms)
{
	const char *directory = sandbox_v1_cgroup("cpu", name);
	const char *controllers;

	if (directory) {
		if (access(sandbox_text("%s/cpu.cfs_quota_us", directory), W_OK) != 0)
			cr_skip_test("this kernel has no CPU quotas");
		sandbox_write(sandbox_text("%s/cpu.cfs_period_us", directory), "%d000", period_ms);
		sandbox_write(sandbox_text("%s/cpu.cfs_quota_us", directory), "%d000", quota_ms);
		return directory;
	}
	if (sandbox.guest)
		sandbox_write(sandbox_text("%s/cgroup.subtree_control", sandbox.mount), "+cpu");
	controllers = sandbox_read("%s/cgroup.controllers", sandbox.directory);
	if (!strstr(controllers, "cpu ") && !strstr(controllers, "cpu\n"))
		cr_skip_test("the cpu controller is not enabled below the root cgroup");
	sandbox_write(sandbox_text("%s/cgroup.subtree_control", sandbox.directory), "+cpu");
	directory = sandbox_text("%s/%s", sandbox.directory, sandbox_cgroup("%s", name));
	sandbox_write(sandbox_text("%s/cpu.max", directory), "%d000 %d000", quota_ms, period_ms);
	return directory;
}

/* ---- Cleaning up, in a process that outlives a crashed test ---- */

static int sweep_cgroup(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	char line[PATH_MAX];
	FILE *members;

	(void)status;
	(void)walk;
	if (type != FTW_DP || rmdir(path) == 0)
		return 0;
	snprintf(line, sizeof(line), "%s/cgroup.procs", path);
	members = fopen(line, "re");
	if (!members)
		return 0;
	while (fgets(line, sizeof(line), members)) {
		pid_t member = (pid_t)strtol(line, NULL, 10);

		if (member > 0)
			kill(member, SIGKILL);
	}
	fclose(members);
	return 0;
}

/* Container runtimes repeat the sandbox's path in every hierarchy. */
static bool sweep_hierarchies(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent *entry;
	bool clean = true;

	while ((entry = getmntent(mounts))) {
		char path[PATH_MAX];

		if (strncmp(entry->mnt_type, "cgroup", strlen("cgroup")) != 0)
			continue;
		snprintf(path, sizeof(path), "%s%s", entry->mnt_dir, sandbox.cgroup);
		nftw(path, sweep_cgroup, 16, FTW_DEPTH | FTW_PHYS);
		clean &= access(path, F_OK) != 0;
	}
	endmntent(mounts);
	return clean;
}

static void start_janitor(void)
{
	int ends[2];
	char byte;

	cr_assert(pipe2(ends, O_CLOEXEC) == 0);
	janitor = fork();
	cr_assert(janitor != -1);
	if (janitor > 0) {
		close(ends[0]);
		janitor_lifeline = ends[1];
		return;
	}
	setsid();
	dup2(ends[0], STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		continue;
	for (int attempt = 0; attempt < SWEEP_ATTEMPTS; attempt++) {
		if (sweep_hierarchies())
			_exit(0);
		usleep(5000);
	}
	_exit(1);
}

void sandbox_close(void)
{
	int status = 0;

	if (janitor <= 0)
		return;
	close(janitor_lifeline);
	waitpid(janitor, &status, 0);
	if (status != 0)
		cr_log_error("could not remove the cgroup %s", sandbox.cgroup);
}

/* ---- Setting up ---- */

static void find_cpus(void)
{
	cpu_set_t cpus;

	cr_assert(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			sandbox.last_cpu = cpu;
	while (!CPU_ISSET(sandbox.first_cpu, &cpus))
		sandbox.first_cpu++;
}

const char *sandbox_fallbacks(const char *wanted)
{
	if (sandbox.guest)
		return wanted;
	return wanted ? sandbox_text("%s,second-hook", wanted) : "second-hook";
}

static void set_environment(void)
{
	const char *given = getenv("KTALLY_BUILD");
	const char *path = getenv("PATH");
	char build[PATH_MAX];

	cr_assert(realpath(given ? given : "build", build),
		  "set KTALLY_BUILD to the build directory");
	setenv("PATH",
	       sandbox_text("%s:%s/workloads:%s:/usr/sbin:/sbin", build, build,
			    path ? path : "/usr/bin:/bin"),
	       1);
	setenv("CG", sandbox.cgroup, 1);
	setenv("CG_DIR", sandbox.directory, 1);
	setenv("LC_ALL", "C", 1);
	setenv("KTALLY_FALLBACK", sandbox_fallbacks(NULL) ?: "", 1);
}

static void make_private_mounts(void)
{
	cr_assert(unshare(CLONE_NEWNS) == 0, "unshare: %s", strerror(errno));
	cr_assert(mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
		  "cannot make / private: %s; these tests do not run in a chroot", strerror(errno));
	sandbox_mkdir("/run");
	cr_assert(mount("sandbox", "/run", "tmpfs", 0, NULL) == 0 && chdir("/run") == 0);
	if (access("/sys/kernel/tracing/events", F_OK) != 0)
		cr_assert(mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL) == 0,
			  "cannot mount tracefs: %s", strerror(errno));
}

void sandbox_open(void)
{
	const char *guest = getenv("KTALLY_GUEST");

	cr_assert(geteuid() == 0, "these tests load BPF programs: run them as root");
	sandbox.guest = guest && strcmp(guest, "1") == 0;
	sandbox.patience_ms = sandbox.guest ? 90000 : 20000;
	sandbox.pause_ns = sandbox.guest ? 12 * MILLISECOND_NS : 0;
	sandbox.mount = find_mount("cgroup2", "rw");
	if (!sandbox.mount)
		sandbox.mount = find_mount("cgroup", "perf_event");
	cr_assert(sandbox.mount, "these tests need cgroup v2 or a v1 perf_event hierarchy");
	sandbox.cgroup = sandbox_text("/ktally-test-%d", getpid());
	sandbox.directory = sandbox_text("%s%s", sandbox.mount, sandbox.cgroup);
	cr_assert(mkdir(sandbox.directory, 0755) == 0, "%s: %s", sandbox.directory,
		  strerror(errno));
	start_janitor();
	sandbox_cgroup(CHILD_CGROUP);
	signal(SIGPIPE, SIG_IGN);
	find_cpus();
	set_environment();
	make_private_mounts();
}

void need_two_cpus(void)
{
	if (sandbox.first_cpu == sandbox.last_cpu)
		cr_skip_test("needs two CPUs");
}

void need_guest(void)
{
	if (!sandbox.guest)
		cr_skip_test("takes the whole machine, so it runs in guests: make test-guests");
}

void need_realtime(void)
{
	if (child_wait(child_start("actor realtime 1")) != 0)
		cr_skip_test("real-time scheduling is not allowed here");
}

void need_program(const char *name)
{
	if (child_wait(child_start("sh -c 'command -v %s'", name)) != 0)
		cr_skip_test("%s is not installed", name);
}
