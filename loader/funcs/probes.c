// SPDX-License-Identifier: BSD-2-Clause
#include "funcs/probes.h"

#include <bpf/bpf.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "kernel/uprobe_multi.h"
#include "pmu/perf.h"

#define KERNEL_ENOTSUPP 524
#define RETURN_PROBE_CONFIG 1

struct attachment {
	struct prober *prober;
	char path[32];
	int pid;
	struct links *links;
};

static struct bpf_program *program_for(const struct prober *prober, bool returns)
{
	return bpf_object__find_program_by_name(prober->programs->object,
						returns ? "funcs_return" : "funcs_site");
}

void prober_configure(struct prober *prober, struct programs *programs)
{
	prober->programs = programs;
	for (int returns = 0; returns < 2 && programs->features->has[FEATURE_UPROBE_MULTI];
	     returns++)
		bpf_program__set_expected_attach_type(program_for(prober, returns),
						      ATTACH_UPROBE_MULTI);
}

static bool append(struct probe_list *list, uint64_t offset, uint32_t site)
{
	size_t count = list->count;

	if (!array_push(list->sites, count) || !array_push(list->offsets, list->count))
		return false;
	list->sites[count - 1] = site;
	list->offsets[count - 1] = offset;
	return true;
}

int probe_set_add(struct prober *prober, struct probe_set *set, const struct probe_site *site,
		  uint64_t offset, struct ktally_error *error)
{
	uint32_t number = ++prober->site_count;
	int err = bpf_map_update_elem(bpf_map__fd(programs_map(prober->programs, "sites")), &number,
				      site, BPF_ANY);

	if (err == -E2BIG)
		return fail(error, E2BIG,
			    "the functions have more than %d entries and exits; narrow the glob",
			    MAX_SITES);
	if (err || !append(site->enters ? &set->entries : &set->exits, offset, number) ||
	    (site->enters && site->exit_kind == EXIT_TRAMPOLINE &&
	     !append(&set->returns, offset, number)))
		return fail_memory(error);
	return 0;
}

size_t probe_set_size(const struct probe_set *set)
{
	return set->returns.count + set->exits.count + set->entries.count;
}

static void free_list(struct probe_list *list)
{
	free(list->offsets);
	free(list->sites);
}

void probe_set_free(struct probe_set *set)
{
	free_list(&set->returns);
	free_list(&set->exits);
	free_list(&set->entries);
}

static int link_singly(const struct attachment *to, int program, bool returns, uint64_t offset,
		       uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	struct perf_event_attr attr = {
		.config = returns ? RETURN_PROBE_CONFIG : 0,
		.uprobe_path = (uintptr_t)to->path,
		.probe_offset = offset,
	};
	int64_t type;
	int event, link;

	if (file_read_integer(&type, "/sys/bus/event_source/devices/uprobe/type"))
		return -ENODEV;
	attr.type = (__u32)type;
	event = perf_open_raising_limit(&attr, to->pid ? to->pid : -1,
					to->pid ? -1 : sched_getcpu(), -1);
	if (event < 0)
		return event;
	link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	if (link == -EMFILE && raise_descriptor_limit())
		link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	close(event);
	return link;
}

static void advance(struct prober *prober, size_t probes)
{
	prober->done += probes;
	if (prober->progress && prober->done <= prober->total)
		prober->progress(prober->progress_context, prober->done, prober->total);
}

/* The lists become one link, since each link's end is a wait for RCU. */
static int attach_lists(const struct attachment *to, bool returns, const struct probe_list *first,
			const struct probe_list *second)
{
	struct prober *prober = to->prober;
	size_t count = first->count + second->count;
	int program = bpf_program__fd(program_for(prober, returns)), err = 0;
	uint64_t *offsets = count ? calloc(2 * count, sizeof(*offsets)) : NULL, *cookies;

	if (!offsets)
		return count ? -ENOMEM : 0;
	cookies = offsets + count;
	prober->link_count++;
	for (size_t i = 0; i < count; i++) {
		const struct probe_list *list = i < first->count ? first : second;
		size_t at = i < first->count ? i : i - first->count;

		offsets[i] = list->offsets[at];
		/* A return has its entry's site, and is no echo of it. */
		cookies[i] =
			prober->link_count << 32 | list->sites[at] | (returns ? RETURN_COOKIE : 0);
	}
	if (prober->programs->features->has[FEATURE_UPROBE_MULTI]) {
		err = links_add(to->links, uprobe_multi_link(program, to->path, offsets, cookies,
							     count, returns, to->pid));
		advance(prober, count);
	} else {
		for (size_t i = 0; !err && i < count; i++) {
			err = links_add(to->links,
					link_singly(to, program, returns, offsets[i], cookies[i]));
			advance(prober, 1);
		}
	}
	free(offsets);
	return err;
}

int probe_set_attach(struct prober *prober, const struct probe_set *set, int fd, const char *path,
		     int pid, struct links *links, struct ktally_error *error)
{
	struct attachment to = {.prober = prober, .pid = pid, .links = links};
	const struct probe_list none = {0};
	int err;

	snprintf(to.path, sizeof(to.path), "/proc/self/fd/%d", fd);
	/* Entries come last, so that no call is seen to begin whose end would be missed. */
	err = attach_lists(&to, true, &set->returns, &none)
		      ?: attach_lists(&to, false, &set->exits, &set->entries);
	if (!err || err == -ESRCH)
		return err;
	if (err == -EACCES || err == -EPERM)
		return fail(error, EPERM,
			    "cannot probe %s: on this kernel that takes CAP_SYS_ADMIN; run as root",
			    path);
	if (err == -EMFILE || err == -ENFILE)
		return fail(error, EMFILE,
			    "cannot probe %s: each probe takes a descriptor on this kernel; narrow "
			    "the glob, or raise \"ulimit -Hn\"",
			    path);
	if (err == -ENODEV)
		return fail(error, EOPNOTSUPP,
			    "this kernel has no uprobes; use one built with CONFIG_UPROBE_EVENTS");
	return fail(error, EOPNOTSUPP,
		    "cannot probe %s: %s; narrow the glob, or copy the file to a local file system",
		    path,
		    err == -KERNEL_ENOTSUPP ? "the kernel refuses one of the instructions"
					    : strerror(-err));
}
