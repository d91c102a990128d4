// SPDX-License-Identifier: BSD-2-Clause
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"
#include "tether.h"

#define GRACE_SECONDS 5
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define SHELL "/bin/sh"

/* Returns 0, or the errno that an exec would give. */
static int check_executable(const char *path)
{
	struct stat file;

	if (stat(path, &file))
		return errno;
	if (S_ISDIR(file.st_mode))
		return EISDIR;
	return S_ISREG(file.st_mode) && !eaccess(path, X_OK) ? 0 : EACCES;
}

/* execvp() would try an exec in each directory, and those would be measured. Returns an errno. */
static int resolve(const char *name, char path[PATH_MAX])
{
	const char *directories = getenv("PATH");
	int code = ENOENT;

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_executable(path)
								       : ENAMETOOLONG;
	for (const char *at = directories ? directories : DEFAULT_PATH;; at++) {
		int length = (int)strcspn(at, ":");

		/* An empty entry is the current directory. */
		if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, at, length ? "" : ".", name) <
		    PATH_MAX) {
			int found = check_executable(path);

			if (!found)
				return 0;
			if (found == EACCES && !access(path, F_OK))
				code = EACCES;
		}
		at += length;
		if (!*at)
			return code;
	}
}

static int complain_cannot_run(const char *name, int code)
{
	if (code == ENOENT)
		return complain(STATUS_NOT_FOUND,
				"cannot run \"%.200s\": command not found; check its name and PATH",
				name);
	return complain(STATUS_CANNOT_RUN, "cannot run \"%.200s\": %s; expected an executable file",
			name, strerror(code));
}

static bool looks_like_script(const char *path)
{
	char start[128];
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	ssize_t length = read(fd, start, sizeof(start));

	close(fd);
	if (length < 0)
		return false;

	const char *line_end = memchr(start, '\n', (size_t)length);

	return !memchr(start, '\0', (size_t)(line_end ? line_end - start : length));
}

/* As a shell does, gives a text file without "#!" to the shell. Returns an errno. */
static int execute(char *path, char **argv)
{
	size_t count = 0;

	execv(path, argv);
	if (errno != ENOEXEC)
		return errno;
	if (!looks_like_script(path))
		return ENOEXEC;
	while (argv[count])
		count++;

	char **shell_argv = calloc(count + 2, sizeof(*shell_argv));

	if (!shell_argv)
		return ENOMEM;
	shell_argv[0] = SHELL;
	shell_argv[1] = path;
	memcpy(shell_argv + 2, argv + 1, count * sizeof(*argv));
	execv(SHELL, shell_argv);
	free(shell_argv);
	return ENOEXEC;
}

static void redirect(struct command_setup setup)
{
	bool captured = setup.viewer && setup.viewer->command_output >= 0;

	if (captured)
		dup2(setup.viewer->command_output, STDERR_FILENO);
	if (captured || setup.stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (setup.tethered || (captured && isatty(STDIN_FILENO))) {
		int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

		if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
			close(STDIN_FILENO);
	}
}

static _Noreturn void run_child(int gate, char *path, char **argv, struct command_setup setup)
{
	char go;

	/* SIGINT ends the run even if it was ignored, and the command should not need killing. */
	signal(SIGINT, SIG_DFL);
	redirect(setup);
	if (setup.tethered)
		tether_in_child();
	/* End of file means that the parent gave up or died. */
	if (read(gate, &go, 1) == 1) {
		int code = execute(path, argv);

		send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(STATUS_FAILED);
}

static int complain_cannot_start(const char *name, int code)
{
	return complain(STATUS_FAILED, "cannot start \"%.200s\": %s; check ulimit -u and -n", name,
			strerror(code));
}

int command_fork(struct command *command, char **argv, struct command_setup setup)
{
	char path[PATH_MAX];
	int code = resolve(argv[0], path);
	int ends[2];

	if (code)
		return complain_cannot_run(argv[0], code);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return complain_cannot_start(argv[0], errno);
	if (setup.tethered)
		tether_adopt_orphans();

	pid_t pid = fork();

	code = errno;
	if (!pid) {
		close(ends[0]);
		run_child(ends[1], path, argv, setup);
	}
	close(ends[1]);
	if (pid < 0) {
		close(ends[0]);
		return complain_cannot_start(argv[0], code);
	}
	/* The child does so too, but may not have run by the time that it is signalled. */
	if (setup.tethered)
		setpgid(pid, pid);
	*command = (struct command){.setup = setup, .name = argv[0], .pid = pid, .gate = ends[0]};
	memcpy(command->path, path, strlen(path) + 1);
	return 0;
}

void command_release(struct command *command)
{
	/* This fails only if the child was killed, which its status will tell. */
	send(command->gate, "", 1, MSG_NOSIGNAL);
	command->released = true;
}

static void note_exec_failure(struct command *command)
{
	int code;

	if (recv(command->gate, &code, sizeof(code), MSG_DONTWAIT) != sizeof(code))
		return;
	command->exec_failed = true;
	/* The file was there a moment ago, so what is missing is what it names. */
	if (code == ENOENT)
		command->status =
			complain(STATUS_NOT_FOUND,
				 "cannot run \"%.200s\": its interpreter is missing; check "
				 "its #! line, also for CRLF",
				 command->name);
	else
		command->status = complain_cannot_run(command->name, code);
}

static bool reap(struct command *command, int flags)
{
	int how;

	if (command->ended)
		return true;

	pid_t pid = waitpid(command->pid, &how, flags);

	if (!pid)
		return false;
	if (pid < 0)
		command->status = STATUS_FAILED;
	else if (WIFSIGNALED(how))
		command->status = STATUS_SIGNAL_BASE + WTERMSIG(how);
	else
		command->status = WEXITSTATUS(how);
	command->ended = true;
	note_exec_failure(command);
	close(command->gate);
	return true;
}

bool command_has_ended(struct command *command)
{
	/* Orphans come to the first process of a container unasked. */
	if ((command->setup.tethered || getpid() == 1) && !command->ended)
		tether_reap_orphans(command->pid);
	return reap(command, WNOHANG);
}

static void stop(struct command *command, int64_t deadline_ns)
{
	pid_t whom = command->setup.tethered ? -command->pid : command->pid;
	int number = signals_stop_request() ? signals_stop_request() : SIGTERM;

	/* Many programs take a second Ctrl-C as an order to skip their clean-up. */
	if (!signals_came_from_keyboard() || getpgid(command->pid) != getpgrp())
		kill(whom, number);
	kill(whom, SIGCONT);
	while (!command_has_ended(command) && monotonic_ns() < deadline_ns)
		viewer_wait(command->setup.viewer, -1, false, deadline_ns);
	if (command->ended)
		return;
	say("\"%.200s\" still runs %d s after being asked to stop; killing it", command->name,
	    GRACE_SECONDS);
	kill(command->pid, SIGKILL);
}

int command_finish(struct command *command)
{
	int64_t deadline_ns = monotonic_ns() + GRACE_SECONDS * PARSE_SECOND_NS;
	bool running = !command_has_ended(command);

	if (running && command->released)
		stop(command, deadline_ns);
	else if (running)
		kill(command->pid, SIGKILL);
	reap(command, 0);
	if (command->setup.tethered && command->released)
		tether_end_descendants(command->pid, running, deadline_ns);
	return command->status;
}
