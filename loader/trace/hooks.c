// SPDX-License-Identifier: BSD-2-Clause
#include "trace/hooks.h"

#include <string.h>

#include "base/error.h"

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
		int err = links_add_tracepoint(links, links_open_tracepoint(set->items[i].id),
					       bpf_program__fd(program), i);

		if (err)
			return explain(set->items[i].name, err, error);
	}
	return 0;
}
