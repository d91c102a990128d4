// SPDX-License-Identifier: BSD-2-Clause
#include "verb.h"

#include <stdlib.h>
#include <string.h>

#include "message.h"

static int take_command(const struct verb *verb, char **command, struct request *request)
{
	if (!verb->takes_command)
		return complain(STATUS_USAGE, "%s runs no command; see ktally %s --help",
				verb->name, verb->name);
	if (!*command)
		return complain(STATUS_USAGE, "expected a command after \"--\"");
	request->command = command;
	return 0;
}

static int refuse_operand(const struct verb *verb, const char *operand)
{
	if (verb->takes_command)
		return complain(STATUS_USAGE, "unexpected \"%.200s\"; a command goes after \"--\"",
				operand);
	return complain(STATUS_USAGE, "unexpected \"%.200s\"; usage: ktally %s %s", operand,
			verb->name, verb->usage);
}

static int parse_arguments(const struct verb *verb, char **arguments, struct request *request)
{
	int status = 0;

	/* Operands are gathered over the arguments already read. */
	request->operands = arguments;
	while (*arguments && !status) {
		if (!strcmp(*arguments, "--"))
			return take_command(verb, arguments + 1, request);
		if (option_is_next(arguments))
			status = option_take(verb->groups, verb->name, &arguments, request);
		else if (request->operand_count < verb->max_operands)
			request->operands[request->operand_count++] = *arguments++;
		else
			status = refuse_operand(verb, *arguments);
	}
	return status;
}

int verb_parse(const struct verb *verb, char **arguments, struct request **request)
{
	*request = calloc(1, verb->settings_size ? verb->settings_size : sizeof(**request));
	return *request ? parse_arguments(verb, arguments, *request) : complain_memory();
}

static void free_lists(const struct verb *verb, struct request *request)
{
	for (const struct option_group *const *group = verb->groups; *group; group++)
		for (const struct option_spec *option = (*group)->options; option->name; option++)
			if (option->set == option_set_list)
				free(((struct option_list *)((char *)request + option->offset))
					     ->text);
}

void verb_free_request(const struct verb *verb, struct request *request)
{
	if (!request)
		return;
	free_lists(verb, request);
	request_free(request);
}
