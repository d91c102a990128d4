// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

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

/* In a session of its own. Returns a bit for each step at which the screen was taken. */
static int change_foreground(const char *terminal)
{
	struct screen screen = {.drawn = true};
	int taken;
	pid_t shell;

	signal(SIGTTOU, SIG_IGN);
	if (setsid() < 0 || !(screen.stream = fopen(terminal, "r+e")))
		return -1;
	shell = fork();
	if (!shell)
		_exit(pause());
	if (shell < 0)
		return -1;
	setpgid(shell, shell);
	taken = screen_is_taken(&screen);
	tcsetpgrp(fileno(screen.stream), shell);
	taken |= screen_is_taken(&screen) << 1;
	tcsetpgrp(fileno(screen.stream), getpgrp());
	taken |= screen_is_taken(&screen) << 2;
	kill(shell, SIGKILL);
	waitpid(shell, NULL, 0);
	return screen.drawn ? -1 : taken;
}

/* One that starts there is judged by its ancestors; scope_terminal gives it real shells. */
Test(screen, job_stops_drawing_while_it_is_in_the_background)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY), how;
	pid_t job;

	cr_assert(master >= 0 && !unlockpt(master));
	job = fork();
	if (!job)
		_exit(change_foreground(ptsname(master)));
	cr_assert(job > 0 && waitpid(job, &how, 0) == job && WIFEXITED(how));
	cr_expect_eq(WEXITSTATUS(how), 1 << 1);
	close(master);
}
