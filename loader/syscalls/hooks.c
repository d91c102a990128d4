// SPDX-License-Identifier: BSD-2-Clause
#include "syscalls/hooks.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "pmu/topology.h"
#include "pmu/tracefs.h"

/* They are attached from the last to the first, so that no call is seen to start but not to end. */
static const struct {
	const char *raw_program, *perf_program, *subsystem, *tracepoint;
} places[SYSCALL_HOOKS] = {
	{"syscall_enter", "perf_call_enter", "raw_syscalls", "sys_enter"},
	{"syscall_exit", "perf_call_exit", "raw_syscalls", "sys_exit"},
	{"syscall_death", "perf_call_death", "sched", "sched_process_exit"},
};

static int open_event(void *context, const char *subsystem, const char *name, uint64_t id)
{
	struct syscall_hooks *hooks = context;
	int event = links_open_tracepoint(id);

	(void)subsystem;
	(void)name;
	if (event < 0) {
		hooks->obstacle = "perf events are closed to this process; run as root, or set "
				  "kernel.perf_event_paranoid to 2";
		return event;
	}
	hooks->events[hooks->event_count++] = event;
	return 1;
}

static int open_events(struct syscall_hooks *hooks)
{
	int tracefs = tracefs_open(SYSFS), found = tracefs < 0 ? tracefs : 1;

	for (size_t i = 0; found > 0 && i < SYSCALL_HOOKS; i++)
		found = tracefs_walk(tracefs, places[i].subsystem, places[i].tracepoint, open_event,
				     hooks);
	if (tracefs >= 0)
		close(tracefs);
	if (found <= 0 && !hooks->obstacle)
		hooks->obstacle = tracefs_failure_reason(found ?: -ENODEV);
	return found < 0 ? found : 0;
}

int syscall_hooks_choose(struct syscall_hooks *hooks, struct features *features,
			 struct ktally_error *error)
{
	int err = 0;

	features_probe_hooks(features);
	if (features->has[FEATURE_WHOLE_HOOKS])
		return 0;
	if (features->has[FEATURE_TASK_REGISTERS])
		err = open_events(hooks);
	else
		hooks->obstacle = "it needs task registers; use Linux 5.15 or later, without the "
				  "fallback no-registers";
	hooks->on_perf = !hooks->obstacle;
	if (!hooks->on_perf)
		syscall_hooks_free(hooks);
	if (is_shortage(err))
		return fail(error, -err,
			    "cannot open the tracepoints of system calls: %s; raise the limit",
			    strerror(-err));
	return 0;
}

void syscall_hooks_configure(const struct syscall_hooks *hooks, struct programs *programs)
{
	for (size_t i = 0; i < SYSCALL_HOOKS; i++) {
		programs_want(programs, places[i].raw_program, !hooks->on_perf);
		programs_want(programs, places[i].perf_program, hooks->on_perf);
	}
}

int syscall_hooks_attach(struct syscall_hooks *hooks, const struct programs *programs,
			 struct ktally_error *error)
{
	while (hooks->event_count) {
		size_t i = --hooks->event_count;
		const struct bpf_program *program =
			bpf_object__find_program_by_name(programs->object, places[i].perf_program);
		int err = links_add_tracepoint(&hooks->links, hooks->events[i],
					       bpf_program__fd(program), 0);

		if (err)
			return fail(error, is_shortage(err) ? -err : EOPNOTSUPP,
				    "cannot attach to %s:%s: %s", places[i].subsystem,
				    places[i].tracepoint,
				    err == -E2BIG ? "it has too many programs already; stop some"
						  : strerror(-err));
	}
	return 0;
}

void syscall_hooks_free(struct syscall_hooks *hooks)
{
	while (hooks->event_count)
		close(hooks->events[--hooks->event_count]);
	links_abandon(&hooks->links);
}
