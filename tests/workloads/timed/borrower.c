// SPDX-License-Identifier: BSD-2-Clause
/* A program that calls functions of libraries. See script.h. */
#include <dlfcn.h>

#include "script.h"
#include "toy.h"

static void repeat(long (*function)(long), long count)
{
	must(function != NULL, "no such function");
	for (long i = 0; i < count; i++)
		sum += function(i);
}

static void step_work(long count)
{
	repeat(toy_work, count);
}

static void step_alias(long count)
{
	repeat(toy_alias, count);
}

static void step_new(long count)
{
	repeat(toy_versioned, count);
}

static void step_old(long count)
{
	repeat(dlvsym(RTLD_DEFAULT, "toy_versioned", "TOY_1"), count);
}

static void step_indirect(long count)
{
	repeat(toy_indirect, count);
}

static void step_plugin(long count)
{
	void *library = dlopen("libplugin.so", RTLD_NOW);

	if (!library)
		errx(99, "%s", dlerror());
	repeat(dlsym(library, "plugin_work"), count);
}

static void step_malloc(long count)
{
	void *(*volatile allocate)(size_t) = malloc;

	for (; count > 0; count--)
		free(allocate(100));
}

static void step_strlen(long count)
{
	size_t (*volatile measure)(const char *) = strlen;

	for (; count > 0; count--)
		sum += (long)measure("eleven long");
}

/* Each makes N calls. */
static const struct step steps[] = {
	{"work", step_work},	 {"alias", step_alias},	      {"new", step_new},
	{"old", step_old},	 {"indirect", step_indirect}, {"plugin", step_plugin},
	{"malloc", step_malloc}, {"strlen", step_strlen},     {NULL, NULL},
};

int main(int argc, char **argv)
{
	(void)argc;
	return run_script(steps, argv + 1);
}
