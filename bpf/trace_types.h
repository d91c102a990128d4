/* SPDX-License-Identifier: BSD-2-Clause */
/* What trace.bpf.c shares with the loader. */
#pragma once

#include "target_types.h"

#define MAX_TRACEPOINTS 128
#define MAX_DYNAMIC_FIELDS 32
#define MAX_TRACE_BYTES 8192 /* the kernel's own limit */

/* What it takes to find the end of a tracepoint's record. */
struct trace_shape {
	__u16 fixed_size;
	__u16 dynamic_count;
	struct {
		__u16 at;   /* of a word that holds length << 16 | offset */
		__u16 base; /* what that offset counts from */
	} dynamic[MAX_DYNAMIC_FIELDS];
};

/* Takes the place of a record's common fields, so that the others keep their offsets. */
struct trace_record {
	__u32 tracepoint; /* its index, which is also its cookie */
	__u32 size;	  /* with this head */
};

struct trace_key {
	__u64 tracepoint;
	struct owner owner; /* last, since only its short part may be in use */
};

struct trace_sums {
	__u64 seen_ns;
	__u64 records;
};

struct trace_cell {
	struct trace_key key;
	struct trace_sums sums;
};
