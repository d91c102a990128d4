// SPDX-License-Identifier: BSD-2-Clause
/* Calls each of crowd_100 to crowd_399 as often as its last digit says, and once more. */
#include "script.h"

/* clang-format off */
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
	each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define HUNDRED(each, n) TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) \
	TEN(each, n##4) TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
/* clang-format on */
#define ALL(each) HUNDRED(each, 1) HUNDRED(each, 2) HUNDRED(each, 3)

#define DEFINE(n)                                                                                  \
	TIMED long crowd_##n(long value)                                                           \
	{                                                                                          \
		return value * (n);                                                                \
	}
#define NAME(n) crowd_##n,

ALL(DEFINE)

/* One more function than ktally takes, named horde_0 and so on. Nothing calls them. */
__asm__(".pushsection .text\n"
	".macro member\n"
	".p2align 2\n"
	".type horde_\\@, %function\n"
	"horde_\\@: ret\n"
	".size horde_\\@, . - horde_\\@\n"
	".endm\n"
	".rept 20001\n"
	"member\n"
	".endr\n"
	".popsection");

static void step_all(long rounds)
{
	static long (*const members[])(long) = {ALL(NAME)};

	for (size_t i = 0; i < sizeof(members) / sizeof(members[0]); i++)
		for (long call = 0; call < rounds * (long)(i % 10 + 1); call++)
			sum += members[i](call);
}

int main(int argc, char **argv)
{
	(void)argc;
	return run_script((const struct step[]){{"all", step_all}, {NULL, NULL}}, argv + 1);
}
