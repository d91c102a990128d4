// SPDX-License-Identifier: BSD-2-Clause
#include "support/specimen.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static void require(bool condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	abort();
}

static struct specimen find(const char *library, const char *function)
{
	void *handle = dlopen(library, RTLD_NOW), *address;
	struct stat info;
	Dl_info found;

	require(handle, library);
	address = dlsym(handle, function);
	require(address && dladdr(address, &found) && !stat(found.dli_fname, &info), function);
	return (struct specimen){function, found.dli_fname, (uintptr_t)address,
				 (uintptr_t)address - (uintptr_t)found.dli_fbase,
				 (uint64_t)info.st_size};
}

struct specimen specimen_zlib(void)
{
	return find("libz.so.1", "deflateEnd");
}

struct specimen specimen_zstd(void)
{
	return find("libzstd.so.1", "ZSTD_versionNumber");
}

void specimen_copy(const struct specimen *specimen, const char *path)
{
	int from = open(specimen->path, O_RDONLY);
	int to = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);

	require(sendfile(to, from, NULL, specimen->size) == (ssize_t)specimen->size, path);
	close(from);
	close(to);
}

uint64_t specimen_map(const struct specimen *specimen, const char *path, uint64_t start)
{
	int fd = open(path, O_RDONLY);
	void *memory = mmap((void *)start, specimen->size, PROT_READ | PROT_EXEC,
			    MAP_PRIVATE | (start ? MAP_FIXED : 0), fd, 0);

	require(memory != MAP_FAILED, path);
	close(fd);
	return (uintptr_t)memory;
}

const struct ktally_frame *frame_at(struct spaces *spaces, uint32_t pid, uint64_t time_ns,
				    uint64_t address)
{
	struct step step;

	require(!spaces_locate(spaces, pid, time_ns, address, &step), "spaces_locate");
	return step.site->frames[step.site->count - 1];
}

const char *function_at(struct spaces *spaces, uint32_t pid, uint64_t time_ns, uint64_t address)
{
	return frame_at(spaces, pid, time_ns, address)->function ?: "?";
}
