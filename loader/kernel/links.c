// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/memory.h"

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

void links_close(struct links *links)
{
	while (links->count)
		close(links->fds[--links->count]);
	free(links->fds);
	links->fds = NULL;
}

/* A BPF file system that is mounted nowhere, and ends with its descriptor. Negative on failure. */
static int open_private_bpffs(void)
{
	int context = fsopen("bpf", FSOPEN_CLOEXEC), fd = -1;

	if (context < 0)
		return -1;
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
	close(context);
	return fd;
}

/* A link whose last holder is a pin is ended in the background. Without the right to mount, we
 * wait. */
void links_abandon(struct links *links)
{
	int pins = links->count ? open_private_bpffs() : -1;

	for (size_t i = 0; pins >= 0 && i < links->count; i++) {
		char path[64];

		snprintf(path, sizeof(path), "/proc/self/fd/%d/%d", pins, links->fds[i]);
		bpf_obj_pin(links->fds[i], path);
	}
	links_close(links);
	if (pins >= 0)
		close(pins);
}
