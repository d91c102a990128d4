/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The frame of the C programs whose functions are timed. Their arguments are pairs of a step and a
 * number. `serve 0` takes more pairs from stdin, and answers each line with "done". At the end
 * they print a sum of all that their functions returned, which a misplaced probe would change.
 */
#pragma once

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../actor_base.h"

#define EXIT_STATUS 7

/* A function that is really called, under its own name. */
#ifdef __clang__
#define TIMED static __attribute__((noinline, used))
#else
#define TIMED static __attribute__((noipa, used))
#endif

struct step {
	const char *name;
	void (*run)(long number);
};

static _Atomic long sum;

/* Around a call, this keeps it from becoming a jump or a loop. */
static inline long opaque(long value)
{
	__asm__ volatile("" : "+r"(value));
	return value;
}

/* Without stdio, whose calls of malloc and strlen would be counted too. */
static int answer_and_read(char *line, size_t size)
{
	size_t length = 0;

	must(write(STDOUT_FILENO, "done\n", 5) == 5, "write");
	while (length + 1 < size && read(STDIN_FILENO, &line[length], 1) == 1 &&
	       line[length] != '\n')
		length++;
	line[length] = '\0';
	return length > 0;
}

static void perform(const struct step *step, const char *name, const char *argument)
{
	while (step->name && strcmp(step->name, name) != 0)
		step++;
	if (!step->name || !argument)
		errx(99, "unknown step, or no number after it: %s", name);
	step->run(number(argument));
}

static void serve(const struct step *steps)
{
	char line[256];

	while (answer_and_read(line, sizeof(line)))
		for (char *name = strtok(line, " "); name; name = strtok(NULL, " "))
			perform(steps, name, strtok(NULL, " "));
}

static int run_script(const struct step *steps, char **words)
{
	char line[32];
	int length;

	for (; words[0] && words[1]; words += 2) {
		if (strcmp(words[0], "serve") == 0)
			serve(steps);
		else
			perform(steps, words[0], words[1]);
	}
	length = snprintf(line, sizeof(line), "sum %ld\n", (long)sum);
	must(write(STDOUT_FILENO, line, length) == length, "write");
	return EXIT_STATUS;
}
