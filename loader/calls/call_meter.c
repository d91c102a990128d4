// SPDX-License-Identifier: BSD-2-Clause
#include "calls/call_meter.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define RANGES_PER_ROW 8
#define MOST_CELL_BITS 9
#define LEAST_CELL_BITS 5
#define CELL_BUDGET_BYTES ((size_t)12 << 20)
#define RING_BYTES ((size_t)64 << 20)
#define SLOW_CALLS_RING_BYTES ((size_t)8 << 20)
#define SLOW_NS 100000

struct call_meter *call_meter_of(void *columns)
{
	return (struct call_meter *)((char *)columns - offsetof(struct call_meter, columns));
}

static size_t counters_at(const struct call_meter *meter)
{
	return meter->columns.off_cpu ? OFF_CPU_WORDS : 0;
}

/* `on_cpu_ns` stands in for the times where BPF cannot read them. */
static void tally_events(const struct call_meter *meter, struct tally *tallies, int cpu,
			 const __u64 *extra, uint64_t on_cpu_ns)
{
	const struct counters *counters = &meter->bpf.counters;

	for (size_t i = 0; i < counters->settings.count; i++) {
		const __u64 *reading = &extra[counters_at(meter) + counters->items[i].word];

		tally_add(&tallies[counters->items[i].event], reading[0],
			  counters_times(counters, i, cpu, reading, on_cpu_ns));
	}
}

/* The kernel's buckets have 32 bits, which only a reader that is stalled for long lets overflow. */
static void take_buckets(struct range *range, const struct call_sums *sums)
{
	uint64_t missing = sums->calls;

	for (int i = 0; i < RANGE_BUCKETS; i++) {
		range->counts[i] = sums->buckets[i];
		missing -= sums->buckets[i];
	}
	if ((int64_t)missing > 0)
		range->counts[histogram_index(sums->total_ns / sums->calls) % RANGE_BUCKETS] +=
			missing;
}

static void take_calls(struct call_meter *meter, int cpu, const struct call_sums *sums)
{
	struct timing_span *span = &meter->scratch->interval;
	const __u64 *own = &sums->extra[meter->settings.extra_words - meter->own_words];
	uint64_t low_ns, high_ns;

	span->words[TIMING_CALLS] = sums->calls;
	span->words[TIMING_TOTAL_NS] = sums->total_ns;
	take_buckets(span->spread.ranges, sums);
	/* An extreme that two CPUs wrote at once is still known to its bucket. */
	spread_bounds(&span->spread, &low_ns, &high_ns);
	low_ns = histogram_index(~sums->inverted_min_ns) == histogram_index(low_ns)
			 ? ~sums->inverted_min_ns
			 : low_ns;
	span->inverted_min_ns = ~low_ns;
	span->max_ns =
		histogram_index(sums->max_ns) == histogram_index(high_ns) ? sums->max_ns : high_ns;
	if (meter->columns.off_cpu) {
		span->words[TIMING_OFF_CPU_NS] = sums->extra[0];
		span->words[TIMING_WAIT_NS] = sums->extra[1];
	}
	for (size_t i = 0; i < meter->own_words; i++)
		span->words[TIMING_OWN + i] = own[i];
	tally_events(meter, meter->scratch->events, cpu, sums->extra,
		     sums->total_ns - span->words[TIMING_OFF_CPU_NS]);
}

static int add_scratch(struct call_meter *meter, const struct owner *owner, uint64_t item,
		       uint64_t seen_ns)
{
	struct ledger *ledger = &meter->bpf.meter.ledger;
	int err = ledger_add(ledger, owner, item, seen_ns, meter->scratch);

	memset(meter->scratch, 0, ledger->type.size);
	return err;
}

static int take_cell(void *context, int cpu, const void *key_bytes, const void *value)
{
	struct call_meter *meter = context;
	struct timing_span *span = &meter->scratch->interval;
	const struct call_key *key = key_bytes;
	const struct call_sums *sums = value;
	struct errno_count failed = {.code = key->outcome, .count = sums->calls};
	struct range range = {.index = key->range};
	struct owner owner = key->owner;

	if (!sums->calls)
		return 0;
	if (owner.kind == OWNER_OTHER)
		owner.cpu = ANY_CPU;
	if (key->outcome == OUTCOME_UNFINISHED) {
		span->words[TIMING_UNFINISHED] = sums->calls;
		span->words[TIMING_UNFINISHED_NS] = sums->total_ns;
		return add_scratch(meter, &owner, key->item, sums->seen_ns);
	}
	span->spread = (struct spread){.ranges = &range, .range_count = 1, .errnos = &failed};
	if (key->outcome != OUTCOME_RETURNED) {
		span->spread.errno_count = 1;
		span->words[TIMING_ERRORS] = sums->calls;
	}
	if (key->range == UNTIMED) {
		span->spread.range_count = 0;
		span->words[TIMING_CALLS] = span->words[TIMING_UNTIMED] = sums->calls;
	} else {
		take_calls(meter, cpu < 0 ? owner.cpu : cpu, sums);
	}
	return add_scratch(meter, &owner, key->item, sums->seen_ns);
}

int call_meter_add_unfinished(struct call_meter *meter, const struct open_call *call, bool ended)
{
	struct timing *timing = meter->scratch;

	if (!cpu_list_has(&meter->bpf.meter.target.cpus, call->owner.cpu))
		return 0;
	*(ended ? &timing->interval.words[TIMING_UNFINISHED] : &timing->open) = 1;
	*(ended ? &timing->interval.words[TIMING_UNFINISHED_NS] : &timing->open_ns) =
		call->so_far_ns;
	return add_scratch(meter, &call->owner, call->item, 0);
}

static int take_open_call(void *meter, const void *call)
{
	return call_meter_add_unfinished(meter, call, false);
}

int call_meter_walk_open(struct call_meter *meter, const char *program)
{
	return programs_walk(&meter->bpf.programs, program, sizeof(struct open_call),
			     take_open_call, meter);
}

static int list_open_calls(struct call_meter *meter, struct ktally_error *error)
{
	int err;

	ledger_each(&meter->bpf.meter.ledger, timing_forget_open);
	if (meter->columns.times_unmeasured)
		return 0;
	err = meter->kind->list_open(meter);
	return err ? fail(error, EIO, "cannot list the calls in progress: %s", strerror(-err)) : 0;
}

int call_meter_enable(struct ktally_meter *base, struct ktally_error *error)
{
	struct call_meter *meter = (struct call_meter *)base;
	int err = bpf_meter_enable(base, error);

	/* Until now, every call that began after the last disabling was passed over. */
	meter->shared->from_ns = watch_kernel_ns(&meter->bpf.watch);
	__atomic_store_n(&meter->shared->until_ns, 0, __ATOMIC_RELEASE);
	return err;
}

static uint64_t count_writers(const struct table *table)
{
	uint64_t writers = 0;

	for (int cpu = 0; cpu < table->shape.cpu_count; cpu++)
		writers += ((const volatile struct call_cpu *)table_cpu(table, cpu))->writers;
	return writers;
}

/* Their records have no place in the ring yet, so its last reading cannot wait for them. */
static void await_writers(struct bpf_meter *bpf)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + WRITER_PATIENCE_NS;

	while (count_writers(&bpf->table) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		usleep(WRITER_LOOK_US);
	bpf->stream.dropped += count_writers(&bpf->table);
}

/* The calls that are open now stay in the reports as unfinished, and later ones are passed over. */
int call_meter_disable(struct ktally_meter *base, struct ktally_error *error)
{
	struct call_meter *meter = (struct call_meter *)base;
	int err;

	meter->shared->until_ns = meter->shared->walk_ns = watch_kernel_ns(&meter->bpf.watch);
	err = watch_poll(&meter->bpf.watch, error) ?: list_open_calls(meter, error)
		  ?: bpf_meter_disable(base, error);
	if (!err)
		await_writers(&meter->bpf);
	return err;
}

int call_meter_gather(struct ktally_meter *base, struct ktally_error *error)
{
	struct call_meter *meter = (struct call_meter *)base;
	int err;

	meter->shared->walk_ns = watch_kernel_ns(&meter->bpf.watch);
	err = bpf_meter_gather(base, error);
	if (!err && base->enabled) {
		err = list_open_calls(meter, error);
		bpf_meter_count_losses(&meter->bpf);
	}
	ledger_each(&base->ledger, timing_settle);
	return err;
}

void call_meter_describe(struct ktally_meter *base, struct ktally_report *report)
{
	timing_describe(&((struct call_meter *)base)->columns, report);
}

void call_meter_release(struct ktally_meter *base)
{
	struct call_meter *meter = (struct call_meter *)base;

	bpf_meter_release(base);
	event_list_free(&meter->columns.events);
	free(meter->scratch);
}

static size_t add_time_fields(const struct call_meter *meter, const struct call_record *call,
			      const __u64 *extra, struct ktally_field *fields)
{
	static const struct ktally_column columns[] = {
		{.name = "duration_ns", .unit = "ns", .adds = true},
		{.name = "running_ns", .unit = "ns", .adds = true},
		{.name = "cpu_wait_ns", .unit = "ns", .adds = true},
		{.name = "blocked_ns", .unit = "ns", .adds = true},
	};
	size_t count = meter->columns.off_cpu ? ARRAY_SIZE(columns) : 1;
	const __u64 none[OFF_CPU_WORDS] = {0}, *off = meter->columns.off_cpu ? extra : none;
	const uint64_t times[] = {call->duration_ns, call->duration_ns - off[0], off[1],
				  off[0] - off[1]};

	for (size_t i = 0; i < count; i++) {
		fields[i] = (struct ktally_field){&columns[i], value_integer((int64_t)times[i])};
		if (i >= 2 && meter->columns.wait_unmeasured)
			fields[i].value.type = KTALLY_NULL;
	}
	return count;
}

/* One call is too short to scale: an event that missed any of it is null. */
static size_t add_event_fields(const struct call_meter *meter, const struct record_head *head,
			       const __u64 *extra, struct ktally_field *fields)
{
	const struct counters *counters = &meter->bpf.counters;

	for (size_t i = 0; i < meter->columns.events.count; i++)
		fields[i] = (struct ktally_field){.column = &meter->event_columns[i]};
	for (size_t i = 0; i < counters->settings.count; i++) {
		const __u64 *reading = &extra[counters_at(meter) + counters->items[i].word];
		struct tally_times times =
			counters_times(counters, i, head->owner.cpu, reading, 1000);

		if (times.running >= times.enabled)
			fields[counters->items[i].event].value = value_integer((int64_t)reading[0]);
	}
	return meter->columns.events.count;
}

static int decode(struct ktally_meter *base, const struct record_head *head, const void *payload,
		  size_t size, struct ktally_record *record, struct ktally_field *keys)
{
	struct call_meter *meter = (struct call_meter *)base;
	const struct call_record *call = payload;
	const __u64 *extra = (const __u64 *)(call + 1);
	static const struct ktally_column unfinished_column = {
		.name = "unfinished", .unit = "count", .annotation = true};
	bool unfinished = call->outcome == OUTCOME_UNFINISHED;
	struct ktally_field *next = meter->fields;

	(void)size;
	next += add_time_fields(meter, call, extra, next);
	next += add_event_fields(meter, head, extra, next);
	/* Of an unfinished call only the time so far is known, and of an untimed one nothing. */
	for (struct ktally_field *field = meter->fields; field < next; field++)
		if (call->range == UNTIMED || (unfinished && field > meter->fields))
			field->value.type = KTALLY_NULL;
	*next++ = (struct ktally_field){&unfinished_column,
					unfinished ? value_integer(1) : value_text(NULL)};
	next += meter->kind->decode(meter, call,
				    extra + meter->settings.extra_words - meter->own_words, record,
				    keys, next);
	record->time_ns -= (int64_t)call->duration_ns;
	record->values = meter->fields;
	record->value_count = (size_t)(next - meter->fields);
	return 0;
}

static int choose_events(struct call_meter *meter, const struct ktally_options *options,
			 const char *text, struct ktally_error *error)
{
	struct event_list *events = &meter->columns.events;
	bool wanted[MAX_EVENTS];
	int err = text ? event_list_parse(events, text, SYSFS, error) : 0;

	memset(wanted, true, sizeof(wanted));
	meter->bpf.meter.metrics.time_column = "total_ns";
	err = err ?: meter_add_metrics(&meter->bpf.meter, options, events, error);
	if (!err && events->count && meter->columns.times_unmeasured)
		return fail(error, EINVAL, "cannot count \"%s\" inside calls: %s; drop one of them",
			    events->items[0].name, meter->columns.times_unmeasured);
	err = err ?: bpf_meter_choose_counters(&meter->bpf, events, wanted, error);
	if (!err && meter->bpf.counters.words > MAX_CALL_COUNTER_WORDS)
		return fail(
			error, E2BIG,
			"too many events to count inside calls; the limit is %d, where a hardware "
			"event counts as %d",
			MAX_CALL_COUNTER_WORDS, TIMED_WORDS);
	for (size_t i = 0; i < events->count; i++)
		meter->event_columns[i] = (struct ktally_column){
			.name = events->items[i].name,
			.unit = events->items[i].unit,
			.unmeasured = events->items[i].unmeasured,
			.adds = true,
		};
	meter->columns.rough_coverage = !meter->bpf.counters.settings.have_times;
	return err;
}

static int check_options(const struct ktally_meter *meter, const struct ktally_options *options,
			 const struct call_options *calls, struct ktally_error *error)
{
	const struct ktally_error *no_bpf = &meter->features.no_bpf;

	if (calls->flags & ~(uint64_t)CALL_FLAGS)
		return fail(error, EINVAL, "a call flag is set that this libktally does not have");
	if (calls->slower_ns < 0)
		return fail(error, EINVAL, "slower_ns is negative");
	if (!options->sink && (calls->slower_ns || (options->flags & KTALLY_STACKS)))
		return fail(
			error, EINVAL,
			"slower_ns and stacks are for records; set keep_records, or give a sink");
	if (!meter->features.has[FEATURE_BPF])
		return fail(error, no_bpf->code, "cannot time calls without BPF: %s",
			    no_bpf->message);
	return 0;
}

int call_meter_prepare(struct call_meter *meter, const struct ktally_options *options,
		       struct call_options calls, struct ktally_error *error)
{
	struct ktally_meter *base = &meter->bpf.meter;
	struct sums_type type;
	size_t counter_words;
	int err;

	base->target.names_records = options->sink;
	err = features_probe(&base->features, options->fallbacks, error)
		  ?: target_init(&base->target, options, options->depth ? "cgroup" : "", error)
		  ?: check_options(base, options, &calls, error);
	if (err)
		return err;
	meter->columns.off_cpu = calls.flags & KTALLY_CALLS_OFF_CPU;
	meter->columns.histogram = calls.flags & KTALLY_CALLS_HISTOGRAM;
	err = choose_events(meter, options, calls.events, error);
	if (err)
		return err;
	counter_words = meter->bpf.counters.words;
	meter->settings = (struct calls_settings){
		.slower_ns = (__u64)calls.slower_ns,
		.extra_words = (__u32)(counters_at(meter) + counter_words + meter->own_words),
		.clock_words =
			meter->columns.off_cpu || counter_words ? CLOCK_WORDS + counter_words : 0,
		.off_cpu = meter->columns.off_cpu,
	};
	meter->bpf.take_cell = take_cell;
	meter->bpf.stream.sink = options->sink;
	meter->bpf.stream.sink_context = options->sink_context;
	meter->bpf.stream.decode = decode;
	if (options->flags & KTALLY_STACKS)
		err = stream_want_stacks(&meter->bpf.stream, base, options, false, error);
	if (err)
		return err;

	type = timing_sums_type(&meter->columns);
	type.add_keys = meter->kind->add_keys;
	type.show_keys = meter->kind->show_keys;
	meter->scratch = calloc(1, type.size);
	return meter->scratch && !ledger_init(&base->ledger, &base->target, type)
		       ? 0
		       : fail_memory(error);
}

void call_meter_configure(struct call_meter *meter, struct call_meter_memory memory,
			  size_t task_size)
{
	const struct target *target = &meter->bpf.meter.target;
	struct programs *programs = &meter->bpf.programs;
	struct table_shape shape = {
		.cpu_state_size = sizeof(struct call_cpu),
		.key_room = sizeof(struct call_key),
		.key_size = sizeof(struct call_key),
		.value_size = offsetof(struct call_sums, extra) +
			      meter->settings.extra_words * sizeof(__u64),
		.capacity = target->max_rows * RANGES_PER_ROW,
		.cell_bits = MOST_CELL_BITS,
		.least_cell_bits = LEAST_CELL_BITS,
		.cell_budget = CELL_BUDGET_BYTES,
		.overflow_cells = CALL_OVERFLOW_CELLS,
	};

	bpf_meter_configure(&meter->bpf, memory.common, shape, task_size);
	*memory.calls = meter->settings;
	memory.shared->until_ns = 1;
	stream_configure(&meter->bpf.stream, programs, memory.stream,
			 meter->settings.slower_ns >= SLOW_NS ? SLOW_CALLS_RING_BYTES : RING_BYTES,
			 sizeof(struct call_record) +
				 (meter->settings.extra_words + meter->kind->record_words) *
					 sizeof(__u64));
	programs_want(programs, "calls_switch", meter->settings.clock_words);
	programs_want(programs, "switch_arrival", meter->bpf.counters.words);
	programs_want(programs, "calls_probe", meter->columns.off_cpu);
}

int call_meter_start(struct call_meter *meter, struct call_meter_memory memory,
		     struct ktally_error *error)
{
	const struct bpf_program *probe =
		bpf_object__find_program_by_name(meter->bpf.programs.object, "calls_probe");
	int err = bpf_meter_start(&meter->bpf, memory.common, error);

	meter->shared = memory.shared;
	if (!err && meter->columns.off_cpu && programs_run(probe, -1, 0, 0) != true)
		meter->columns.wait_unmeasured = "this kernel was built without CONFIG_SCHED_INFO";
	return err;
}
