// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/mount.h"
#include "pmu/perf.h"

int links_add(struct links *links, int fd)
{
	int *place = fd < 0 ? NULL : array_push(links->fds, links->count);

	if (place)
		*place = fd;
	else if (fd >= 0)
		close(fd);
	if (fd < 0)
		return fd;
	return place ? 0 : -ENOMEM;
}

int links_open_tracepoint(uint64_t id)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = id, .disabled = 1};

	return perf_open_raising_limit(&attr, -1, sched_getcpu(), -1);
}

int links_add_tracepoint(struct links *links, int event, int program_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	int link;

	if (event < 0)
		return event;
	link = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
	close(event);
	return links_add(links, link);
}

void links_close(struct links *links)
{
	while (links->count)
		close(links->fds[--links->count]);
	free(links->fds);
	links->fds = NULL;
}

/* A link whose last holder is a pin is ended in the background. Without the right to mount, we
 * wait. */
void links_abandon(struct links *links)
{
	int pins = links->count ? mount_privately("bpf", 0) : -1;

	for (size_t i = 0; pins >= 0 && i < links->count; i++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/fd/%d/%d", pins, links->fds[i]);
		bpf_obj_pin(links->fds[i], path);
	}
	links_close(links);
	if (pins >= 0)
		close(pins);
}
