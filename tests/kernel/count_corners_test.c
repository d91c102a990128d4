// SPDX-License-Identifier: BSD-2-Clause
/* Tasks, clocks and names that arrive by an unusual way. */
#include <string.h>

#include "harness.h"

SANDBOXED_SUITE(count_corners);

Test(count_corners, io_uring_thread_belongs_to_its_process)
{
	json_object *report = run_report("count --by thread -e task-clock -- actor uring sleep 50");

	cr_expect(printed_count(report, "*") == 2, "%s", json_object_to_json_string(report));
}

Test(count_corners, waits_are_timed_inside_a_time_namespace)
{
	struct child *first =
		actor_start("pin %d join %s", sandbox.last_cpu, sandbox_cgroup("web"));
	struct child *second = actor_start("pin %d join web", sandbox.last_cpu);
	json_object *report;

	need_program("unshare");
	actor_spin(first);
	actor_spin(second);
	report = run_finish(run_adopt(child_start("unshare -T --monotonic 100000 -f ktally count "
						  "--format json --cgroup $CG/web --waits -d 0.2")),
			    0);
	/* At every moment, one of the two is waiting at least, and both at most. */
	expect_between(printed_total(report, "cpu_wait_ns"), 180000000,
		       2 * printed_duration_ns(report));
}

Test(count_corners, selector_that_never_matched_is_pointed_out)
{
	const char *name = sandbox_cgroup("web");

	cr_expect(
		strstr(printed_notes(run_report("count --container nonesuch -d 1ms")), "nonesuch"));
	cr_expect(!strstr(printed_notes(run_report("count --cgroup $CG/%s -d 1ms", name)),
			  "matched"));
}

Test(count_corners, container_that_is_cloned_into_an_old_cgroup_is_counted_from_its_start)
{
	const char *name = sandbox_cgroup("old");
	struct run *run = run_start("count --container ktally-late -e " CALLS);
	struct child *actor =
		actor_start("fork-into %s/%s { calls 700 } reap", sandbox.directory, name);

	sandbox_mkdir("/run/crun/ktally-late");
	child_output("touch /run/crun/ktally-late/status");
	sandbox_write("/run/crun/ktally-late/status", "{\"cgroup-path\": \"%s/%s\"}",
		      sandbox.cgroup, name);
	child_finish(actor, 0);
	expect_between(printed_total(run_stop(run), CALLS), 700, 700);
}
