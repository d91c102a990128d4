// SPDX-License-Identifier: BSD-2-Clause
/* Counting with bpf/count.bpf.c. */
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "count/columns.h"
#include "count/count.h"
#include "count_types.h"
#include "meter/bpf_meter.h"
#include "pmu/perf.h"

#include "count.skel.h"
#include "count_probed.skel.h"

#define NEEDS_COUNTER FIXED_WORDS
#define MOST_CELL_BITS 10
#define LEAST_CELL_BITS 7
#define CELL_BUDGET_BYTES ((size_t)4 << 20) /* each read looks at every cell of one half */

struct count_meter {
	struct bpf_meter bpf;
	struct count_bpf *skeleton;
	struct count_columns columns;
	enum count_word words[MAX_EVENTS]; /* where each event is found, or NEEDS_COUNTER */
	int migrations_fd;
	struct tally tallies[MAX_TALLIES]; /* on their way to the ledger */
};

static enum count_word word_of(const struct event *event)
{
	const struct perf_event_attr *attr = event->unmeasured ? NULL : &event->encodings[0].attr;

	if (!attr || attr->type != PERF_TYPE_SOFTWARE)
		return NEEDS_COUNTER;
	if (attr->config == PERF_COUNT_SW_TASK_CLOCK || attr->config == PERF_COUNT_SW_CPU_CLOCK)
		return WORD_TIME;
	if (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES && !attr->exclude_kernel)
		return WORD_SWITCHES;
	if (attr->config == PERF_COUNT_SW_CPU_MIGRATIONS && !attr->exclude_kernel)
		return WORD_MIGRATIONS;
	return NEEDS_COUNTER;
}

/* While one such event exists, even disabled, the scheduler marks the tasks that it migrates. */
static int mark_migrations(struct count_meter *meter, struct event *event,
			   struct ktally_error *error)
{
	struct perf_event_attr attr = event->encodings[0].attr;
	struct cpu_list online = bpf_meter_online(&meter->bpf);

	attr.disabled = 1;
	if (meter->migrations_fd < 0)
		meter->migrations_fd = perf_open(&attr, -1, cpu_list_next(&online, 0), -1);
	return meter->migrations_fd < 0 ? event_give_up(event, meter->migrations_fd, error) : 0;
}

static int choose_sources(struct count_meter *meter, struct ktally_error *error)
{
	struct event_list *events = &meter->columns.events;
	bool wanted[MAX_EVENTS] = {0};
	int err = 0;

	for (size_t i = 0; !err && i < events->count; i++) {
		meter->words[i] = word_of(&events->items[i]);
		wanted[i] = meter->words[i] == NEEDS_COUNTER;
		if (meter->words[i] == WORD_MIGRATIONS)
			err = mark_migrations(meter, &events->items[i], error);
	}
	return err ?: bpf_meter_choose_counters(&meter->bpf, events, wanted, error);
}

static void tally_counter(struct count_meter *meter, size_t index, int cpu, const __u64 *words)
{
	const struct counters *counters = &meter->bpf.counters;
	const struct counter *counter = &counters->items[index];
	const __u64 *reading = &words[FIXED_WORDS + counter->word];

	tally_add(&meter->tallies[counter->event], reading[0],
		  counters_times(counters, index, cpu, reading, words[WORD_TIME]));
}

static int add_tallies(struct count_meter *meter, const struct owner *owner, uint64_t seen_ns)
{
	struct ledger *ledger = &meter->bpf.meter.ledger;
	int err = ledger_add(ledger, owner, 0, seen_ns, meter->tallies);

	memset(meter->tallies, 0, ledger->type.size);
	return err;
}

static int take_cell(void *context, int cpu, const void *key, const void *value)
{
	struct count_meter *meter = context;
	const __u64 *words = (const __u64 *)value + 1;
	size_t event_count = meter->columns.events.count;
	struct owner owner = *(const struct owner *)key;

	if (cpu >= 0)
		owner.cpu = (__u16)cpu;
	for (size_t i = 0; i < event_count; i++)
		if (meter->words[i] != NEEDS_COUNTER)
			meter->tallies[i].value = (int64_t)words[meter->words[i]];
	for (size_t i = 0; i < meter->bpf.counters.settings.count; i++)
		tally_counter(meter, i, owner.cpu, words);
	if (meter->columns.waits) {
		meter->tallies[event_count].value = (int64_t)words[WORD_WAIT];
		meter->tallies[event_count + 1].value = (int64_t)words[WORD_THROTTLED];
	}
	return add_tallies(meter, &owner, *(const __u64 *)value);
}

/* A wait that the end of measuring cuts short is over; one that a read finds is still open. */
static int take_open_wait(void *context, const void *record)
{
	struct count_meter *meter = context;
	const struct open_wait *open = record;
	struct tally *wait = &meter->tallies[meter->columns.events.count], *throttled = wait + 1;
	bool goes_on = meter->bpf.meter.enabled;

	if (!cpu_list_has(&meter->bpf.meter.target.cpus, open->owner.cpu))
		return 0;
	*(goes_on ? &wait->open : &wait->value) = (int64_t)open->wait_ns;
	*(goes_on ? &throttled->open : &throttled->value) = (int64_t)open->throttled_ns;
	return add_tallies(meter, &open->owner, 0);
}

static int walk_waits(struct count_meter *meter, const char *program, struct ktally_error *error)
{
	int err = programs_walk(&meter->bpf.programs, program, sizeof(struct open_wait),
				take_open_wait, meter);

	return err ? fail(error, EIO, "cannot walk the waiting tasks: %s", strerror(-err)) : 0;
}

static int enable(struct ktally_meter *base, struct ktally_error *error)
{
	struct count_meter *meter = (struct count_meter *)base;
	volatile struct count_shared *shared = &meter->skeleton->bss->count_shared;
	int err = bpf_meter_enable(base, error);

	if (err || !meter->columns.waits)
		return err;
	shared->waits_from_ns = watch_kernel_ns(&meter->bpf.watch);
	__atomic_store_n(&shared->tracks_waits, true, __ATOMIC_RELEASE);
	return walk_waits(meter, "waits_seed", error);
}

static int disable(struct ktally_meter *base, struct ktally_error *error)
{
	struct count_meter *meter = (struct count_meter *)base;
	volatile struct count_shared *shared = &meter->skeleton->bss->count_shared;
	int err;

	/* The waits stay as they are now, so none can end unseen before the walk. */
	shared->tracks_waits = false;
	shared->walk_ns = watch_kernel_ns(&meter->bpf.watch);
	err = bpf_meter_disable(base, error);
	return err || !meter->columns.waits ? err : walk_waits(meter, "waits_list", error);
}

static int gather(struct ktally_meter *base, struct ktally_error *error)
{
	struct count_meter *meter = (struct count_meter *)base;
	int err;

	if (meter->columns.waits)
		ledger_each(&base->ledger, columns_forget_open);
	meter->skeleton->bss->count_shared.walk_ns = watch_kernel_ns(&meter->bpf.watch);
	err = bpf_meter_gather(base, error);
	if (!err && meter->columns.waits && base->enabled) {
		err = walk_waits(meter, "waits_list", error);
		bpf_meter_count_losses(&meter->bpf);
	}
	ledger_each(&base->ledger, columns_settle);
	return err;
}

static void describe(struct ktally_meter *base, struct ktally_report *report)
{
	columns_describe(&((struct count_meter *)base)->columns, report);
}

static void release(struct ktally_meter *base)
{
	struct count_meter *meter = (struct count_meter *)base;

	bpf_meter_release(base);
	count_bpf__destroy(meter->skeleton);
	event_list_free(&meter->columns.events);
	if (meter->migrations_fd >= 0)
		close(meter->migrations_fd);
}

static const struct meter_type count_type = {
	.kind = "count",
	.enable = enable,
	.disable = disable,
	.poll = bpf_meter_poll,
	.gather = gather,
	.describe = describe,
	.release = release,
};

static void configure(struct count_meter *meter)
{
	static const char *const wait_programs[] = {"waits_wakeup", "waits_birth", "waits_migrate",
						    "waits_seed",   "waits_list",  "waits_probe"};
	size_t counter_bytes = meter->bpf.counters.words * sizeof(__u64);
	struct table_shape shape = {
		.cpu_state_size = offsetof(struct count_cpu, readings) + counter_bytes,
		.key_room = sizeof(struct owner),
		.key_size = sizeof(struct owner),
		.value_size = offsetof(struct count_sums, words[FIXED_WORDS]) + counter_bytes,
		.capacity = meter->bpf.meter.target.max_rows,
		.cell_bits = MOST_CELL_BITS,
		.least_cell_bits = LEAST_CELL_BITS,
		.cell_budget = CELL_BUDGET_BYTES,
		.overflow_cells = 1,
	};

	meter->bpf.take_cell = take_cell;
	bpf_meter_configure(&meter->bpf, BPF_METER_MEMORY(meter->skeleton), shape,
			    meter->columns.waits ? sizeof(struct wait) : 0);
	meter->skeleton->rodata->count.migrations = meter->migrations_fd >= 0;
	meter->skeleton->rodata->count.waits = meter->columns.waits;
	programs_want(&meter->bpf.programs, "switch_arrival", counter_bytes);
	for (size_t i = 0; i < ARRAY_SIZE(wait_programs); i++)
		programs_want(&meter->bpf.programs, wait_programs[i], meter->columns.waits);
}

static int start(struct count_meter *meter, struct ktally_error *error)
{
	struct ktally_meter *base = &meter->bpf.meter;
	char what[64];
	size_t events;
	int err = choose_sources(meter, error)
			  ?: columns_check(&meter->columns, &base->metrics, error);

	if (err)
		return err;
	if (BPF_METER_OPEN(&meter->bpf, count, meter->skeleton) ||
	    ledger_init(&base->ledger, &base->target, columns_sums_type(&meter->columns)))
		return fail_memory(error);
	meter->columns.rough_coverage = !meter->bpf.counters.settings.have_times;
	configure(meter);
	err = bpf_meter_start(&meter->bpf, BPF_METER_MEMORY(meter->skeleton), error);
	if (err)
		return err;
	if (meter->columns.waits &&
	    programs_run(meter->skeleton->progs.waits_probe, -1, 0, 0) != true)
		meter->columns.throttled_unmeasured = "this kernel has no CPU quotas to time";
	events = columns_measured_events(&meter->columns);
	snprintf(what, sizeof(what), "%zu event%s%s", events, events == 1 ? "" : "s",
		 meter->columns.waits ? " and waits" : "");
	bpf_meter_set_description(&meter->bpf, what);
	return 0;
}

int count_open_bpf(const struct count_request *request, struct ktally_meter **out,
		   struct ktally_error *error)
{
	int err = meter_create(out, sizeof(struct count_meter), &count_type, error);
	struct count_meter *meter = (struct count_meter *)*out;

	if (!meter)
		return err;
	meter->migrations_fd = -1;
	meter->bpf.meter.features = request->features;
	bpf_meter_begin(&meter->bpf, &request->options);
	err = err ?: columns_init(&meter->columns, *out, request, error);
	if (!err && columns_are_of_devices(&meter->columns, &(*out)->metrics)) {
		bpf_meter_end(&meter->bpf);
		ktally_close(*out);
		return count_open_plain(request, out, error);
	}
	err = err ?: target_init(&meter->bpf.meter.target, &request->options, request->usual_by, error)
		  ?: start(meter, error);
	bpf_meter_end(&meter->bpf);
	return err;
}
