/* SPDX-License-Identifier: BSD-2-Clause */
/* The loader's side of bpf/target_hooks.h: it gives the kernel a target, and follows its news. */
#pragma once

#include "kernel/programs.h"
#include "target/target.h"
#include "target_types.h"

struct watch {
	struct target *target;
	struct programs *programs;
	struct target_shared *shared;
	struct ring_buffer *notes;
	int64_t clock_offset_ns; /* not 0 inside a time namespace */
	uint64_t dropped_notes;	 /* that have been made up for */
	unsigned int news;	 /* a bit per enum note_kind, for the meter to clear */
};

/* Before the programs are loaded. `task_size`: how much of its struct meter_task the meter uses. */
void watch_configure(struct watch *watch, struct target *target, struct programs *programs,
		     struct target_settings *settings, size_t task_size);
/* After they are loaded: attaches them all, and finds the tasks and cgroups that exist. */
int watch_start(struct watch *watch, struct target_shared *shared, struct ktally_error *error);
void watch_free(struct watch *watch);

/* The time as BPF programs see it. */
uint64_t watch_kernel_ns(const struct watch *watch);

/* Readable when there is news. */
int watch_fd(const struct watch *watch);
int watch_poll(struct watch *watch, struct ktally_error *error);
/* Whether that news has come since this was last asked. */
bool watch_heard(struct watch *watch, enum note_kind kind);

/* Whether the caller's pids are other than the kernel's own. */
bool in_own_pid_namespace(void);

bool watch_target_ended(const struct watch *watch);
