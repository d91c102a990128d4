// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <stdarg.h>

/* Stand-ins under other names, since other tests link the real ones. */
#define say progress_test_say
#define screen_can_redraw progress_test_can_redraw
#include "../../cli/progress.c" /* NOLINT(bugprone-suspicious-include) */

static char said[100];

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(said, sizeof(said), format, arguments);
	va_end(arguments);
}

bool screen_can_redraw(FILE *stream)
{
	(void)stream;
	return false;
}

Test(progress, shows_only_once_it_is_due_and_not_at_the_end)
{
	struct progress progress = progress_begin("attaching");

	progress_show(&progress, 1, 300);
	cr_expect_str_eq(said, "");
	progress.due_ns = 1;
	progress_show(&progress, 300, 300);
	cr_expect_str_eq(said, "");
	progress_show(&progress, 120, 300);
	cr_expect_str_eq(said, "attaching: 120 of 300");
}
