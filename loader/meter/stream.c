// SPDX-License-Identifier: BSD-2-Clause
#include "meter/stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/error.h"

#define MOST_HELD_BYTES ((size_t)128 << 20)
#define CAUGHT_UP (-EINPROGRESS)

static const struct ktally_column shared_keys[STREAM_SHARED_KEYS] = {
	{.name = "pid", .unit = ""},
	{.name = "tid", .unit = ""},
	{.name = "comm", .unit = ""},
	{.name = "cpu", .unit = ""},
	{.name = "cgroup", .unit = ""},
	{.name = "container", .unit = "", .annotation = true},
	{.name = "pod", .unit = "", .annotation = true},
	{.name = "namespace", .unit = "", .annotation = true},
};

int stream_want_stacks(struct stream *stream, struct ktally_meter *meter,
		       const struct ktally_options *options, bool kernel_too,
		       struct ktally_error *error)
{
	stream->settings.user_stacks = true;
	stream->settings.kernel_stacks = kernel_too;
	return stream_stacks_init(&stream->stacks, meter, options, &stream->settings, error);
}

void stream_configure(struct stream *stream, struct programs *programs, struct stream_memory memory,
		      size_t ring_bytes, size_t largest_payload)
{
	if (stream_has_stacks(stream))
		ring_bytes = stream_stacks_ring_bytes(&stream->stacks, ring_bytes);
	programs_size_map(programs, "records",
			  stream_is_on(stream) ? ring_bytes : (size_t)getpagesize());
	stream_stacks_configure(&stream->stacks, programs, memory.shared, &stream->settings,
				largest_payload);
	if (!stream_is_on(stream))
		return;
	stream->settings.wake_bytes = (__u32)(ring_bytes / 16);
	stream->settings.full_bytes = (__u32)(ring_bytes - ring_bytes / 8);
	stream->settings.own_pid_namespace = in_own_pid_namespace();
	*memory.settings = stream->settings;
}

/* For any task but the idle one, 0 means that it is outside of our pid namespace. */
static struct ktally_value id_value(const struct owner *owner, uint32_t id)
{
	return id || owner->kind == OWNER_IDLE ? value_integer(id) : value_text(NULL);
}

static void set_shared_keys(struct ktally_field *keys, const struct owner *owner, const char *comm,
			    const struct cgroup *cgroup)
{
	const struct identity nobody = {0}, *identity = cgroup ? &cgroup->identity : &nobody;
	const char *path = cgroup ? cgroup->path : NULL;
	const struct ktally_value values[STREAM_SHARED_KEYS] = {
		id_value(owner, owner->pid),
		id_value(owner, owner->tid),
		value_text(comm),
		value_integer(owner->cpu),
		value_text(path && !path[0] ? "/" : path),
		value_text(identity->container),
		value_text(identity->pod),
		value_text(identity->namespace),
	};

	for (size_t i = 0; i < STREAM_SHARED_KEYS; i++)
		keys[i] = (struct ktally_field){&shared_keys[i], values[i]};
}

void stream_begin_record(const struct stream *stream, const struct record_head *head,
			 const struct cgroup *cgroup, struct stream_record *made)
{
	made->record = (struct ktally_record){
		.time_ns = (int64_t)head->made_ns - stream->watch->clock_offset_ns +
			   stream->meter->epoch_ns,
		.keys = made->keys,
		.key_count = STREAM_SHARED_KEYS,
	};
	memcpy(made->comm, head->owner.comm, COMM_SIZE);
	made->comm[COMM_SIZE] = '\0';
	set_shared_keys(made->keys, &head->owner, made->comm, cgroup);
}

void stream_send(struct stream *stream, const struct ktally_record *record)
{
	stream->sink(stream->sink_context, record);
	stream->sent++;
}

void stream_flush(struct stream *stream)
{
	if (stream->sent)
		stream->sink(stream->sink_context, NULL);
	stream->sent = 0;
}

static int send(struct stream *stream, const struct record_head *head, const struct cgroup *cgroup)
{
	struct stream_record made;
	int err = 0;

	if (stream->take)
		return stream->take(stream->meter, head);
	stream_begin_record(stream, head, cgroup, &made);
	if (stream_has_stacks(stream))
		err = stream_stacks_fill(&stream->stacks, head, &made.record);
	err = err
		      ?: stream->decode(stream->meter, head, head + 1, head->payload_size,
					&made.record, made.keys + STREAM_SHARED_KEYS);
	if (!err)
		stream_send(stream, &made.record);
	return err;
}

/* Returns 1 for a record that has to wait. */
static int judge(struct stream *stream, const struct record_head *head)
{
	struct target *target = &stream->meter->target;
	const struct cgroup *cgroup = NULL;
	int err = head->owner.cgroup ? cgroups_find(&target->cgroups, head->owner.cgroup, &cgroup)
				     : 0;

	if (err)
		return err;
	if (!stream->ending && (head->made_ns > stream->judged_until_ns ||
				target_undecided(target, &head->owner, cgroup)))
		return 1;
	return target_selects(target, &head->owner, cgroup) ? send(stream, head, cgroup) : 0;
}

static int take_record(void *context, void *bytes, size_t size)
{
	struct stream *stream = context;
	const struct record_head *head = bytes;
	size_t before = stream->held.size;
	int verdict;

	stream->taken_bytes += size;
	if (stream->end.given_up) {
		stream->end.given_up--;
		return 0;
	}
	verdict = judge(stream, head);
	/* Keeps the next held record aligned; the ring rounds sizes up too. */
	size = (size + 7) & ~(size_t)7;
	if (verdict <= 0)
		return verdict;
	if (before > MOST_HELD_BYTES || !labels_append(&stream->held, &size, sizeof(size)) ||
	    !labels_append(&stream->held, bytes, size)) {
		stream->held.size = before;
		stream->dropped++;
	}
	/* A busy target would otherwise keep the reader here for ever. */
	return head->made_ns > stream->judged_until_ns ? CAUGHT_UP : 0;
}

static int consume(void *context)
{
	const struct stream *stream = context;

	return ring_buffer__consume(stream->ring);
}

static int judge_held(struct stream *stream)
{
	size_t kept = 0, size;
	int err = 0;

	for (size_t at = 0; at < stream->held.size; at += size) {
		char *entry = stream->held.bytes + at;
		int verdict;

		memcpy(&size, entry, sizeof(size));
		verdict = judge(stream, (const void *)(entry + sizeof(size)));
		size += sizeof(size);
		if (verdict < 0)
			err = verdict;
		if (verdict <= 0)
			continue;
		if (kept != at)
			memmove(stream->held.bytes + kept, entry, size);
		kept += size;
	}
	stream->held.size = kept;
	return err;
}

int stream_start(struct stream *stream, struct ktally_meter *meter, const struct watch *watch,
		 struct ktally_error *error)
{
	struct epoll_event woken = {.events = EPOLLIN | EPOLLET};
	const struct bpf_map *records;
	int fd;

	if (!stream_is_on(stream))
		return 0;
	stream->meter = meter;
	stream->watch = watch;
	records = programs_map(watch->programs, "records");
	fd = bpf_map__fd(records);
	stream->end = (struct stream_end){
		.ring_fd = fd,
		.ring_bytes = bpf_map__max_entries(records),
		.patience_ns = WRITER_PATIENCE_NS,
		.consume = consume,
		.context = stream,
	};
	stream->ring = ring_buffer__new(fd, take_record, stream, NULL);
	/* By edge, or the reader would come back for every single record. */
	if (!stream->ring || epoll_ctl(meter->epoll_fd, EPOLL_CTL_ADD, fd, &woken))
		return fail(error, errno, "cannot map a ring buffer: %s", strerror(errno));
	/* Before the clock runs, and while no record can pile up. */
	if (stream->settings.kernel_stacks && spaces_read_kernel_names(stream->stacks.spaces))
		return fail_memory(error);
	if (!stream_has_stacks(stream))
		return 0;
	return stream_stacks_start(&stream->stacks, watch_kernel_ns(watch), error);
}

void stream_free(struct stream *stream)
{
	ring_buffer__free(stream->ring);
	free(stream->held.bytes);
	stream_stacks_free(&stream->stacks);
}

int stream_poll(struct stream *stream, uint64_t until_ns, bool ending, struct ktally_error *error)
{
	struct epoll_event events[4];
	int err;

	if (!stream->ring)
		return 0;
	epoll_wait(stream->meter->epoll_fd, events, ARRAY_SIZE(events), 0); /* takes the edge */
	stream->judged_until_ns = until_ns;
	stream->ending = ending;
	stream->taken_bytes = 0;
	err = stream_stacks_poll(&stream->stacks, until_ns) ?: judge_held(stream);
	if (!err)
		err = ending ? stream_end_drain(&stream->end, &stream->dropped) : consume(stream);
	stream_flush(stream);
	stream->behind = stream->taken_bytes > stream->settings.wake_bytes / 2;
	return err < 0 && err != CAUGHT_UP ? fail_memory(error) : 0;
}
