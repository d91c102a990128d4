/* SPDX-License-Identifier: BSD-2-Clause */
/* What all the steps of actor.c use. */
#pragma once

#include <err.h>
#include <stdlib.h>

static void must(long succeeded, const char *what)
{
	if (!succeeded)
		err(99, "%s", what);
}

static long number(const char *word)
{
	return strtol(word, NULL, 0);
}
