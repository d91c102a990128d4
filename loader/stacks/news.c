// SPDX-License-Identifier: BSD-2-Clause
#include "stacks/news.h"

#include <string.h>
#include <sys/mman.h>

#define BUILD_ID_BYTES 20

struct map_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	/* In PERF_RECORD_MMAP, the path comes here. */
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		} file;
		struct {
			uint8_t size, reserved[3], bytes[BUILD_ID_BYTES];
		} build_id;
	};
	uint32_t protection, flags;
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent, tid, parent_tid;
};

static void identify(const struct map_record *map, struct mapping_news *news,
		     char hex[2 * BUILD_ID_BYTES + 1])
{
	if (!(map->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		news->major = map->file.major;
		news->minor = map->file.minor;
		news->inode = map->file.inode;
	} else if (map->build_id.size && map->build_id.size <= BUILD_ID_BYTES) {
		for (size_t i = 0; i < map->build_id.size; i++)
			snprintf(hex + 2 * i, 3, "%02x", map->build_id.bytes[i]);
		news->build_id = hex;
	}
}

static int take_map(struct spaces *spaces, const char *bytes, struct perf_event_header header,
		    uint64_t time_ns)
{
	bool second_form = header.type == PERF_RECORD_MMAP2;
	size_t fixed = second_form ? sizeof(struct map_record) : offsetof(struct map_record, file);
	unsigned int mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	char hex[2 * BUILD_ID_BYTES + 1];
	struct mapping_news news = {0};
	struct map_record map = {0};

	if (header.size <= fixed || !memchr(bytes + fixed, 0, header.size - fixed) ||
	    mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER ||
	    (header.misc & PERF_RECORD_MISC_MMAP_DATA))
		return 0;
	memcpy(&map, bytes, fixed);
	/* Early kernels, and perf for the kernel's own maps, leave the protection 0. */
	if (map.protection && !(map.protection & PROT_EXEC))
		return 0;
	news.where = (struct ktally_mapping){map.start, 0, map.offset, bytes + fixed};
	if (__builtin_add_overflow(map.start, map.size, &news.where.end))
		news.where.end = UINT64_MAX;
	if (second_form)
		identify(&map, &news, hex);
	return spaces_map(spaces, mode == PERF_RECORD_MISC_KERNEL ? KERNEL_PID : map.pid, time_ns,
			  &news);
}

static int take_task(struct spaces *spaces, const char *bytes, struct perf_event_header header,
		     uint64_t time_ns)
{
	struct task_record task;

	if (header.size < sizeof(task))
		return 0;
	memcpy(&task, bytes, sizeof(task));
	if (header.type == PERF_RECORD_COMM)
		return header.misc & PERF_RECORD_MISC_COMM_EXEC
			       ? spaces_exec(spaces, task.pid, time_ns)
			       : 0;
	/* perf marks the forks that it makes up for processes that ran before it. */
	if (header.type == PERF_RECORD_FORK)
		return task.pid == task.parent || (header.misc & PERF_RECORD_MISC_FORK_EXEC)
			       ? 0
			       : spaces_fork(spaces, task.parent, task.pid, time_ns);
	if (task.pid == task.tid)
		spaces_exit(spaces, task.pid, time_ns);
	else
		spaces_thread_exit(spaces, task.pid, time_ns);
	return 0;
}

int spaces_take_record(struct spaces *spaces, const struct perf_event_header *record,
		       uint64_t time_ns)
{
	const char *bytes = (const char *)record;
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	switch (header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return take_map(spaces, bytes, header, time_ns);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return take_task(spaces, bytes, header, time_ns);
	default:
		return 0;
	}
}
