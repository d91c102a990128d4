// SPDX-License-Identifier: BSD-2-Clause
/* Functions of programs in real containers, started by runc. */
#include "timed.h"

#define REDIS "redis-check-rdb" /* the server, when it is run under the server's name */

SANDBOXED_SUITE(funcs_runc);

/* /run/app/program has fn_other here, and in containers fn_leaf. */
static void install_two_programs(void)
{
	sandbox_mkdir("/run/app");
	sandbox_mkdir("/run/root/run/app");
	child_output("cp %s /run/app/program", timed_path("subject-other"));
	child_output("cp %s /run/root/run/app/program", timed_path("subject-static"));
}

static struct child *start_serving(const char *id)
{
	struct child *container = child_start_container(id, id, "/run/app/program serve 0");

	actor_await(container);
	return container;
}

Test(funcs_runc, path_means_the_containers_own_program)
{
	struct child *container, *neighbour, *outside;
	struct run *run;

	install_two_programs();
	container = start_serving("ktally-web");
	neighbour = start_serving("ktally-db");
	outside = timed_start("/run/app/program serve 0");
	run = run_start("funcs /run/app/program:fn_leaf /run/app/program:fn_framed "
			"--container ktally-web --by container");
	actor_do(neighbour, "framed 50");
	actor_do(outside, "framed 70");
	actor_do(container, "framed 300");
	expect_timed(run_stop(run), "fn_leaf", 300, 0);
	expect_timed(run->final, "fn_framed", 300, 0);
	expect_equal(printed_count(run->final, "container=ktally-web binary=/run/app/program"), 2);
	expect_no_loss(run->final);
	timed_finish(outside, "subject-static framed 70");
	timed_finish(container, "subject-static framed 300");
}

Test(funcs_runc, deleted_program_of_a_container_is_timed)
{
	struct child *container;
	struct run *run;

	install_two_programs();
	container = start_serving("ktally-web");
	cr_assert(unlink("/run/root/run/app/program") == 0);
	run = run_start("funcs fn_leaf --container ktally-web");
	actor_do(container, "leaf 300");
	expect_timed(run_stop(run), "fn_leaf", 300, 0);
}

Test(funcs_runc, later_container_is_probed_in_its_own_program)
{
	struct run *run;

	install_two_programs();
	run = run_start("funcs /run/app/program:fn_leaf -I 20 --container ktally-late");
	timed_row(timed_expect_once_probed(run, start_serving("ktally-late"), "leaf"), "fn_leaf");
}

Test(funcs_runc, restarted_container_is_exact_from_its_first_call)
{
	struct child *container;
	struct run *run;

	install_two_programs();
	container = start_serving("ktally-web");
	run = run_start("funcs fn_leaf --container ktally-web");
	actor_do(container, "leaf 300");
	child_finish(container, TIMED_STATUS);
	child_finish(child_start_container("ktally-web", "again", "/run/app/program leaf 40"),
		     TIMED_STATUS);
	expect_timed(run_stop(run), "fn_leaf", 340, 0);
}

/* On private copies of the program and its libraries, which nothing else runs. */
static void start_redis(const char *id)
{
	struct child *server;
	const char *line;

	need_program(REDIS);
	sandbox_mkdir("/run/root/bin");
	child_output("cp \"$(command -v " REDIS ")\" /run/root/bin/redis-server");
	child_output(
		"cp -L --parents $(ldd /run/root/bin/redis-server | grep -o '\\s/\\S*') /run/root");
	server = child_start_container(id, id, "redis-server --port 0 --unixsocket /socket");
	do {
		line = child_line(server, &server->out);
		cr_assert(line, "Redis ended:\n%s%s", server->out.text, server->err.text);
	} while (!strcasestr(line, "ready to accept connections"));
}

Test(funcs_runc, redis_commands_are_timed_by_container_name)
{
	struct run *run;

	start_redis("ktally-redis");
	run = run_start("funcs setCommand redis-server:getCommand processCommand --tree "
			"--container ktally-redis");
	child_output("redis-cli -s /run/root/socket -r 200 set colour teal");
	expect_contains(child_output("redis-cli -s /run/root/socket -r 300 get colour"),
			"teal\nteal\n");
	expect_timed(run_stop(run), "processCommand", 500, 0);
	expect_timed(run->final, "setCommand", 200, 0);
	expect_timed(run->final, "getCommand", 300, 0);
	expect_equal(printed_count(run->final, "caller=processCommand binary=/bin/redis-server"),
		     2);
	expect_no_loss(run->final);
	expect_contains(child_output("redis-cli -s /run/root/socket get colour"), "teal");
}
