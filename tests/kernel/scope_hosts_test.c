// SPDX-License-Identifier: BSD-2-Clause
/* ktally scope --host, against a real sshd on the loopback of a network namespace of our own. */
#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "harness.h"

#define SSHD "/usr/sbin/sshd"
#define SCOPE                                                                                      \
	"ktally scope --ssh 'ssh -F /run/client' --remote-ktally \"$KTALLY_BUILD/ktally\" -I "     \
	"50ms "
/* Leaves the pids of a shell and of its child in files named after the host. */
#define LINGERER                                                                                   \
	"-- sh -c 'set -- $SSH_CONNECTION; sleep 600 & echo $! >/run/child-$3; "                   \
	"echo $PPID >/run/ktally-$3; echo $$ >/run/shell-$3; echo started; wait'"

static void raise_loopback(void)
{
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	int fd;

	cr_assert(unshare(CLONE_NEWNET) == 0, "unshare: %s", strerror(errno));
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	cr_assert(ioctl(fd, SIOCSIFFLAGS, &request) == 0, "%s", strerror(errno));
	close(fd);
}

static void start_sshd(void)
{
	struct child *sshd;

	sandbox_open();
	need_program(SSHD);
	raise_loopback();
	sandbox_mkdir("/run/sshd");
	child_output("ssh-keygen -q -t ed25519 -N '' -f /run/key");
	sandbox_write("/run/server", "ListenAddress 127.0.0.1\nListenAddress 127.0.0.2\n"
				     "HostKey /run/key\nAuthorizedKeysFile /run/key.pub\n"
				     "StrictModes no\nPidFile none\nSetEnv HOME=/run\n");
	sandbox_write(
		"/run/client",
		"IdentityFile /run/key\nIdentitiesOnly yes\nLogLevel error\n"
		"UserKnownHostsFile /dev/null\nStrictHostKeyChecking no\n"
		"Host alpha\nHostName 127.0.0.1\nHost beta\nHostName 127.0.0.2\n"
		"Host login\nHostName 127.0.0.1\nRemoteCommand false\nRequestTTY force\n"
		"Host tunnel\nHostName 127.0.0.1\nIgnoreUnknown UseKeychain\nUseKeychain yes\n"
		"StdinNull yes\nForkAfterAuthentication yes\nSessionType none\n"
		"Host down\nHostName 127.0.0.3\n");
	sshd = child_start(SSHD " -D -e -f /run/server");
	for (int i = 0; i < 2; i++)
		cr_assert(strstr(child_line(sshd, &sshd->err) ?: "", "listening"), "%s",
			  sshd->err.text);
}

TestSuite(scope_hosts, .init = start_sshd, .fini = sandbox_close);

static void expect_text(const char *text, const char *part)
{
	cr_expect(strstr(text, part), "no \"%s\" in:\n%.4000s", part, text);
}

static pid_t pid_in(const char *name)
{
	for (int turns = 0; access(name, F_OK) || !strchr(sandbox_read("%s", name), '\n');)
		sandbox_retry(&turns, name);
	return (pid_t)strtol(sandbox_read("%s", name), NULL, 10);
}

/* An orphan may stay a zombie for a while, which has no program. */
static void expect_gone(pid_t pid)
{
	for (int turns = 0; !access(sandbox_text("/proc/%d/exe", pid), F_OK);)
		sandbox_retry(&turns, "a remote process to end");
}

Test(scope_hosts, two_hosts_are_plotted_together_with_a_local_group_file)
{
	struct child *scope;

	sandbox_write("/run/mine.txt",
		      "EVENTSET\r\nN " CALLS "\r\n\r\nMETRICS\r\nIt's $x! N/N*7\r\n");
	scope = child_start(SCOPE "--host alpha,beta -g mine.txt --format gnuplot -- "
				  "\"$KTALLY_BUILD/workloads/actor\" calls 10 sleep 200");
	child_finish(scope, 0);
	expect_text(scope->out.text, "alpha");
	expect_text(scope->out.text, "beta");
	expect_text(scope->out.text, "mine");
	expect_text(scope->out.text, " 7 ");
}

Test(scope_hosts, arguments_arrive_unchanged)
{
	struct child *scope = child_start(
		SCOPE "--host alpha -- sh -c 'printf \"[%%s]\" \"$@\" >/run/got; exit 3' sh "
		      "'a b' '' \"it's\" '$HOME `id` !! \\n %%s *' 'two\nlines' --host 'é;'");

	child_finish(scope, 3);
	cr_expect_str_eq(sandbox_read("/run/got"),
			 "[a b][][it's][$HOME `id` !! \\n %s *][two\nlines][--host][é;]");
}

Test(scope_hosts, lost_hosts_are_marked_and_the_others_go_on)
{
	struct child *scope = child_start(SCOPE "--host down,alpha,beta --save plot.svg " LINGERER);
	pid_t survivor = pid_in("/run/shell-127.0.0.1"), victim = pid_in("/run/shell-127.0.0.2");

	kill(pid_in("/run/ktally-127.0.0.2"), SIGKILL);
	kill(pid_in("/run/child-127.0.0.2"), SIGKILL);
	expect_gone(victim);
	for (const char *line = ""; !strstr(line, "lost beta");)
		cr_assert((line = child_line(scope, &scope->err)), "%s", scope->err.text);
	cr_expect_eq(kill(survivor, 0), 0);
	kill(pid_in("/run/child-127.0.0.1"), SIGTERM);
	child_finish(scope, 125);
	expect_text(sandbox_read("plot.svg"), "Connection refused");
	expect_text(sandbox_read("plot.svg"), "beta");
	cr_expect_null(strstr(scope->err.text, "lost alpha"), "%s", scope->err.text);
}

static void expect_nothing_left_after(int signal)
{
	struct child *scope = child_start(SCOPE "--host alpha " LINGERER);
	const pid_t pids[] = {pid_in("/run/shell-127.0.0.1"), pid_in("/run/child-127.0.0.1"),
			      pid_in("/run/ktally-127.0.0.1")};

	kill(scope->pid, signal);
	child_wait(scope);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		expect_gone(pids[i]);
}

Test(scope_hosts, nothing_is_left_after_an_interrupt)
{
	expect_nothing_left_after(SIGINT);
}

Test(scope_hosts, nothing_is_left_after_kill_9)
{
	expect_nothing_left_after(SIGKILL);
}

Test(scope_hosts, a_host_configured_for_logging_in_runs_our_command)
{
	child_finish(child_start(SCOPE "--host login -- sh -c 'exit 3'"), 3);
}

Test(scope_hosts, a_host_configured_for_tunnels_runs_our_command_to_its_end)
{
	child_finish(child_start(SCOPE "--host tunnel -- sh -c 'sleep 0.3; exit 3'"), 3);
}

Test(scope_hosts, messages_of_ssh_lose_their_carriage_return)
{
	struct child *scope = child_start(SCOPE "--host down -- true");

	child_finish(scope, 125);
	expect_text(scope->out.text, "Connection refused\n");
}

Test(scope_hosts, a_missing_command_has_the_status_that_it_has_here)
{
	child_finish(child_start(SCOPE "--host alpha -- nonesuch"), 127);
}

Test(scope_hosts, mistakes_name_their_fix)
{
	struct child *scope = child_start(SCOPE "--host alpha --remote-ktally /run/none -- true");

	child_finish(scope, 125);
	expect_text(scope->err.text, "install ktally there");
	run_expect_refusal(2, "options go in --ssh", SCOPE "--host=-oProxyCommand=true -- true");
}
