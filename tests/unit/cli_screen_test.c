// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>

#include "../../cli/screen.c" /* NOLINT(bugprone-suspicious-include) */

Test(screen, lines_wrap_by_columns_and_not_by_characters)
{
	const char *text = "日本\n";
	struct line line;

	cr_expect_eq(text_height("abcd\n\nabcde", 4), 4);
	cr_expect_eq(text_height("日本語", 4), 2);
	cr_expect_eq(text_height("a日本語bc", 4), 3);
	cr_expect_eq(text_height("e\u0301e\u0301e\u0301", 4), 1);
	cr_assert(next_line(&text, 4, &line));
	cr_expect(line.ends_full);
}
