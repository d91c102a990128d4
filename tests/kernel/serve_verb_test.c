// SPDX-License-Identifier: BSD-2-Clause
/* ktally serve: its flags, its file and its reloads, on workloads whose counts are known. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "served.h"
#include "timed.h"

#define EVENTS "ktally_events_total"
#define SYSCALLS "ktally_syscall_duration_seconds_count"
#define DOWN "ktally_down_seconds_total"
#define RELOADED "ktally_config_last_reload_successful"
#define OF_CALLS "event=\"" CALLS "\""

SANDBOXED_SUITE(serve_verb);

static const char *scrape(const struct server *server)
{
	return served_get(server, "/metrics");
}

static int64_t calls_in(const char *page, const char *cgroup)
{
	return (int64_t)served_value(page, EVENTS, OF_CALLS " cgroup=\"%s/%s\"", sandbox.cgroup,
				     cgroup);
}

static int64_t whole(const char *page, const char *name, const char *labels)
{
	return (int64_t)served_value(page, name, "%s", labels);
}

/* Five lines, and then `more`. */
static void write_config(const char *more)
{
	unlink("conf");
	sandbox_write("conf",
		      "\xef\xbb\xbf# The shop\r\nCGroup\t= %s/%s\r\n\r\nby=cgroup # labels\r\n"
		      "events = \"" CALLS "\"\r\n%s",
		      sandbox.cgroup, sandbox_cgroup("shop"), more);
}

static struct child *start_in(const char *cgroup)
{
	return actor_start("join %s", sandbox_cgroup("%s", cgroup));
}

static void reload_with(struct server *server, const char *more)
{
	write_config(more);

	const char *said = served_reload(server);

	expect_contains(said, "ktally: reloaded");
}

Test(serve_verb, flags_give_exact_counts_that_grow)
{
	struct child *web = start_in("shop/web");
	struct child *db = start_in("shop/db");
	struct server *server = served_start("--cgroup $CG/shop -e " CALLS " --waits -g FAULTS "
					     "--metric 'twice=2*" CALLS "'");

	actor_do(web, "calls 300");
	expect_equal(calls_in(scrape(server), "shop/web"), 300);
	actor_do(web, "calls 200 burn 20");
	actor_do(db, "calls 7");

	const char *page = scrape(server);

	expect_equal(calls_in(page, "shop/web"), 500);
	expect_equal(calls_in(page, "shop/db"), 7);
	expect_equal((int64_t)served_sum(page, "ktally_metric", "metric=\"twice\""), 414);
	cr_expect(served_count(page, "ktally_metric", "group=\"FAULTS\"") > 0);
	cr_expect(served_sum(page, "ktally_cpu_seconds_total", ANY_LABELS) > 0.015);
	expect_equal(served_count(page, "ktally_cpu_wait_seconds_total", ANY_LABELS), 2);
	cr_expect_str_eq(served_get(server, "/healthz"), "ok\n");
	served_stop(server);
}

Test(serve_verb, says_at_its_start_what_is_not_measured)
{
	struct server *server = served_start("--cgroup $CG -e absent_pmu/event=1/");

	expect_contains(server->child->err.text, "absent_pmu/event=1/ is not measured: ");
	cr_expect_null(strstr(server->child->err.text, "task-clock is not"));
	served_stop(server);
}

Test(serve_verb, says_at_its_start_why_calls_may_be_lost)
{
	struct server *server = served_start("--cgroup $CG --syscalls --fallback %s",
					     sandbox_fallbacks("perf-hooks,no-registers"));

	expect_contains(server->child->err.text, "perf-hooks cannot be had");
	served_stop(server);
}

Test(serve_verb, says_once_what_all_meters_note)
{
	struct server *server = served_start("--container no-such-container --syscalls");
	const char *note = strstr(server->child->err.text, "nothing has matched");

	cr_assert(note);
	cr_expect_null(strstr(note + 1, "nothing has matched"));
	served_stop(server);
}

Test(serve_verb, counters_go_on_through_reloads)
{
	struct child *web = start_in("shop/web");

	write_config("");

	struct server *server = served_start("--config conf");

	actor_do(web, "calls 100");
	reload_with(server, "syscalls = yes\nonly = getppid");
	actor_do(web, "calls 20");
	expect_equal(whole(scrape(server), SYSCALLS, "syscall=\"getppid\""), 20);
	actor_do(web, "calls 3");
	/* This one replaces the count meter, with counts that nobody has read. */
	reload_with(server, "syscalls = yes\nonly = getppid\nwaits = on\n");
	actor_do(web, "calls 4000");

	const char *page = scrape(server);

	expect_equal(calls_in(page, "shop/web"), 4123);
	expect_equal(whole(page, SYSCALLS, "syscall=\"getppid\""), 4023);
	cr_expect_gt(served_sum(page, DOWN, "meter=\"count\""), 0);
	expect_equal(served_count(page, DOWN, "meter=\"syscalls\""), 1);
	cr_expect_eq(served_sum(page, DOWN, "meter=\"syscalls\""), 0);
	reload_with(server, "syscalls = no\nonly = getppid\nlinger = 0\n");
	scrape(server);
	actor_do(web, "calls 50000");
	page = scrape(server);
	expect_equal(calls_in(page, "shop/web"), 54123);
	expect_equal(served_count(page, SYSCALLS, ANY_LABELS), 0);
	served_stop(server);
}

Test(serve_verb, bad_file_is_refused_with_its_line_and_changes_nothing)
{
	static const char *const lines[] = {
		"sycalls = yes",
		"events = cs,page-fault",
		"by = contaner",
		"group = CPUU",
		"only = read,wrte",
		"cgroup = /ktally-has-no-such",
		"max_series = many",
		"token-file = missing",
		"devices = enrgy",
		"pid = 4194304",
		"metric = x=1/+\nmetric = y=1",
	};
	struct child *web = start_in("shop/web");

	write_config("");

	struct server *server = served_start("--config conf");

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		write_config(sandbox_text("syscalls = yes\n%s\nwaits = yes\n", lines[i]));

		const char *said = served_reload(server);

		expect_contains(said, "ktally: conf:7: ");
		expect_contains(said, "the old settings stay");
		actor_do(web, "calls 10");
	}

	const char *page = scrape(server);

	expect_equal(calls_in(page, "shop/web"), 10 * ARRAY_SIZE(lines));
	expect_equal(served_count(page, SYSCALLS, ANY_LABELS), 0);
	expect_equal(whole(page, RELOADED, ""), 0);
	reload_with(server, "");
	expect_equal(whole(scrape(server), RELOADED, ""), 1);
	served_stop(server);
}

Test(serve_verb, check_and_duration_end_by_themselves)
{
	write_config("");
	child_output("ktally serve --config conf --check");
	child_output("ktally serve --config conf --listen 127.0.0.1:0 -d 50ms");
	run_expect_refusal(2, "add --syscalls", "ktally serve --config conf --check --only read");
	write_config("metric = a=1\nmetric = b=1/+\nmetric = c=2");
	run_expect_refusal(2, "conf:7:", "ktally serve --config conf --check");
	write_config("group = NOPE");
	run_expect_refusal(2, "conf:6:", "ktally serve --config conf --check");
}

Test(serve_verb, last_counts_of_a_dead_container_wait_for_a_scrape)
{
	struct server *server =
		served_start("--cgroup $CG/%s -e " CALLS " --linger 0", sandbox_cgroup("shop"));
	struct child *container = actor_start_container("web", "shop/web", "serve");

	actor_await(container);

	double before = served_sum(scrape(server), EVENTS, OF_CALLS " container=\"web\"");

	actor_do(container, "calls 777");
	child_finish(container, 0);
	for (int i = 0; i < 3; i++)
		expect_equal(served_ask(server, "HEAD", "/metrics", "").status, 200);
	expect_equal(whole(scrape(server), EVENTS, OF_CALLS " container=\"web\""), before + 777);
	for (int turns = 0; served_count(scrape(server), EVENTS, "container=\"web\"");)
		sandbox_retry(&turns, "the container's series to go");
	served_stop(server);
}

Test(serve_verb, what_exceeds_the_cap_is_in_the_overflow_series)
{
	struct server *server = served_start("--cgroup $CG/%s -e " CALLS " --max-series 12",
					     sandbox_cgroup("shop"));

	for (int i = 0; i < 10; i++)
		child_output("actor join %s calls 100", sandbox_cgroup("shop/%d", i));

	const char *page = scrape(server);

	expect_equal((int64_t)served_sum(page, EVENTS, OF_CALLS), 1000);
	expect_between(whole(page, EVENTS, OF_CALLS " overflow=\"true\""), 600, 900);
	served_stop(server);
}

Test(serve_verb, functions_and_devices_are_served)
{
	struct child *program = timed_start("subject-pie serve 0");

	sandbox_mkdir("/run/sys/class/hwmon/hwmon0");
	sandbox_write("sys/class/hwmon/hwmon0/name", "board\n");
	sandbox_write("sys/class/hwmon/hwmon0/temp1_input", "41000\n");

	struct server *server = served_start(
		"-p %d --funcs fn_leaf --devices temperature --sysfs sys", program->pid);

	actor_do(program, "leaf 250");

	const char *page = scrape(server);

	expect_equal(whole(page, "ktally_function_duration_seconds_count", "function=\"fn_leaf\""),
		     250);
	expect_equal(whole(page, "ktally_device_celsius", "metric=\"temperature\""), 41);
	served_stop(server);
	run_expect_refusal(125, "energy",
			   "ktally serve -p %d --listen 127.0.0.1:0 --devices energy --sysfs sys",
			   program->pid);
}

Test(serve_verb, failed_meter_is_unhealthy_until_it_is_open_again)
{
	need_program("strace");

	struct child *web = start_in("shop/web");
	struct server *server = served_start("--cgroup $CG/shop -e " CALLS);

	actor_do(web, "calls 5");
	scrape(server);

	struct child *breaker =
		child_start("strace -o /dev/null -e trace=bpf -e inject=bpf:error=EIO -p %d",
			    server->child->pid);
	const char *attached = child_line(breaker, &breaker->err);

	expect_contains(attached, "attached");
	expect_equal(calls_in(scrape(server), "shop/web"), 5);
	expect_equal(served_ask(server, "GET", "/healthz", "").status, 503);
	kill(breaker->pid, SIGTERM);
	child_wait(breaker);
	for (int turns = 0; served_ask(server, "GET", "/healthz", "").status != 200;)
		sandbox_retry(&turns, "the meter to open again");
	actor_do(web, "calls 30");
	expect_equal(calls_in(scrape(server), "shop/web"), 35);

	/* The first retry comes a second after the failure. */
	double down = served_sum(scrape(server), DOWN, "meter=\"count\"");

	cr_expect_geq(down, 1);
	cr_expect_eq(served_sum(scrape(server), DOWN, "meter=\"count\""), down);
	served_stop(server);
}

static void expect_notice(int fd, const char *start)
{
	char state[128] = "";

	cr_assert(recv(fd, state, sizeof(state) - 1, 0) > 0);
	cr_expect(!strncmp(state, start, strlen(start)), "%s is not %s", state, start);
}

Test(serve_verb, sighup_takes_a_new_token_and_tells_systemd)
{
	const struct sockaddr_un address = {AF_UNIX, "/run/notify"};
	const struct timeval patience = {.tv_sec = sandbox.patience_ms / 1000};
	const char *second = "Authorization: Bearer the-second-token-of-two\r\n";
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

	cr_assert(!bind(fd, (const struct sockaddr *)&address, sizeof(address)));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setenv("NOTIFY_SOCKET", address.sun_path, 1);
	sandbox_write("token", "the-first-token-of-two\n");

	struct server *server =
		served_start("--cgroup $CG/%s --token-file token", sandbox_cgroup("shop"));

	expect_notice(fd, "READY=1");
	expect_equal(served_ask(server, "GET", "/metrics", second).status, 401);
	expect_equal(served_ask(server, "GET", "/healthz", "").status, 200);
	sandbox_write("token", "the-second-token-of-two\n");
	served_reload(server);
	expect_notice(fd, "RELOADING=1\nMONOTONIC_USEC=");
	expect_notice(fd, "READY=1");
	expect_equal(served_ask(server, "GET", "/metrics", second).status, 200);
	served_stop(server);
	expect_notice(fd, "STOPPING=1");
}
