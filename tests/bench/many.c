// SPDX-License-Identifier: BSD-2-Clause
/* many: has the 2,000 functions many_0000 to many_1999, and calls each once per line on stdin. */
#include <stdio.h>

/* clang-format off */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
	TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define THOUSAND(X, n) HUNDRED(X, n##0) HUNDRED(X, n##1) HUNDRED(X, n##2) HUNDRED(X, n##3) \
	HUNDRED(X, n##4) HUNDRED(X, n##5) HUNDRED(X, n##6) HUNDRED(X, n##7) HUNDRED(X, n##8) \
	HUNDRED(X, n##9)
/* clang-format on */
#define EACH(X) THOUSAND(X, 0) THOUSAND(X, 1)

static volatile int last;

/* Their bodies differ, so that the compiler does not merge them. */
#define DEFINE(n)                                                                                  \
	static __attribute__((noinline)) void many_##n(void)                                       \
	{                                                                                          \
		last = 1##n;                                                                       \
	}
#define CALL(n) many_##n();

EACH(DEFINE)

int main(void)
{
	char line[64];

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		EACH(CALL)
		puts("called");
	}
	return 0;
}
