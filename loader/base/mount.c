// SPDX-License-Identifier: BSD-2-Clause
#include "base/mount.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/capability.h"

int mount_privately(const char *type, unsigned int attributes)
{
	int context, fd = -1;

	/* The call could only fail, and a service's filter of system calls may log it, or kill. */
	if (!has_capability(CAP_SYS_ADMIN))
		return -EPERM;
	context = fsopen(type, FSOPEN_CLOEXEC);
	if (context < 0)
		return -errno;
	if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		fd = fsmount(context, FSMOUNT_CLOEXEC, attributes);
	if (fd < 0)
		fd = -errno;
	close(context);
	return fd;
}
