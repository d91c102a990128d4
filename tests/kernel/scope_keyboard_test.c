// SPDX-License-Identifier: BSD-2-Clause
/* ktally scope on a terminal: who gets the keys and the screen, and how both are given back. */
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "harness.h"

#define LEAVE "\033[?1049l"

SANDBOXED_SUITE(scope_keyboard);

static int master, slave;
static char screen[1 << 20];
static size_t screen_size;

static struct child *start_on_terminal(const char *arguments)
{
	master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	cr_assert(master >= 0 && !unlockpt(master));
	slave = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
	cr_assert(slave >= 0 && !ioctl(master, TIOCSWINSZ, &(struct winsize){30, 100, 0, 0}));
	screen[screen_size = 0] = '\0';
	return child_start(
		"env TERM=xterm setsid -c ktally scope -e task-clock -I 20 %s <>%s >&0 2>&0",
		arguments, ptsname(master));
}

/* Only changed cells are sent, so the words awaited share no letter with any other. */
static void await_text(const char *text)
{
	while (!strstr(screen, text)) {
		struct pollfd readable = {master, POLLIN, 0};

		cr_assert(poll(&readable, 1, sandbox.patience_ms) == 1, "no \"%s\" came", text);

		ssize_t size = read(master, screen + screen_size, sizeof(screen) - screen_size - 1);

		cr_assert(size > 0);
		screen_size += (size_t)size;
		screen[screen_size] = '\0';
	}
}

static void await_file(const char *path)
{
	for (int turns = 0; access(path, F_OK) != 0;)
		sandbox_retry(&turns, path);
}

static bool echoes(void)
{
	struct termios modes;

	cr_assert(!tcgetattr(slave, &modes));
	return modes.c_lflag & ECHO;
}

static void expect_restored(struct child *scope, int status)
{
	await_text(LEAVE);
	expect_equal(child_wait(scope), status);
	cr_expect(echoes());
}

Test(scope_keyboard, plot_stays_up_until_q_and_the_command_gets_neither_keys_nor_screen)
{
	struct child *scope =
		start_on_terminal("--save done.svg -- sh -c 'cat; printf \"\\033]0;x\\007\"; echo "
				  "OOOO; echo EEEE >&2; exit 7'");

	await_file("done.svg");
	await_text("OOOO");
	await_text("EEEE");
	cr_expect(!echoes() && !strstr(screen, LEAVE), "the plot is gone");
	cr_expect_null(strstr(screen, "\033]0;"));
	dprintf(master, "q");
	expect_restored(scope, 7);
}

Test(scope_keyboard, q_ends_a_command_that_still_runs)
{
	struct child *scope = start_on_terminal("-- actor say 1 RRRR sleep 60000");

	await_text("RRRR");
	dprintf(master, "q");
	expect_restored(scope, 0);
}

Test(scope_keyboard, signals_restore_the_terminal_and_save)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct child *scope =
			start_on_terminal("--save end.svg -- actor say 1 RRRR sleep 60000");

		await_text("RRRR");
		if (numbers[i] == SIGINT)
			dprintf(master, "\003");
		else
			kill(scope->pid, numbers[i]);
		expect_restored(scope, 128 + numbers[i]);
		cr_expect(!unlink("end.svg"));
	}
}

Test(scope_keyboard, repeated_signal_ends_it_at_once_with_the_terminal_restored)
{
	struct child *scope = start_on_terminal("-- sh -c 'trap \"echo TTTT\" TERM; echo "
						"RRRR; while :; do sleep 0.05; done'");

	await_text("RRRR");
	kill(scope->pid, SIGTERM);
	await_text("TTTT");
	usleep(1100000);
	kill(scope->pid, SIGTERM);
	expect_restored(scope, -SIGTERM);
}

Test(scope_keyboard, failed_exec_is_told_on_the_restored_terminal)
{
	sandbox_write("script", "#!/nonesuch\n");
	child_output("chmod +x script");

	struct child *scope = start_on_terminal("-I 1h -- ./script");

	expect_restored(scope, 127);
	memmove(screen, strstr(screen, LEAVE), screen_size = strlen(strstr(screen, LEAVE)));
	screen[screen_size] = '\0';
	await_text("interpreter is missing");
}
