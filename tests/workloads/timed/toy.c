// SPDX-License-Identifier: BSD-2-Clause
/* A library with an alias, two versions of one name, and an indirect function. */
#include "toy.h"

long toy_work(long value)
{
	return value * 5;
}

long toy_alias(long value) __attribute__((alias("toy_work")));

long toy_first(long value);
long toy_second(long value);
__asm__(".symver toy_first, toy_versioned@TOY_1");
__asm__(".symver toy_second, toy_versioned@@TOY_2");

long toy_first(long value)
{
	return value + 1;
}

long toy_second(long value)
{
	return value + 2;
}

static long picked(long value)
{
	return value + 3;
}

static long passed_over(long value)
{
	return value + 4;
}

static volatile int choice = 1;

static __attribute__((used)) long (*resolve(void))(long)
{
	return choice ? picked : passed_over;
}

long toy_indirect(long value) __attribute__((ifunc("resolve")));
