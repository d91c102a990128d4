// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/nearest.h"
#include "message.h"
#include "signals.h"
#include "verb.h"

const struct verb *const verbs[] = {
	&count_verb,   &syscalls_verb, &funcs_verb,	&trace_verb, &profile_verb,
	&devices_verb, &scope_verb,    &perfscope_verb, &serve_verb, &report_verb,
	&list_verb,    &doctor_verb,   &help_verb,	NULL};

const struct verb *verb_find(const char *name)
{
	const char *names[sizeof(verbs) / sizeof(verbs[0])] = {0};

	for (size_t i = 0; verbs[i]; i++) {
		if (!strcmp(verbs[i]->name, name))
			return verbs[i];
		names[i] = verbs[i]->name;
	}

	const char *nearest = nearest_among(name, names);

	if (nearest)
		say("unknown verb \"%.200s\" (did you mean \"%s\"?)", name, nearest);
	else if (name[0] == '-')
		say("expected a verb before \"%.200s\", as in ktally count; see ktally --help",
		    name);
	else
		say("unknown verb \"%.200s\"; see ktally --help", name);
	return NULL;
}

/* If we were started with one of these closed, a file of ours must not take its number. */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && errno == EBADF &&
		    open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
			return;
}

static bool is_general_option(const char *argument)
{
	for (const struct option_spec *option = general_options.options; option->name; option++) {
		const char letter[] = {'-', option->letter, '\0'};

		if (!strncmp(argument, "--", 2) && !strcmp(argument + 2, option->name))
			return true;
		if (option->letter && !strcmp(argument, letter))
			return true;
	}
	return false;
}

/* Removes the verb from the arguments. Only general options may come before it. */
static const struct verb *take_verb(char ***arguments)
{
	char **at = *arguments;

	while (*at && is_general_option(*at))
		at++;
	if (!*at)
		return &help_verb;

	const struct verb *verb = verb_find(*at);

	*at = **arguments;
	++*arguments;
	return verb;
}

static int run_verb(const struct verb *verb, struct request *request)
{
	if (request->version)
		return help_print_version();
	if (request->help && verb != &help_verb)
		return help_print_verb(verb);
	return verb->run(request);
}

int main(int argc, char **argv)
{
	reserve_standard_descriptors();
	signals_restore_mortality();
	if (argc < 2)
		return complain(STATUS_USAGE,
				"expected a verb, as in ktally count; see ktally --help");

	char **arguments = argv + 1;
	const struct verb *verb = take_verb(&arguments);

	if (!verb)
		return STATUS_USAGE;

	if (verb->run_arguments)
		return verb->run_arguments(arguments);

	struct request *request;
	int status = verb_parse(verb, arguments, &request);

	if (!status)
		status = run_verb(verb, request);
	verb_free_request(verb, request);
	return status;
}
