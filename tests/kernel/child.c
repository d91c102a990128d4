// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/text.h"
#include "harness.h"

/* Room for what a child prints while the test attends to another. */
#define PIPE_SIZE (1 << 20)
#define READ_SIZE 65536

static _Noreturn void become(const char *script, const char *members, const int streams[3])
{
	int file = open(members, O_WRONLY);
	sigset_t none;

	if (file < 0 || write(file, "0", 1) != 1)
		_exit(98);
	for (int i = 0; i < 3; i++)
		dup2(streams[i], i);
	closefrom(3);
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execl("/bin/sh", "sh", "-fc", script, (char *)NULL);
	_exit(98);
}

struct child *child_start(const char *format, ...)
{
	FORMATTED(command, format);
	const char *script = sandbox_text("exec %s", command);
	const char *members = sandbox_text("%s/" CHILD_CGROUP "/cgroup.procs", sandbox.directory);
	struct child *child = calloc(1, sizeof(*child));
	int pipes[3][2];

	cr_assert(child);
	for (int i = 0; i < 3; i++) {
		cr_assert(pipe2(pipes[i], O_CLOEXEC) == 0);
		fcntl(pipes[i][0], F_SETPIPE_SZ, PIPE_SIZE);
	}
	child->pid = fork();
	if (child->pid == 0)
		become(script, members, (int[]){pipes[0][0], pipes[1][1], pipes[2][1]});
	cr_assert(child->pid > 0, "fork: %s", strerror(errno));
	close(pipes[0][0]);
	close(pipes[1][1]);
	close(pipes[2][1]);
	child->command = command;
	child->input = pipes[0][1];
	child->out = (struct stream){.descriptor = pipes[1][0], .text = strdup("")};
	child->err = (struct stream){.descriptor = pipes[2][0], .text = strdup("")};
	return child;
}

static void fill(struct stream *stream)
{
	char *grown = realloc(stream->text, stream->size + READ_SIZE + 1);
	ssize_t size;

	cr_assert(grown);
	stream->text = grown;
	size = read(stream->descriptor, grown + stream->size, READ_SIZE);
	if (size <= 0) {
		close(stream->descriptor);
		stream->descriptor = -1;
		return;
	}
	stream->size += size;
	grown[stream->size] = '\0';
}

static int64_t next_deadline(void)
{
	return clock_ns(CLOCK_MONOTONIC) + sandbox.patience_ms * MILLISECOND_NS;
}

static void receive(struct child *child, int64_t deadline)
{
	struct pollfd streams[] = {{.fd = child->out.descriptor, .events = POLLIN},
				   {.fd = child->err.descriptor, .events = POLLIN}};
	int left_ms = (int)((deadline - clock_ns(CLOCK_MONOTONIC)) / MILLISECOND_NS);

	cr_assert(left_ms > 0 && poll(streams, 2, left_ms) != 0,
		  "gave up waiting for `%s`; its stderr:\n%s", child->command, child->err.text);
	if (streams[0].revents)
		fill(&child->out);
	if (streams[1].revents)
		fill(&child->err);
}

const char *child_line(struct child *child, struct stream *stream)
{
	int64_t deadline = next_deadline();

	for (;;) {
		const char *start = stream->text + stream->taken;
		const char *end = strchr(start, '\n');

		if (end) {
			stream->taken += end - start + 1;
			return sandbox_text("%.*s", (int)(end - start), start);
		}
		if (stream->descriptor < 0)
			return NULL;
		receive(child, deadline);
	}
}

int child_wait(struct child *child)
{
	int64_t deadline = next_deadline();
	int status = 0;

	close(child->input);
	child->input = -1;
	while (child->out.descriptor >= 0 || child->err.descriptor >= 0)
		receive(child, deadline);
	for (int turns = 0; waitpid(child->pid, &status, WNOHANG) != child->pid;)
		sandbox_retry(&turns, child->command);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void child_finish(struct child *child, int status)
{
	int actual = child_wait(child);

	cr_assert(actual == status, "`%s` ended with %d, not %d; its stderr:\n%.2000s",
		  child->command, actual, status, child->err.text);
}

const char *child_output(const char *format, ...)
{
	FORMATTED(command, format);
	struct child *child = child_start("%s", command);

	child_finish(child, 0);
	return child->out.text;
}

/* ---- Actors ---- */

static const char *answer(struct child *actor)
{
	const char *line = child_line(actor, &actor->out);

	if (!line) {
		int status = child_wait(actor);

		cr_assert_fail("`%s` ended with %d: %s", actor->command, status, actor->err.text);
	}
	return line;
}

void actor_await(struct child *actor)
{
	const char *line = answer(actor);

	cr_assert_str_eq(line, "done");
}

void actor_send(struct child *actor, const char *format, ...)
{
	FORMATTED(script, format);

	cr_assert(dprintf(actor->input, "%s\n", script) > 0, "`%s` has ended", actor->command);
}

struct child *actor_start(const char *format, ...)
{
	FORMATTED(script, format);
	struct child *actor = child_start("actor %s serve", script);

	actor_await(actor);
	return actor;
}

void actor_do(struct child *actor, const char *format, ...)
{
	FORMATTED(script, format);

	actor_send(actor, "%s", script);
	actor_await(actor);
}

pid_t actor_ask(struct child *actor, const char *format, ...)
{
	FORMATTED(script, format);
	long tid;

	/* The number and "done" may come in either order. */
	actor_send(actor, "%s", script);
	tid = strtol(answer(actor), NULL, 10);
	tid += strtol(answer(actor), NULL, 10);
	cr_assert(tid > 0, "\"%s\" printed no tid", script);
	return (pid_t)tid;
}

void actor_spin(struct child *actor)
{
	actor_do(actor, "say 1 done busy");
}

void actor_rest(struct child *actor)
{
	actor_do(actor, "sleep 0");
	actor_await(actor);
}

void actor_settle(const struct child *actor)
{
	/* The kernel fills in this file only for a task that has left its CPU. */
	for (int turns = 0; strstr(sandbox_read("/proc/%d/syscall", actor->pid), "running");)
		sandbox_retry(&turns, "an actor to block");
}

void actor_await_call(pid_t tid, long number)
{
	const char *start = sandbox_text("%ld ", number);

	for (int turns = 0; !text_after(sandbox_read("/proc/%d/syscall", tid), start);)
		sandbox_retry(&turns, "an actor to block in a call");
}

struct child *actor_start_container(const char *id, const char *cgroup, const char *script)
{
	return child_start_container(id, cgroup, sandbox_text("actor %s", script));
}

/* ---- Containers ---- */

struct child *child_start_container(const char *id, const char *cgroup, const char *command)
{
	if (access("/run/root/bin/busybox", F_OK) != 0) {
		need_program("runc");
		need_program("busybox");
		sandbox_mkdir("/run/root/bin");
		child_output("cp /bin/busybox \"$(command -v actor)\" /run/root/bin");
	}
	sandbox_mkdir(sandbox_text("/run/bundles/%s", id));
	unlink(sandbox_text("/run/bundles/%s/config.json", id));
	sandbox_write(sandbox_text("/run/bundles/%s/config.json", id),
		      "{\"ociVersion\": \"1.0.2\", \"root\": {\"path\": \"/run/root\"},"
		      " \"process\": {\"cwd\": \"/\", \"env\": [\"PATH=/bin\"],"
		      "  \"args\": [\"busybox\", \"sh\", \"-c\", \"exec %s\"]},"
		      " \"mounts\": [{\"destination\": \"/proc\", \"type\": \"proc\"},"
		      "  {\"destination\": \"/dev\", \"type\": \"tmpfs\", \"source\": \"tmpfs\"}],"
		      " \"linux\": {\"cgroupsPath\": \"%s/%s\","
		      "  \"namespaces\": [{\"type\": \"pid\"}, {\"type\": \"mount\"}]}}",
		      command, sandbox.cgroup, cgroup);
	return child_start("runc run --bundle /run/bundles/%s %s", id, id);
}
