// SPDX-License-Identifier: BSD-2-Clause
/* The meter of tracepoint records. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/plain_locale.h"
#include "meter/bpf_meter.h"
#include "trace/hooks.h"

/* The analyzer takes a function that only a system header declares to free nothing. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include "trace.skel.h"
#include "trace_probed.skel.h"

#define RING_BYTES ((size_t)16 << 20)

struct trace_meter {
	struct bpf_meter bpf;
	struct trace_bpf *skeleton;
	struct tracepoints tracepoints;
	struct links hooks;
	char raw[MAX_TRACE_BYTES]; /* of the record being sent */
};

/* What every tracepoint's record starts with. */
struct common_fields {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	uint32_t pid;
};

_Static_assert(sizeof(struct common_fields) == sizeof(struct trace_record),
	       "one replaces the other");

struct record_counts {
	uint64_t interval;
	uint64_t closed;
};

static int merge(void *meter, void *to, const void *from)
{
	struct record_counts *sum = to;
	const struct record_counts *more = from;

	(void)meter;
	sum->interval += more->interval;
	sum->closed += more->closed;
	return 0;
}

static uint64_t weigh(const void *sums)
{
	const struct record_counts *counts = sums;

	return counts->interval + counts->closed;
}

static void show(void *meter, struct ktally_report *report, struct report_row *row,
		 const void *sums, enum ktally_span span)
{
	const struct record_counts *counts = sums;

	(void)meter;
	(void)report;
	row->values[0] =
		value_integer((int64_t)(span == KTALLY_TOTAL ? weigh(counts) : counts->interval));
}

static int close_interval(void *meter, void *sums)
{
	struct record_counts *counts = sums;

	(void)meter;
	*counts = (struct record_counts){.closed = weigh(counts)};
	return 0;
}

static void add_keys(void *meter, struct ktally_report *report)
{
	(void)meter;
	report_add_key(report, "tracepoint", false);
}

static void show_keys(void *context, struct ktally_report *report, struct ktally_value *keys,
		      uint64_t item)
{
	const struct trace_meter *meter = context;

	keys[0] = report_text(report, meter->tracepoints.items[item].name);
}

static int take_cell(void *context, int cpu, const void *key_bytes, const void *value)
{
	struct trace_meter *meter = context;
	const struct trace_key *key = key_bytes;
	const struct trace_sums *sums = value;
	struct record_counts counts = {.interval = sums->records};

	(void)cpu;
	return ledger_add(&meter->bpf.meter.ledger, &key->owner, key->tracepoint, sums->seen_ns,
			  &counts);
}

/* The kernel keeps the common fields from BPF. Two are known anyway; the others stay 0. */
static void restore_raw(struct trace_meter *meter, const struct record_head *head,
			const struct trace_record *own, size_t size, struct ktally_record *record)
{
	const struct common_fields common = {
		.type = (uint16_t)meter->tracepoints.items[own->tracepoint].id,
		.pid = head->owner.tid,
	};

	if (size < sizeof(common) || size > sizeof(meter->raw))
		return;
	memcpy(meter->raw, own, size);
	memcpy(meter->raw, &common, sizeof(common));
	record->raw = meter->raw;
	record->raw_size = size;
}

static int decode(struct ktally_meter *base, const struct record_head *head, const void *payload,
		  size_t room, struct ktally_record *record, struct ktally_field *keys)
{
	static const struct ktally_column key_column = {.name = "tracepoint", .unit = ""};
	struct trace_meter *meter = (struct trace_meter *)base;
	struct tracepoints *set = &meter->tracepoints;
	const struct trace_record *own = payload;
	const struct tracepoint *tracepoint = &set->items[own->tracepoint];
	size_t size = own->size < room ? own->size : room;

	tracepoints_decode(set, tracepoint, payload, size);
	restore_raw(meter, head, own, size, record);
	keys[0] = (struct ktally_field){&key_column, value_text(tracepoint->name)};
	record->key_count++;
	record->name = tracepoint->name;
	record->values = set->values;
	record->value_count = set->value_count;
	return 0;
}

static void describe(struct ktally_meter *meter, struct ktally_report *report)
{
	(void)meter;
	report_add_column(report,
			  (struct ktally_column){.name = "records", .unit = "count", .adds = true});
}

static void release(struct ktally_meter *base)
{
	struct trace_meter *meter = (struct trace_meter *)base;

	links_abandon(&meter->hooks);
	bpf_meter_release(base);
	trace_bpf__destroy(meter->skeleton);
	tracepoints_free(&meter->tracepoints);
}

static const struct meter_type trace_type = {
	.kind = "trace",
	.enable = bpf_meter_enable,
	.disable = bpf_meter_disable,
	.poll = bpf_meter_poll,
	.gather = bpf_meter_gather,
	.describe = describe,
	.release = release,
};

static int check_options(const struct features *features, const struct ktally_options *options,
			 struct ktally_error *error)
{
	if (!options->sink)
		return fail(error, EINVAL,
			    "a trace needs keep_records or a sink; to only count tracepoints, use "
			    "a count meter");
	if (!features->has[FEATURE_BPF])
		return fail(error, features->no_bpf.code, "cannot trace without BPF: %s",
			    features->no_bpf.message);
	if (!features->has[FEATURE_TASK_REGISTERS])
		return fail(
			error, EOPNOTSUPP,
			"cannot trace without BPF cookies, which take Linux 5.15; \"ktally count "
			"-e\" can count tracepoints without them");
	return 0;
}

static int prepare(struct trace_meter *meter, const struct ktally_options *options,
		   const struct ktally_trace_options *trace, struct ktally_error *error)
{
	struct ktally_meter *base = &meter->bpf.meter;
	struct stream *stream = &meter->bpf.stream;
	struct sums_type type = {
		.size = sizeof(struct record_counts),
		.context = meter,
		.merge = merge,
		.show = show,
		.close_interval = close_interval,
		.add_keys = add_keys,
		.show_keys = show_keys,
		.weigh = weigh,
	};
	int err;

	base->target.names_records = true;
	err = features_probe(&base->features, options->fallbacks, error);
	err = err ?: target_init(&base->target, options, options->depth ? "cgroup" : "", error);
	err = err ?: check_options(&base->features, options, error);
	err = err ?: tracepoints_parse(&meter->tracepoints, trace->tracepoints, SYSFS, error);
	if (err)
		return err;
	meter->bpf.take_cell = take_cell;
	stream->sink = options->sink;
	stream->sink_context = options->sink_context;
	stream->decode = decode;
	if (options->flags & KTALLY_STACKS)
		err = stream_want_stacks(stream, base, options, true, error);
	if (err)
		return err;
	return ledger_init(&base->ledger, &base->target, type) ? fail_memory(error) : 0;
}

static int attach(struct trace_meter *meter, struct ktally_error *error)
{
	const struct tracepoints *set = &meter->tracepoints;
	int shapes = bpf_map__fd(meter->skeleton->maps.shapes);

	for (__u32 i = 0; i < set->count; i++)
		if (bpf_map_update_elem(shapes, &i, &set->items[i].format.shape, BPF_ANY))
			return fail(error, EIO, "cannot tell the kernel about %s: %s",
				    set->items[i].name, strerror(errno));
	return trace_hooks_attach(&meter->hooks, meter->skeleton->progs.trace_hit, set, error);
}

static int start(struct trace_meter *meter, struct ktally_error *error)
{
	struct bpf_meter *bpf = &meter->bpf;
	size_t count = meter->tracepoints.count;
	/* No cache of cells: every record takes the ring buffer's lock anyway. */
	struct table_shape shape = {
		.cpu_state_size = sizeof(struct cpu_control),
		.key_room = sizeof(struct trace_key),
		.key_size = sizeof(struct trace_key),
		.value_size = sizeof(struct trace_sums),
		.capacity = bpf->meter.target.max_rows,
		.overflow_cells = 1,
	};
	char what[32];
	int err;

	if (BPF_METER_OPEN(bpf, trace, meter->skeleton))
		return fail_memory(error);
	bpf_meter_configure(bpf, BPF_METER_MEMORY(meter->skeleton), shape, 0);
	stream_configure(&bpf->stream, &bpf->programs, STREAM_MEMORY(meter->skeleton), RING_BYTES,
			 MAX_TRACE_BYTES);
	err = bpf_meter_start(bpf, BPF_METER_MEMORY(meter->skeleton), error);
	snprintf(what, sizeof(what), "%zu tracepoint%s", count, count == 1 ? "" : "s");
	bpf_meter_set_description(bpf, what);
	return err ?: attach(meter, error);
}

int ktally_trace_open(const struct ktally_options *options,
		      const struct ktally_trace_options *trace, struct ktally_meter **meter,
		      struct ktally_error *error)
{
	IN_PLAIN_LOCALE;
	struct ktally_options common;
	struct ktally_trace_options own;
	struct ktally_meter *base = NULL;
	struct trace_meter *made;
	int err = meter_create(&base, sizeof(*made), &trace_type, error);

	err = err ?: meter_take_options(base, &common, options, error);
	err = err ?: options_import(&own, sizeof(own), trace, error);
	err = err ?: meter_refuse_metrics(&common, error);
	if (err)
		return meter_deliver(base, err, meter);
	made = (struct trace_meter *)base;
	bpf_meter_begin(&made->bpf, &common);
	err = prepare(made, &common, &own, error) ?: start(made, error);
	bpf_meter_end(&made->bpf);
	return meter_deliver(base, err, meter);
}
