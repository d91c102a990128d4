/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "target_types.h"

#define MAX_FRAMES 127

struct stream_settings {
	__u32 wake_bytes; /* the reader is woken when this much is waiting; 0 with no stream */
	__u8 user_stacks;
	__u8 kernel_stacks;
	__u8 own_pid_namespace;
};

/* After this come MAX_FRAMES words for each kind of stack that is on, and then the meter's part. */
struct record_head {
	struct owner owner; /* of the running task, with its own name and CPU */
	__u64 made_ns;
	__u16 user_frames;
	__u16 kernel_frames;
	__u32 unused;
};
