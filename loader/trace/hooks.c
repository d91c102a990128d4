// SPDX-License-Identifier: BSD-2-Clause
#include "trace/hooks.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "pmu/perf.h"

/*
 * The event only carries the program, which runs on every CPU whichever one the event is for. It
 * stays disabled, and its link keeps it open.
 */
static int open_link(const struct bpf_program *program, uint64_t id, uint64_t cookie)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = 1};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	int event = perf_open_raising_limit(&attr, -1, sched_getcpu(), -1), link;

	if (event < 0)
		return event;
	link = bpf_link_create(bpf_program__fd(program), event, BPF_PERF_EVENT, &options);
	close(event);
	return link;
}

static int explain(const char *name, int err, struct ktally_error *error)
{
	if (err == -EACCES || err == -EPERM)
		return fail(error, EPERM, "cannot attach to %s: not permitted; run as root", name);
	if (err == -EMFILE || err == -ENFILE)
		return fail(error, EMFILE,
			    "cannot attach to %s: too many open files; raise \"ulimit -n\"", name);
	if (err == -EINVAL)
		return fail(error, EOPNOTSUPP,
			    "cannot attach to %s: the kernel takes no tracepoint program there, as "
			    "with kprobe, uprobe and synthetic events; leave it out",
			    name);
	return fail(error, EOPNOTSUPP, "cannot attach to %s: %s; leave it out", name,
		    err == -E2BIG ? "it has too many programs already" : strerror(-err));
}

int trace_hooks_attach(struct links *links, const struct bpf_program *program,
		       const struct tracepoints *set, struct ktally_error *error)
{
	for (size_t i = 0; i < set->count; i++) {
		int err = links_add(links, open_link(program, set->items[i].id, i));

		if (err)
			return explain(set->items[i].name, err, error);
	}
	return 0;
}
