// SPDX-License-Identifier: BSD-2-Clause
/*
 * Preloaded into ktally, this makes one thing go wrong at one site. A site is an allocation or a
 * system call, with the innermost return addresses that lie in the program itself, so a library's
 * repeats below one call count once. Only for bpf() do the library's own addresses count too.
 * The name of a site starts with "libdw." if its first call is an allocation by libdw itself.
 *
 *   FAULTY_LOG      gets "site NAME" for each new site, or "hit" at the chosen one; at the exit,
 *                   "blocks N" and "descriptors N", which are still held
 *   FAULTY_SITE     the first call there fails, unless one of the following is set
 *   FAULTY_SIGNAL   is sent there instead, after the fdinfo of all descriptors is logged
 *   FAULTY_VICTIM   gets that signal, in place of the program
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEPTH 4
#define LIBRARY_DEPTH 5
#define OWN_FRAMES 2
#define MAX_FRAMES 32
#define MAX_SITES 16384
#define MAX_DESCRIPTORS 512
#define VICTIM_PATIENCE_MS 5000

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *block, size_t size) __asm__("__libc_realloc");
void real_free(void *block) __asm__("__libc_free");

static const char *log_path, *chosen;
static int signal_number;
static pid_t owner, victim;
static struct extent {
	uintptr_t start, end;
} program, libdw;
static _Atomic long blocks;
static _Atomic bool armed;
static _Thread_local bool inside __attribute__((tls_model("initial-exec")));

/* Opened each time, so that the program's descriptors keep their numbers. */
static void log_line(const char *word, const char *text)
{
	int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

	dprintf(fd, "%s %s\n", word, text);
	close(fd);
}

static void log_descriptors(void)
{
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++) {
		char path[64], info[2048] = "";
		int file;

		if (fcntl(fd, F_GETFD) < 0)
			continue;
		snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
		file = open(path, O_RDONLY | O_CLOEXEC);
		if (read(file, info, sizeof(info) - 1) > 0)
			log_line("fdinfo", info);
		close(file);
	}
}

static bool is_new(const char *site)
{
	static _Atomic uint64_t seen[MAX_SITES];
	uint64_t hash = 1;

	for (; *site; site++)
		hash = hash * 1000003 + (unsigned char)*site;
	for (size_t i = 0; i < MAX_SITES; i++) {
		_Atomic uint64_t *slot = &seen[(hash + i) % MAX_SITES];

		if (*slot == hash)
			return false;
		if (!*slot) {
			*slot = hash;
			return true;
		}
	}
	abort();
}

static bool holds(struct extent extent, const void *address)
{
	return (uintptr_t)address >= extent.start && (uintptr_t)address < extent.end;
}

static void name_site(char *site, size_t size, const char *call, long kind)
{
	void *frames[MAX_FRAMES];
	int count = backtrace(frames, MAX_FRAMES);
	int length = snprintf(site, size, "%s.%lx", call, kind);

	/* The place in a page is the same wherever a library is loaded. */
	for (int i = 0; strcmp(call, "bpf") == 0 && i < count && i < OWN_FRAMES + LIBRARY_DEPTH;
	     i++)
		length += snprintf(site + length, size - length, ".%x",
				   (unsigned int)((uintptr_t)frames[i] & 0xfff));
	for (int i = 0, taken = 0; i < count && taken < DEPTH; i++) {
		if (!holds(program, frames[i]))
			continue;
		length += snprintf(site + length, size - length, ",%lx",
				   (unsigned long)((uintptr_t)frames[i] - program.start - 1));
		taken++;
	}
}

static void send_signal(void)
{
	struct pollfd end = {.events = POLLIN};

	if (!victim) {
		log_descriptors();
		kill(owner, signal_number);
		return;
	}
	end.fd = (int)syscall(SYS_pidfd_open, victim, 0);
	kill(victim, signal_number);
	poll(&end, 1, VICTIM_PATIENCE_MS);
	close(end.fd);
}

static bool fails(const void *caller, const char *call, long kind, int code)
{
	int saved_errno = errno;
	bool hit = false;
	char site[128];
	int mark;

	if (!armed || inside || getpid() != owner)
		return false;
	inside = true;
	mark = snprintf(site, sizeof(site), "%s", holds(libdw, caller) ? "libdw." : "");
	name_site(site + mark, sizeof(site) - mark, call, kind);
	if (!chosen && is_new(site + mark))
		log_line("site", site);
	if (chosen && strcmp(site, chosen) == 0) {
		armed = false;
		hit = !signal_number;
		log_line("hit", site);
		if (signal_number)
			send_signal();
	}
	inside = false;
	errno = hit ? code : saved_errno;
	return hit;
}

/* ---- Allocations ---- */

static void *counted(void *block)
{
	blocks += block != NULL;
	return block;
}

#define ALLOCATION_FAILS(call) fails(__builtin_return_address(0), call, 0, ENOMEM)

void *malloc(size_t size)
{
	return ALLOCATION_FAILS("alloc") ? NULL : counted(real_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
	return ALLOCATION_FAILS("alloc") ? NULL : counted(real_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
	if (!ptr)
		return ALLOCATION_FAILS("alloc") ? NULL : counted(real_malloc(size));
	blocks -= size == 0;
	return size && ALLOCATION_FAILS("realloc") ? NULL : real_realloc(ptr, size);
}

void free(void *ptr)
{
	blocks -= ptr != NULL;
	real_free(ptr);
}

/* ---- System calls: all their arguments and results travel in integer registers ---- */

typedef long any_call(long, long, long, long, long, long, long);

#define FAILING(name, kind, result, code) FAILING_AS(name, #name, kind, result, code)
#define FAILING_AS(name, call, kind, result, code)                                                 \
	any_call failing_##name __asm__(#name);                                                    \
	long failing_##name(long a, long b, long c, long d, long e, long f, long g)                \
	{                                                                                          \
		static any_call *real;                                                             \
                                                                                                   \
		if (!real)                                                                         \
			real = (any_call *)dlsym(RTLD_NEXT, #name);                                \
		return fails(NULL, call, kind, code) ? (result) : real(a, b, c, d, e, f, g);       \
	}

FAILING_AS(syscall, a == SYS_bpf ? "bpf" : "syscall", a == SYS_bpf ? b & 0xff : a, -1, ENOMEM)
FAILING(ioctl, b & 0xffff, -1, ENOMEM)
FAILING(open, 0, -1, ENFILE)
FAILING(open64, 0, -1, ENFILE)
FAILING(__open_2, 0, -1, ENFILE)
FAILING(openat, 0, -1, ENFILE)
FAILING(fopen, 0, 0, ENFILE)
FAILING(fopen64, 0, 0, ENFILE)
FAILING(setmntent, 0, 0, ENFILE)
FAILING(opendir, 0, 0, ENFILE)
FAILING(readdir, 0, 0, EIO)
FAILING(read, 0, -1, EIO)
FAILING(pread, 0, -1, EIO)
FAILING(write, 0, -1, EIO)
FAILING(pwrite, 0, -1, EIO)
FAILING(stat, 0, -1, ENOMEM)
FAILING(fstat, 0, -1, ENOMEM)
FAILING(fstatat, 0, -1, ENOMEM)
FAILING(fstatfs, 0, -1, ENOMEM)
FAILING(statx, 0, -1, ENOMEM)
FAILING(readlink, 0, -1, ENOMEM)
FAILING(readlinkat, 0, -1, ENOMEM)
FAILING(mmap, 0, -1, ENOMEM)
FAILING(mmap64, 0, -1, ENOMEM)
FAILING(fcntl, b & 0xffff, -1, ENOLCK)
FAILING(flock, 0, -1, ENOLCK)
FAILING(fork, 0, -1, EAGAIN)
FAILING(pthread_create, 0, EAGAIN, EAGAIN)
FAILING(pipe2, 0, -1, ENFILE)
FAILING(socket, 0, -1, ENFILE)
FAILING(socketpair, 0, -1, ENFILE)
FAILING(accept4, 0, -1, ENFILE)
FAILING(eventfd, 0, -1, ENFILE)
FAILING(memfd_create, 0, -1, ENFILE)
FAILING(timerfd_create, 0, -1, ENFILE)
FAILING(epoll_create1, 0, -1, ENFILE)
FAILING(epoll_ctl, 0, -1, ENOMEM)
FAILING(fsopen, 0, -1, ENFILE)
FAILING(fsconfig, 0, -1, ENOMEM)
FAILING(fsmount, 0, -1, ENFILE)
FAILING(process_vm_readv, 0, -1, ENOMEM)

/* ---- Start and end ---- */

/* The program comes first. */
static int find_extents(struct dl_phdr_info *info, size_t size, void *context)
{
	struct extent extent = {info->dlpi_addr, 0};

	(void)size;
	(void)context;
	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_LOAD)
			extent.end = extent.start + info->dlpi_phdr[i].p_vaddr +
				     info->dlpi_phdr[i].p_memsz;
	if (!program.end)
		program = extent;
	else if (strstr(info->dlpi_name, "/libdw.so"))
		libdw = extent;
	return 0;
}

static int number_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? (int)strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start(void)
{
	static char buffer[BUFSIZ];
	void *frame;

	/* The one that stdio would allocate is never freed. */
	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	/* The first call loads the unwinder. */
	backtrace(&frame, 1);
	dl_iterate_phdr(find_extents, NULL);
	unsetenv("LD_PRELOAD");
	log_path = getenv("FAULTY_LOG");
	chosen = getenv("FAULTY_SITE");
	signal_number = number_in("FAULTY_SIGNAL");
	victim = number_in("FAULTY_VICTIM");
	owner = getpid();
	armed = log_path;
}

__attribute__((destructor)) static void end(void)
{
	char text[32];
	int held = 0;

	armed = false;
	if (!log_path || getpid() != owner)
		return;
	snprintf(text, sizeof(text), "%ld", blocks);
	log_line("blocks", text);
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		held += fcntl(fd, F_GETFD) >= 0;
	snprintf(text, sizeof(text), "%d", held);
	log_line("descriptors", text);
}
