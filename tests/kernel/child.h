/* SPDX-License-Identifier: BSD-2-Clause */
/* Processes that a test starts and talks to, among them tests/workloads/actor.c. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "sandbox.h"

/* Below $CG: where children start, so that none outlives the sandbox. */
#define CHILD_CGROUP "children"

struct stream {
	int descriptor; /* -1 after its end */
	char *text;	/* all that has arrived */
	size_t size;
	size_t taken; /* by child_line() */
};

struct child {
	const char *command;
	pid_t pid;
	int input;
	struct stream out;
	struct stream err;
};

/* One simple shell command, with variables and redirections but no globs. It keeps this pid. */
struct child *child_start(const char *format, ...) PRINTF_LIKE(1);
/* The next line of one of its streams, or NULL at the end. */
const char *child_line(struct child *child, struct stream *stream);
/* Closes its stdin and reads to the end. Returns the exit status, or minus the fatal signal. */
int child_wait(struct child *child);
/* The same, for a child that must exit with this status. */
void child_finish(struct child *child, int status);
/* Runs a command that must succeed, and returns its stdout. */
const char *child_output(const char *format, ...) PRINTF_LIKE(1);

/* An actor that has performed this script and awaits more. */
struct child *actor_start(const char *format, ...) PRINTF_LIKE(1);
/* Has it perform a script. */
void actor_do(struct child *actor, const char *format, ...) PRINTF_LIKE(2);
/* The two halves of actor_do(), for actors that work at the same time. */
void actor_send(struct child *actor, const char *format, ...) PRINTF_LIKE(2);
void actor_await(struct child *actor);
/* For a script with one `tid` step: returns what that printed. */
pid_t actor_ask(struct child *actor, const char *format, ...) PRINTF_LIKE(2);
/* It is runnable without a break from the return of one to the call of the other. */
void actor_spin(struct child *actor);
void actor_rest(struct child *actor);
/* Returns once it is off the CPU, so that the kernel's figures for it stand still. */
void actor_settle(const struct child *actor);
/* Returns once the thread is blocked in the system call of that number. */
void actor_await_call(pid_t tid, long number);

/* A command or an actor in a runc container in $CG/`cgroup`. Its root is /run/root, with busybox.
 */
struct child *child_start_container(const char *id, const char *cgroup, const char *command);
struct child *actor_start_container(const char *id, const char *cgroup, const char *script);
