// SPDX-License-Identifier: BSD-2-Clause
#include "stacks/sideband.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "pmu/perf.h"
#include "pmu/perf_ring.h"
#include "stacks/news.h"

/* Some 2,000 records: 200 short processes on one CPU between two polls. */
#define RING_BYTES ((size_t)256 * 1024)

struct listener {
	int fd;
	struct perf_ring ring;
};

struct waiting {
	uint64_t time_ns;
	uint64_t arrival;
	struct perf_event_header *record;
};

struct sideband {
	struct spaces *spaces;
	int epoll_fd;
	struct waiting *queue;
	size_t queued;
	uint64_t arrivals;
	uint64_t newest_ns;
	uint64_t lost;
	bool overflowed;
	int cpu_count;
	struct listener cpus[];
};

static int catch_up(void *sideband)
{
	return sideband_poll(sideband);
}

int sideband_create(struct sideband **sideband, struct spaces *spaces, int cpu_count,
		    struct ktally_error *error)
{
	struct sideband *made = calloc(1, sizeof(*made) + (size_t)cpu_count * sizeof(*made->cpus));

	if (!made)
		return fail_memory(error);
	made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (made->epoll_fd < 0 && raise_descriptor_limit())
		made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (made->epoll_fd < 0) {
		int code = errno;

		free(made);
		return fail(error, code, "cannot wait for news of mappings: %s", strerror(code));
	}
	made->spaces = spaces;
	made->cpu_count = cpu_count;
	for (int cpu = 0; cpu < cpu_count; cpu++)
		made->cpus[cpu].fd = -1;
	spaces_set_source(spaces, catch_up, made);
	*sideband = made;
	return 0;
}

static int enqueue(void *context, const struct perf_event_header *record)
{
	struct sideband *sideband = context;
	const uint64_t *words = (const void *)record;
	struct perf_event_header *copy;
	struct waiting *waiting;

	if (record->type == PERF_RECORD_LOST) {
		sideband->lost += words[2];
		sideband->overflowed = true;
		return 0;
	}
	copy = malloc(record->size);
	waiting = copy ? array_push(sideband->queue, sideband->queued) : NULL;
	if (!waiting) {
		free(copy);
		return -ENOMEM;
	}
	memcpy(copy, record, record->size);
	/* We ask for no build ids, but the kernel leaves the flag on after serving one who does. */
	if (copy->type == PERF_RECORD_MMAP2)
		copy->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	*waiting = (struct waiting){words[record->size / sizeof(*words) - 1], sideband->arrivals++,
				    copy};
	if (waiting->time_ns > sideband->newest_ns)
		sideband->newest_ns = waiting->time_ns;
	return 0;
}

static int drain(struct sideband *sideband, struct perf_ring *ring)
{
	uint64_t before = ring->page ? ring->page->data_tail : 0;
	int err = perf_ring_drain(ring, enqueue, sideband);

	/* A loss is only reported in front of that CPU's next record, which may be long in coming.
	 */
	if (ring->page && ring->page->data_tail - before + PATH_MAX > ring->size)
		sideband->overflowed = true;
	return err;
}

static void stop_listening(struct listener *listener)
{
	perf_ring_unmap(&listener->ring);
	if (listener->fd >= 0)
		close(listener->fd);
	listener->fd = -1;
}

static int open_event(int cpu)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.exclude_kernel = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = RING_BYTES / 4,
	};

	return perf_open_raising_limit(&attr, -1, cpu, -1);
}

int sideband_open_cpu(struct sideband *sideband, int cpu, struct ktally_error *error)
{
	struct epoll_event readable = {.events = EPOLLIN};
	struct listener fresh = {0}, *listener;
	int err;

	if (cpu < 0 || cpu >= sideband->cpu_count)
		return fail(error, ENODEV, "there is no CPU %d", cpu);
	listener = &sideband->cpus[cpu];
	/* It has been deaf since its CPU went offline. */
	sideband->overflowed |= listener->fd >= 0;
	if (drain(sideband, &listener->ring))
		return fail_memory(error);
	stop_listening(listener);
	fresh.fd = open_event(cpu);
	err = fresh.fd < 0
		      ? fresh.fd
		      : perf_ring_map(&fresh.ring, fresh.fd, RING_BYTES / (size_t)getpagesize());
	if (!err && epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, fresh.fd, &readable))
		err = -errno;
	if (err) {
		stop_listening(&fresh);
		return fail(error, -err, "cannot follow mappings on CPU %d: %s%s", cpu,
			    strerror(-err),
			    err == -EACCES || err == -EPERM
				    ? "; run as root, or with CAP_PERFMON and CAP_IPC_LOCK"
				    : "");
	}
	*listener = fresh;
	return 0;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	spaces_set_source(sideband->spaces, NULL, NULL);
	for (int cpu = 0; cpu < sideband->cpu_count; cpu++)
		stop_listening(&sideband->cpus[cpu]);
	for (size_t i = 0; i < sideband->queued; i++)
		free(sideband->queue[i].record);
	free(sideband->queue);
	close(sideband->epoll_fd);
	free(sideband);
}

int sideband_fd(const struct sideband *sideband)
{
	return sideband->epoll_fd;
}

static int drain_all(struct sideband *sideband)
{
	int err = 0;

	for (int cpu = 0; cpu < sideband->cpu_count && !err; cpu++)
		err = drain(sideband, &sideband->cpus[cpu].ring);
	return err;
}

static int compare_waiting(const void *left, const void *right)
{
	const struct waiting *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->arrival < b->arrival ? -1 : a->arrival > b->arrival;
}

static int deliver(struct sideband *sideband, uint64_t until_ns)
{
	struct waiting *queue = sideband->queue;
	size_t done = 0;
	int err = 0;

	qsort(queue, sideband->queued, sizeof(*queue), compare_waiting);
	for (; !err && done < sideband->queued && queue[done].time_ns <= until_ns; done++) {
		err = spaces_take_record(sideband->spaces, queue[done].record, queue[done].time_ns);
		free(queue[done].record);
	}
	sideband->queued -= done;
	memmove(queue, queue + done, sideband->queued * sizeof(*queue));
	return err;
}

/*
 * A fork can reach a ring just after its turn, and the child's exec a later ring just before. What
 * led to a record of the first round is in hand after a second; anything newer waits.
 */
int sideband_poll(struct sideband *sideband)
{
	int err = drain_all(sideband);
	uint64_t until_ns = sideband->newest_ns;

	if (!err && sideband->queued)
		err = drain_all(sideband) ?: deliver(sideband, until_ns);
	if (sideband->overflowed)
		spaces_doubt(sideband->spaces);
	sideband->overflowed = false;
	return err;
}

uint64_t sideband_lost(const struct sideband *sideband)
{
	return sideband->lost;
}
