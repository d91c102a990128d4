/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A test's own corner of the machine: a cgroup subtree, and a mount namespace with tracefs and an
 * empty /run, which is the working directory. It goes away, with every process in it, even if the
 * test crashes. Commands find ktally and the workloads in $PATH, the subtree's path from the
 * hierarchy's root in $CG, and its directory in $CG_DIR.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

/* Declares `text` as the expansion of a variadic function's `format`. */
#define FORMATTED(text, format)                                                                    \
	va_list arguments;                                                                         \
	va_start(arguments, format);                                                               \
	const char *text = sandbox_vtext(format, arguments);                                       \
	va_end(arguments)

struct sandbox {
	const char *cgroup;    /* $CG */
	const char *directory; /* $CG_DIR */
	const char *mount;     /* of cgroup v2, or else of the v1 perf_event hierarchy */
	bool guest;	       /* a throwaway machine, which is ours as a whole */
	int first_cpu;
	int last_cpu;
	int patience_ms; /* how long to wait for something that must happen */
	/* An emulated CPU may stand still this long between two readings of the clock. */
	int64_t pause_ns;
};

extern struct sandbox sandbox;

void sandbox_open(void);
void sandbox_close(void);

/* Text that lasts as long as the test. */
const char *sandbox_text(const char *format, ...) PRINTF_LIKE(1);
const char *sandbox_vtext(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0)));

const char *sandbox_read(const char *path_format, ...) PRINTF_LIKE(1);
void sandbox_write(const char *path, const char *format, ...) PRINTF_LIKE(2);
/* With its parents. */
void sandbox_mkdir(const char *path);

/* These take a path below $CG. Making one makes its parents, and returns the path again. */
const char *sandbox_cgroup(const char *format, ...) PRINTF_LIKE(1);
void sandbox_remove_cgroup(const char *name);
/* Makes it in the v1 hierarchy with this mount option, and returns its directory or NULL. */
const char *sandbox_v1_cgroup(const char *option, const char *name);
/* Makes a cgroup with a CPU quota, in whichever hierarchy has them, and returns its directory. */
const char *sandbox_limited_cgroup(const char *name, int quota_ms, int period_ms);

/*
 * The fallbacks to force: `wanted`, which may be NULL, and outside a guest the second hook, since a
 * kernel that hides switches from BPF would make exact counts a matter of luck. Commands get that
 * from $KTALLY_FALLBACK; this is for those that pass --fallback, and for the library.
 */
const char *sandbox_fallbacks(const char *wanted);

/* One turn of a wait for a state that the kernel does not announce. `turns` starts at 0. */
void sandbox_retry(int *turns, const char *awaited);

/* Each skips the test, with the reason, if the machine falls short. */
void need_two_cpus(void);
void need_guest(void);
void need_realtime(void);
void need_program(const char *name);
