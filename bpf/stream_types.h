/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "target_types.h"

#define MAX_FRAMES 127
#define REGISTER_WORDS 34 /* of a struct pt_regs; x86-64 fills fewer */
#define MAX_STACK_COPY (256 << 10)
#define COPY_PIECE 4096 /* never crosses a page */
#define DRAFTS_PER_CPU 3
#define IMAGE_CACHE_BITS 10

struct stream_settings {
	__u32 wake_bytes;  /* the reader is woken when this much is waiting; 0 with no stream */
	__u32 full_bytes;  /* from here on, records with stacks give way to those without */
	__u32 copy_bytes;  /* the most that is copied of a user stack */
	__u32 draft_bytes; /* the largest record with a stack */
	__u8 user_stacks;
	__u8 kernel_stacks;
	__u8 registers; /* bpf_task_pt_regs can be used */
	__u8 own_pid_namespace;
	__u8 arm64;
};

/*
 * An image is a process with the code that it has mapped now. Each of these caches holds it in the
 * place that its top bits name.
 */
struct stream_shared {
	__u64 announced[1 << IMAGE_CACHE_BITS];
	__u64 framed[1 << IMAGE_CACHE_BITS]; /* the loader wants no copies of its stacks */
};

/* After this comes the meter's part, and then perhaps a stack. */
struct record_head {
	struct owner owner; /* of the running task, with its own name and CPU */
	__u64 made_ns;
	__u32 payload_size;
	__u32 stack_size;
};

enum stack_extra {
	STACK_FRAMES_ONLY,
	STACK_COPIED,	 /* the frames are followed by the registers, and then the copy */
	STACK_REGISTERS, /* ...by the registers alone, as the task is not the running one */
};

/* After this come the kernel's frames, and then those that the user's frame pointers give. */
struct taken_stack {
	__u64 image;	  /* 0 for a task with no user side */
	__u64 callers[2]; /* see struct user_stack */
	__u16 kernel_frames;
	__u16 user_frames;
	__u32 extra;
};

#define MAX_TAKEN_FRAMES_SIZE (sizeof(struct taken_stack) + sizeof(__u64) * 2 * MAX_FRAMES)

/* Where a record with a stack is put together, since its size is not known beforehand. */
struct draft {
	__u64 users;
	__u32 index;
	__u32 urgent; /* its process's files should be opened while it lives */
	struct record_head head;
};
