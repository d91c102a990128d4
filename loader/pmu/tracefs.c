// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/error.h"
#include "base/mount.h"
#include "pmu/directory.h"
#include "pmu/topology.h"

/* Takes over `fd`. An empty mount point, or a mount that only root may read, is of no use. */
static int keep_if_usable(int fd)
{
	int err;

	if (fd < 0)
		return -errno;
	if (faccessat(fd, "events", R_OK | X_OK, AT_EACCESS) == 0)
		return fd;
	err = -errno;
	close(fd);
	return err;
}

static int open_directory(const char *path)
{
	return keep_if_usable(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

/* Asks the mount table, because merely opening debugfs's "tracing" would mount tracefs there. */
static int open_other_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char line[2 * PATH_MAX];
	struct mntent entry;
	int fd = -ENOENT;

	if (!mounts)
		return fd;
	while (fd < 0 && getmntent_r(mounts, &entry, line, sizeof(line)))
		if (strcmp(entry.mnt_type, "tracefs") == 0 && !strstr(entry.mnt_dir, "/instances/"))
			fd = open_directory(entry.mnt_dir);
	endmntent(mounts);
	return fd;
}

static int open_private_mount(void)
{
	int fd = mount_privately("tracefs", MOUNT_ATTR_RDONLY);

	return fd < 0 ? fd : keep_if_usable(fd);
}

int tracefs_open(const char *sysfs)
{
	char path[PATH_MAX];
	int usual, fd;

	snprintf(path, sizeof(path), "%s/kernel/tracing", sysfs);
	usual = open_directory(path);
	/* Any other tree describes another machine, whose tracepoints are not this kernel's. */
	if (usual >= 0 || strcmp(sysfs, SYSFS) != 0)
		return usual;
	fd = open_other_mount();
	if (fd < 0)
		fd = open_private_mount();
	return fd < 0 && usual == -EACCES ? usual : fd;
}

const char *tracefs_failure_reason(int err)
{
	if (is_shortage(err))
		return "memory or descriptors ran short while tracefs was read; raise the limit";
	if (err == -EIO)
		return "tracefs could not be read";
	if (err == -ENODEV)
		return "this kernel has no tracefs; use one built with CONFIG_FTRACE";
	if (err == -EACCES)
		return "this user may not read tracefs; run as root, or get read access to "
		       "/sys/kernel/tracing";
	return "tracefs is not mounted and ktally could not mount it; run as root, or "
	       "mount -t tracefs tracefs /sys/kernel/tracing";
}

/* 0 for an entry that is not a tracepoint, such as "enable", or else a negative errno. */
static int64_t read_id(int tracefs, const char *subsystem, const char *name)
{
	char path[PATH_MAX], text[32] = "";
	int64_t id;
	int fd;

	snprintf(path, sizeof(path), "events/%s/%s/id", subsystem, name);
	fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -errno;
	id = read(fd, text, sizeof(text) - 1) < 0 ? -errno : strtoll(text, NULL, 10);
	close(fd);
	return id;
}

int tracefs_walk(int tracefs, const char *subsystem_glob, const char *name_glob,
		 int (*visit)(void *context, const char *subsystem, const char *name, uint64_t id),
		 void *context)
{
	struct directory subsystems, names;
	int result = directory_list(&subsystems, tracefs, "events");

	for (int i = 0; i < subsystems.count && !result; i++) {
		const char *subsystem = subsystems.entries[i]->d_name;

		if (fnmatch(subsystem_glob, subsystem, FNM_CASEFOLD) != 0)
			continue;
		result = directory_list(&names, tracefs, "events/%s", subsystem);
		if (result == -ENOTDIR || result == -ENOENT)
			result = 0;
		for (int j = 0; j < names.count && !result; j++) {
			const char *name = names.entries[j]->d_name;
			int64_t id;

			if (fnmatch(name_glob, name, FNM_CASEFOLD) != 0)
				continue;
			id = read_id(tracefs, subsystem, name);
			result = id > 0 ? visit(context, subsystem, name, (uint64_t)id) : (int)id;
		}
		directory_free(&names);
	}
	directory_free(&subsystems);
	return result;
}
