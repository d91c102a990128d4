/* SPDX-License-Identifier: BSD-2-Clause */
/* perfscope's options. Their letters are likwid's, so it shares no group with other verbs. */
#pragma once

#include "scope/scope.h"

struct perfscope_settings {
	struct request request;
	struct scope_options scope;
	struct text_list targets; /* as arguments for count: an option, its value, and so on */
	bool command_only;
	bool list;
	bool dump;
	bool force;
	uint64_t verbosity;
};

extern const struct option_group *const perfscope_option_groups[];

/* The first operand starts the command. Returns a status; free the settings either way. */
int perfscope_options_parse(struct perfscope_settings *settings, char **arguments);
void perfscope_options_free(struct perfscope_settings *settings);
