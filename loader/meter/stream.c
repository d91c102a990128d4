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

void stream_configure(struct stream *stream, struct programs *programs,
		      struct stream_settings *in_kernel, size_t ring_bytes)
{
	programs_size_map(programs, "records", stream->sink ? ring_bytes : (size_t)getpagesize());
	if (!stream->sink)
		return;
	stream->settings.wake_bytes = (__u32)(ring_bytes / 16);
	stream->settings.own_pid_namespace = in_own_pid_namespace();
	*in_kernel = stream->settings;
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

struct stack {
	struct ktally_frame frames[2 * MAX_FRAMES];
	const struct ktally_frame *pointers[2 * MAX_FRAMES];
	size_t depth;
};

static void add_frames(struct stack *stack, const uint64_t *addresses, size_t count, bool kernel)
{
	for (size_t i = 0; i < count && i < MAX_FRAMES && addresses[i]; i++, stack->depth++) {
		stack->frames[stack->depth] =
			(struct ktally_frame){.address = addresses[i], .kernel = kernel};
		stack->pointers[stack->depth] = &stack->frames[stack->depth];
	}
}

static int send(struct stream *stream, const struct record_head *head, size_t size,
		const struct cgroup *cgroup)
{
	const uint64_t *user = (const uint64_t *)(head + 1);
	const uint64_t *kernel = user + (stream->settings.user_stacks ? MAX_FRAMES : 0);
	const char *payload =
		(const char *)(kernel + (stream->settings.kernel_stacks ? MAX_FRAMES : 0));
	struct ktally_field keys[STREAM_MAX_KEYS];
	struct ktally_record record = {
		.time_ns = (int64_t)head->made_ns - stream->watch->clock_offset_ns +
			   stream->meter->epoch_ns,
		.keys = keys,
		.key_count = STREAM_SHARED_KEYS,
	};
	char comm[COMM_SIZE + 1] = "";
	struct stack stack;
	int err;

	memcpy(comm, head->owner.comm, COMM_SIZE);
	set_shared_keys(keys, &head->owner, comm, cgroup);
	if (stream->settings.user_stacks || stream->settings.kernel_stacks) {
		stack.depth = 0;
		add_frames(&stack, kernel, head->kernel_frames, true);
		add_frames(&stack, user, head->user_frames, false);
		record.stack = stack.pointers;
		record.stack_depth = stack.depth;
	}
	err = stream->decode(stream->meter, head, payload,
			     size - (size_t)(payload - (const char *)head), &record,
			     keys + STREAM_SHARED_KEYS);
	if (err)
		return err;
	stream->sink(stream->sink_context, &record);
	stream->sent++;
	return 0;
}

/* Returns 1 for a record that has to wait. */
static int judge(struct stream *stream, const struct record_head *head, size_t size)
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
	return target_selects(target, &head->owner, cgroup) ? send(stream, head, size, cgroup) : 0;
}

static int take_record(void *context, void *bytes, size_t size)
{
	struct stream *stream = context;
	const struct record_head *head = bytes;
	size_t before = stream->held.size;
	int verdict = judge(stream, head, size);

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

static int judge_held(struct stream *stream)
{
	size_t kept = 0, size;
	int err = 0;

	for (size_t at = 0; at < stream->held.size; at += size) {
		char *entry = stream->held.bytes + at;
		int verdict;

		memcpy(&size, entry, sizeof(size));
		verdict = judge(stream, (const void *)(entry + sizeof(size)), size);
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
	int fd;

	if (!stream->sink)
		return 0;
	stream->meter = meter;
	stream->watch = watch;
	fd = bpf_map__fd(programs_map(watch->programs, "records"));
	stream->ring = ring_buffer__new(fd, take_record, stream, NULL);
	/* By edge, or the reader would come back for every single record. */
	if (!stream->ring || epoll_ctl(meter->epoll_fd, EPOLL_CTL_ADD, fd, &woken))
		return fail(error, errno, "cannot map a ring buffer: %s", strerror(errno));
	return 0;
}

void stream_free(struct stream *stream)
{
	ring_buffer__free(stream->ring);
	free(stream->held.bytes);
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
	stream->sent = 0;
	err = judge_held(stream) ?: ring_buffer__consume(stream->ring);
	if (stream->sent)
		stream->sink(stream->sink_context, NULL);
	stream->behind =
		stream->sent * sizeof(struct record_head) > stream->settings.wake_bytes / 4;
	return err < 0 && err != CAUGHT_UP ? fail_memory(error) : 0;
}
