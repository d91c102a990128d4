// SPDX-License-Identifier: BSD-2-Clause
#include "scope/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

#include "message.h"

#define LONGEST_COMMAND 130000 /* the kernel's limit on one argument is 128 KiB */
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* They come after the user's, and ssh keeps the first value. A prompt would garble the plot. */
static const char *const usual_options[] = {
	"-T",
	"-oBatchMode=yes",
	/* For ssh before 8.7. A list would replace the user's own, whose entries must stay ignored.
	 */
	"-oIgnoreUnknown=*",
	/* A host's configuration must not replace our command, nor end its input. */
	"-oRemoteCommand=none",
	"-oSessionType=default",
	"-oStdinNull=no",
	"-oForkAfterAuthentication=no",
	"-oConnectTimeout=10",
	"-oServerAliveInterval=3",
	"-oServerAliveCountMax=3",
	"--",
};

/* For printf in double quotes, in single quotes. */
static void put_escaped(FILE *text, const char *bytes, size_t size)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
				    " _-./=,:";

	for (size_t i = 0; i < size; i++)
		if (strchr(plain, bytes[i]))
			fputc(bytes[i], text);
		else
			fprintf(text, "\\%03o", (unsigned char)bytes[i]);
}

static void put_word(FILE *text, const char *word)
{
	put_escaped(text, " '", 2);
	for (; *word; word++)
		if (*word == '\'')
			put_escaped(text, "'\\''", 4);
		else
			put_escaped(text, word, 1);
	put_escaped(text, "'", 1);
}

/* csh and fish quote unlike sh, so the login shell gets only characters on which all agree. */
/* One word for any login shell, that runs these words unchanged. Free it; NULL on ENOMEM. */
static char *ssh_remote_command(const char *const *words)
{
	char *command = NULL;
	size_t size;
	FILE *text = open_memstream(&command, &size);

	if (!text)
		return NULL;
	fputs("exec sh -c 'eval \"$(printf \"exec", text);
	for (; *words; words++)
		put_word(text, *words);
	fputs("\")\"'", text);
	if (!fclose(text))
		return command;
	free(command);
	return NULL;
}

static char *command_for(const struct hosts_options *options)
{
	static const char *const added[] = {"--format", "json", "--until-eof", "--quiet"};
	size_t count = 0;
	const char **words;
	char *command;

	while (options->arguments[count])
		count++;
	words = calloc(count + COUNT(added) + 2, sizeof(*words));
	if (!words)
		return NULL;
	words[0] = options->remote ? options->remote : "ktally";
	words[1] = options->arguments[0];
	memcpy(words + 2, added, sizeof(added));
	memcpy(words + 2 + COUNT(added), options->arguments + 1, (count - 1) * sizeof(*words));
	command = ssh_remote_command(words);
	free(words);
	return command;
}

/* In a session of its own, so that Ctrl-C reaches us alone and the last reports still arrive. */
static int spawn(pid_t *pid, char *const *argv, const int streams[3])
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	int code = 0;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; !code && fd < 3; fd++)
		code = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
	code = code ?: posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

static int start_piped(struct ssh *ssh, char *const *argv)
{
	int ours[3] = {-1, -1, -1}, theirs[3] = {-1, -1, -1}, code = 0;

	for (int fd = 0; !code && fd < 3; fd++) {
		int ends[2];

		code = pipe2(ends, O_CLOEXEC) ? errno : 0;
		if (code)
			break;
		ours[fd] = ends[fd == STDIN_FILENO];
		theirs[fd] = ends[fd != STDIN_FILENO];
		fcntl(ours[fd], F_SETFL, O_NONBLOCK);
	}
	code = code ?: spawn(&ssh->pid, argv, theirs);
	for (int fd = 0; fd < 3 && ours[fd] >= 0; fd++) {
		close(theirs[fd]);
		if (code)
			close(ours[fd]);
	}
	if (code)
		return complain(
			STATUS_FAILED, "cannot run \"%.200s\": %s; %s", argv[0], strerror(code),
			code == EMFILE ? "raise \"ulimit -n\""
				       : "install openssh-client, or name another with --ssh");
	*ssh = (struct ssh){ssh->pid, ours[0], ours[1], ours[2]};
	return 0;
}

static int start_with(struct ssh *ssh, const wordexp_t *client, const char *host,
		      const char *command)
{
	const char **argv = calloc(client->we_wordc + COUNT(usual_options) + 3, sizeof(*argv));
	size_t count = client->we_wordc;
	int status;

	if (!argv)
		return complain_memory();
	memcpy(argv, client->we_wordv, count * sizeof(*argv));
	memcpy(argv + count, usual_options, sizeof(usual_options));
	count += COUNT(usual_options);
	argv[count++] = host;
	argv[count] = command;
	status = start_piped(ssh, (char *const *)argv);
	free(argv);
	return status;
}

int ssh_start(struct ssh *ssh, const struct hosts_options *options, const char *host)
{
	char *command = command_for(options);
	wordexp_t client = {0};
	int status;

	if (!command)
		status = complain_memory();
	else if (strlen(command) > LONGEST_COMMAND)
		status =
			complain(STATUS_USAGE,
				 "the arguments and group files are too long for ssh: the limit is "
				 "%d bytes once quoted; put the command in a script on the hosts",
				 LONGEST_COMMAND);
	else if (wordexp(options->ssh ? options->ssh : "ssh", &client, WRDE_NOCMD) ||
		 !client.we_wordc)
		status = complain(
			STATUS_USAGE,
			"bad --ssh \"%.200s\": expected a program and its options, such as "
			"'ssh -p 2222'",
			options->ssh);
	else
		status = start_with(ssh, &client, host, command);
	wordfree(&client);
	free(command);
	return status;
}
