// SPDX-License-Identifier: BSD-2-Clause
#include "funcs/open_frames.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "funcs_types.h"

#define BATCH_FRAMES 512

struct sweep {
	struct call_meter *meter;
	int fd;
	bool list_rest;
	uint64_t now_ns;
};

static int take_frame(const struct sweep *sweep, const struct frame_key *key,
		      const struct frame *frame)
{
	uint64_t from_ns = sweep->meter->shared->from_ns;
	uint64_t start_ns = frame->start_ns > from_ns ? frame->start_ns : from_ns;
	uint64_t end_ns =
		frame->left_ns && frame->left_ns < sweep->now_ns ? frame->left_ns : sweep->now_ns;
	bool stale =
		frame->left_ns && frame->left_ns < from_ns; /* it was reported before a pause */
	bool ended = frame->pid && kill((int)frame->pid, 0) && errno == ESRCH;
	struct open_call call = {frame->owner, frame->item,
				 end_ns > start_ns ? end_ns - start_ns : 0};

	if ((ended || stale) && bpf_map_delete_elem(sweep->fd, key))
		return 0;
	if (stale || key->place.function == NO_FUNCTION || key->place.function == FUNCTION_MASK ||
	    (!ended && (!sweep->list_rest || start_ns >= sweep->now_ns)))
		return 0;
	return call_meter_add_unfinished(sweep->meter, &call, ended);
}

int open_frames_sweep(struct call_meter *meter, bool list_rest)
{
	const struct bpf_map *map = programs_map(&meter->bpf.programs, "frames");
	const struct sweep sweep = {meter, bpf_map__fd(map), list_rest,
				    list_rest ? meter->shared->walk_ns
					      : watch_kernel_ns(&meter->bpf.watch)};
	size_t size = bpf_map__value_size(map);
	struct frame_key *keys = calloc(BATCH_FRAMES, sizeof(*keys) + size);
	int end = keys ? 0 : -ENOMEM, err = 0;
	__u32 place = 0;

	while (!end && !err) {
		char *frames = (char *)(keys + BATCH_FRAMES);
		__u32 count = BATCH_FRAMES;

		end = bpf_map_lookup_batch(sweep.fd, &place, &place, keys, frames, &count, NULL);
		for (__u32 i = 0; !err && (!end || end == -ENOENT) && i < count; i++)
			err = take_frame(&sweep, &keys[i], (const void *)(frames + i * size));
	}
	free(keys);
	return err ?: end == -ENOENT ? 0 : end;
}
