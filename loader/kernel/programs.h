/* SPDX-License-Identifier: BSD-2-Clause */
/* Loading, attaching and running the programs of one BPF object. */
#pragma once

#include <bpf/libbpf.h>

#include "kernel/features.h"

struct program_link {
	const struct bpf_program *program;
	struct bpf_link *link;
};

struct programs {
	struct bpf_object *object; /* owned by the meter's skeleton */
	const struct features *features;
	void (*log)(void *log_context, const char *line);
	void *log_context;
	struct program_link *links;
	size_t link_count;
	char complaint[200]; /* libbpf's first warning */
};

/* Between these two, what libbpf would print on this thread goes to `log` instead. */
void programs_capture_log(struct programs *programs);
void programs_release_log(void);

/* Before loading. Programs that are left out, and maps that are shrunk, cost nothing. */
void programs_want(struct programs *programs, const char *program, bool wanted);
struct bpf_map *programs_map(const struct programs *programs, const char *name);
void programs_size_map(struct programs *programs, const char *name, size_t entries);

int programs_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
		  struct ktally_error *error);
/* Attaches every loaded tracepoint program and iterator. */
int programs_attach(struct programs *programs, struct ktally_error *error);
/* Attaches a raw_tp program, if it was loaded and the kernel has its tracepoint. */
void programs_attach_late(struct programs *programs, const char *program);
void programs_detach(struct programs *programs);

/* Runs a raw_tp program on a CPU, or here if that is -1. Returns its result or a negative errno. */
int programs_run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second);

/* Runs a task iterator, and hands each record that it writes to `visit`, which may be NULL. */
int programs_walk(const struct programs *programs, const char *program, size_t record_size,
		  int (*visit)(void *context, const void *record), void *context);

/* How often the kernel skipped one of the programs because one was already running on that CPU. */
uint64_t programs_skipped(const struct programs *programs);
