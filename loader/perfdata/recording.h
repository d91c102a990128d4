/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A perf.data file that is being read.
 *
 *     header.c, features.c -> scan.c -> queue -> replay.c, spe.c -> samples.c -> folder
 *
 * Functions that return an int fail with a message in `error`, except that -ENOMEM needs none.
 */
#pragma once

#include <errno.h>
#include <zstd.h>

#include "perfdata/queue.h"
#include "perfdata/source.h"
#include "perfdata/threads.h"
#include "profile/folder.h"

/* The records that perf adds to the kernel's. */
enum tool_record {
	TOOL_ATTR = 64,
	TOOL_TRACING_DATA = 66,
	TOOL_BUILD_ID = 67,
	TOOL_FINISHED_ROUND = 68,
	TOOL_AUXTRACE_INFO = 70,
	TOOL_AUXTRACE = 71,
	TOOL_EVENT_UPDATE = 78,
	TOOL_TIME_CONV = 79,
	TOOL_FEATURE = 80,
	TOOL_COMPRESSED = 81,
	TOOL_COMPRESSED2 = 83,
	TOOL_TYPE_LIMIT = 256, /* leaves room for those to come */
	QUEUED_SPE,	       /* in no file: a decoded SPE record */
};

enum feature {
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPUID = 9,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

/* From the ticks of a hardware trace to perf's clock. */
struct tick_clock {
	uint64_t shift;
	uint64_t multiplier; /* 0 if the recording does not say */
	uint64_t zero;
	uint64_t cycles;
	uint64_t mask;
};

struct aux_trace {
	bool is_spe;
	uint64_t pmu_type;
	struct recorded_event *event; /* NULL until it is needed */
	struct tick_clock clock;
	struct dict decoders;	/* by buffer */
	struct dict switches;	/* by CPU */
	uint64_t skipped_bytes; /* of other kinds of trace */
};

struct recorded_losses {
	uint64_t announced; /* by the kernel, as its buffers overflowed */
	uint64_t summed;    /* the same, as perf read it from each event at the end */
	uint64_t by_hardware;
	uint64_t aux_gaps;
	uint64_t throttles;
	uint64_t late_news;
	uint64_t damaged;
	char first_damage[200];
};

/* Without build ids, this is all that tells whether the code here is the recorded one. */
struct provenance {
	bool this_host; /* both are false if the recording does not say */
	bool other_host;
	bool this_release;
	bool has_build_ids;
};

struct unpacker {
	ZSTD_DStream *stream;
	uint8_t *bytes;
	size_t size; /* of a record whose rest is still to come */
	bool broken;
};

struct recording {
	struct ktally_error *error; /* of the call in progress */
	char *root;
	struct spaces_options spaces_options;
	struct folder_options folder_options;
	ktally_record_sink *sink;
	void *sink_context;
	struct target target;
	struct selector selector;

	struct source source;
	bool is_pipe_form;
	uint64_t data_end; /* 0 if the header does not say */
	uint64_t record_position;
	struct attrs attrs;
	char foreign_arch[32]; /* empty unless its stacks cannot be unwound */
	int64_t epoch_ns;      /* from perf's clock to the date, or 0 */
	struct provenance provenance;
	struct unpacker unpacker;
	struct queue queue;
	struct aux_trace aux;
	struct recorded_losses lost;

	uint64_t now;	    /* the latest time replayed */
	uint64_t forgotten; /* processes that ended before it are freed */
	struct threads threads;
	struct dict last_counts;
	struct spaces *spaces; /* NULL until samples_prepare() */
	struct folder *folder;
	struct ledger ledger;
	struct dict names_in_use;
	size_t folder_events;
	struct walk walk;
	uint64_t samples;
	uint64_t first_time;
	uint64_t last_time;
	bool unflushed; /* the sink has had records since its last NULL */
	bool lacks_cpu; /* some sample does */
	bool view_checked;
	bool reported;
};

/* perf_data.c. Counts a place that could not be read; `what` is a phrase. */
void recording_damaged(struct recording *recording, uint64_t position, const char *what);
/* Fails if the recording has nothing for the view that was asked for. */
int recording_check_view(const struct recording *recording);

/* header.c. Leaves the source at the first record. */
int header_read(struct recording *recording, const struct input *input);

/* features.c */
int feature_take(struct recording *recording, uint64_t feature, struct cursor contents);
int feature_take_build_ids(struct recording *recording, struct cursor records);
/* Takes the running kernel for the recorded one if host and release agree, unless an id follows. */
int feature_assume_kernel(struct recording *recording);

/* scan.c. Reads to the end. */
int scan_records(struct recording *recording);

/* replay.c. Takes the kernel's records from the queue. */
int replay_record(void *recording, const void *record);

/* samples.c. Put off until it is needed, since a pipe tells its architecture in a record. */
int samples_prepare(struct recording *recording);
/* Gives the folder the events that are meant to have samples, in their order. */
int samples_announce_events(struct recording *recording);
int samples_take(struct recording *recording, const struct perf_event_header *record);
/* `sample` lacks only its event. */
int samples_add(struct recording *recording, const struct origin *origin, struct sample *sample);

/* spe.c */
void spe_take_info(struct recording *recording, struct cursor body);
void spe_take_clock(struct recording *recording, struct cursor body);
/* Queues the records in a piece of the data that follows an AUXTRACE record with that body. */
int spe_take_data(struct recording *recording, struct cursor body, const uint8_t *bytes,
		  size_t size);
int spe_take_switch(struct recording *recording, const struct perf_event_header *record,
		    const struct origin *origin);
int spe_replay(struct recording *recording, const void *queued);
uint64_t spe_bad_bytes(const struct aux_trace *aux);
void spe_free(struct aux_trace *aux);

/* summary.c */
int summary_make(struct recording *recording, struct ktally_report **report);
