// SPDX-License-Identifier: BSD-2-Clause
/* ktally help, and every verb's --help, made from the tables. */
#include <errno.h>
#include <string.h>

#include "message.h"
#include "verb.h"

#define HELP_WIDTH 80
#define HELP_INDENT 26

static int finish_printing(void)
{
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE)
		return complain(STATUS_FAILED, "cannot write to standard output: %s",
				strerror(errno));
	return 0;
}

static void print_wrapped(int column, const char *text)
{
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column + 1 + length > HELP_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", column < HELP_INDENT ? HELP_INDENT - column : 1, "",
				 length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

static void print_group(const struct option_group *group)
{
	if (group->title)
		printf("\n%s:\n", group->title);
	for (const struct option_spec *option = group->options; option->name; option++) {
		if (!option->help)
			continue;

		int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

		column += printf("--%s", option->name);
		if (option->argument)
			column += printf("%s%s", option->argument[1] == '=' ? "" : " ",
					 option->argument);
		print_wrapped(column, option->help);
	}
}

static void print_example(const struct example *example)
{
	printf("  # %s\n  %s\n", example->meaning, example->command);
}

int help_print_verb(const struct verb *verb)
{
	printf("Usage: ktally %s %s\n\n%s.\n", verb->name, verb->usage, verb->summary);
	for (const struct option_group *const *group = verb->groups; *group; group++)
		print_group(*group);
	printf("\nExamples:\n");
	for (const struct example *example = verb->examples; example->command; example++)
		print_example(example);
	return finish_printing();
}

int help_print_version(void)
{
	printf("ktally %s\n", ktally_version());
	return finish_printing();
}

static int print_overview(void)
{
	printf("Usage: ktally VERB [target] [options] [-- COMMAND ARGS...]\n\n"
	       "Who used the machine, measured in the kernel.\n\nVerbs:\n");
	for (const struct verb *const *verb = verbs; *verb; verb++)
		printf("  %-10s%s\n", (*verb)->name, (*verb)->summary);
	print_group(&general_options);
	printf("\nExamples:\n");
	for (const struct verb *const *verb = verbs; *verb; verb++)
		print_example((*verb)->examples);
	return finish_printing();
}

static int run_help(struct request *request)
{
	if (!request->operand_count)
		return print_overview();

	const struct verb *verb = verb_find(request->operands[0]);

	if (!verb)
		return STATUS_USAGE;
	return verb->run_arguments ? verb->run_arguments((char *[]){"--help", NULL})
				   : help_print_verb(verb);
}

static const struct option_group *const groups[] = {&general_options, NULL};

static const struct example examples[] = {
	{"ktally help count", "every option of a verb"},
	{0},
};

const struct verb help_verb = {
	.name = "help",
	.summary = "Show the verbs, or one verb's options and examples",
	.usage = "[VERB]",
	.groups = groups,
	.examples = examples,
	.max_operands = 1,
	.run = run_help,
};
