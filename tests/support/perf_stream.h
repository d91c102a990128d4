/* SPDX-License-Identifier: BSD-2-Clause */
/* Makes perf.data by hand, and reads it back through the library. */
#pragma once

#include <linux/perf_event.h>

#include "ktally.h"

struct bytes {
	uint8_t *data;
	size_t size;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size);

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))

/* The fields that stream_comm() and stream_map() end with. */
#define USUAL_FIELDS                                                                               \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU)

/* Starts the pipe form. Events get the ids that they are given. */
void stream_begin(struct bytes *stream);
void stream_record(struct bytes *stream, uint32_t type, uint16_t misc, const void *body,
		   size_t size);
void stream_event(struct bytes *stream, struct perf_event_attr attr, uint64_t id);
/* These are of the event with the id 1, on CPU 0. `comm` has up to 7 characters, `path` 15. */
void stream_comm(struct bytes *stream, uint64_t time, uint32_t pid, uint32_t tid, const char *comm);
void stream_map(struct bytes *stream, uint64_t time, uint32_t pid, uint64_t start,
		const char *path);
void stream_sample(struct bytes *stream, uint64_t time, uint32_t pid, uint64_t ip);
void stream_round(struct bytes *stream);
/* The same recording in file form. Frees the stream. */
struct bytes stream_to_file(struct bytes stream);

struct reading {
	struct ktally_file_options options; /* set by the caller; `sink` is optional */
	struct ktally_report *report;	    /* NULL after a failure */
	struct ktally_error error;
};

/* Each frees the report of the reading before. */
int reading_of_fd(struct reading *reading, int fd);
int reading_of_bytes(struct reading *reading, const uint8_t *data, size_t size);
uint64_t reading_loss(const struct reading *reading, const char *cause);
bool reading_notes(const struct reading *reading, const char *part);
/* A column's value in a row, or in the total if that is NULL. */
int64_t reading_value(const struct reading *reading, const struct ktally_row *row,
		      const char *column);
/* A record's key or value. */
struct ktally_value record_field(const struct ktally_record *record, const char *name);
