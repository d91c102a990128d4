// SPDX-License-Identifier: BSD-2-Clause
#include "viewer.h"

#include "tether.h"

_Static_assert(1 + TETHER_FDS <= VIEWER_MAX_FDS, "a viewer has no room for these");

bool viewer_wait(struct viewer *viewer, int fd, bool until_eof, int64_t deadline_ns)
{
	struct pollfd fds[1 + TETHER_FDS] = {{.fd = fd, .events = POLLIN}};
	size_t count = until_eof ? 1 + TETHER_FDS : 1;

	tether_watch(fds + 1);
	if (viewer)
		viewer->poll(viewer, fds, count, deadline_ns);
	else
		signals_poll(fds, count, deadline_ns);
	if (until_eof)
		tether_check(fds + 1);
	return fds[0].revents;
}
