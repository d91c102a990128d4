// SPDX-License-Identifier: BSD-2-Clause
#include "meter/bpf_meter.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"

/* The kernel also asks for a drain when a table starts to fill. */
#define DRAIN_PERIOD_MS 1000
#define HOTPLUG_POLL_MS 5
#define STREAM_POLL_MS 20
#define HOTPLUG_WATCH_NS SECOND_NS
/* Small tables overflow in the ledger instead, which knows what is dead. */
#define SMALLEST_KERNEL_TABLE 256

struct cpu_list bpf_meter_online(const struct bpf_meter *meter)
{
	const struct target *target = &meter->meter.target;
	struct cpu_list online = target->cpus;

	for (size_t i = 0; i < ARRAY_SIZE(online.bits); i++)
		online.bits[i] &= target->topology.online.bits[i];
	return online;
}

void bpf_meter_begin(struct bpf_meter *meter, const struct ktally_options *options)
{
	meter->programs.features = &meter->meter.features;
	meter->programs.log = options->log;
	meter->programs.log_context = options->log_context;
	programs_capture_log(&meter->programs);
}

int bpf_meter_open_object(const struct bpf_meter *meter, struct bpf_object_skeleton *skeleton,
			  const void *probed, size_t probed_size)
{
	if (!meter->meter.features.has[FEATURE_TYPED_TASK]) {
		skeleton->data = probed;
		skeleton->data_sz = probed_size;
	}
	return bpf_object__open_skeleton(skeleton, NULL) ? -ENOMEM : 0;
}

void bpf_meter_set_description(struct bpf_meter *meter, const char *what)
{
	int cpus = cpu_list_count(&meter->ready);

	snprintf(meter->meter.description, sizeof(meter->meter.description),
		 "%s on %d CPU%s with BPF", what, cpus, cpus == 1 ? "" : "s");
}

void bpf_meter_end(struct bpf_meter *meter)
{
	counters_end_trials(&meter->counters);
	meter->programs.log = NULL; /* its context need not outlive the open */
	programs_release_log();
}

int bpf_meter_choose_counters(struct bpf_meter *meter, struct event_list *events,
			      const bool *wanted, struct ktally_error *error)
{
	struct cpu_list online = bpf_meter_online(meter);

	meter->counters.cpu_count = meter->meter.target.topology.cpu_count;
	return counters_choose(&meter->counters, events, wanted, &online,
			       meter->meter.features.has[FEATURE_COUNTER_TIMES], error);
}

void bpf_meter_configure(struct bpf_meter *meter, struct bpf_meter_memory memory,
			 struct table_shape shape, size_t task_size)
{
	struct target *target = &meter->meter.target;

	meter->programs.object = *memory.skeleton->obj;
	watch_configure(&meter->watch, target, &meter->programs, memory.target, task_size);
	if (!keys_need_task(&target->keys))
		shape.key_size -= sizeof(struct owner) - OWNER_SHORT_SIZE;
	if (shape.capacity < SMALLEST_KERNEL_TABLE)
		shape.capacity = SMALLEST_KERNEL_TABLE;
	shape.cpu_count = target->topology.cpu_count;
	table_configure(&meter->table, &meter->programs, shape, memory.table);
	memory.table->by_cpu = keys_need_cpu(&target->keys);
	*memory.counters = meter->counters.settings;
	programs_size_map(&meter->programs, "perf_events",
			  (size_t)shape.cpu_count * meter->counters.settings.count);
}

static int start_cpu(struct bpf_meter *meter, int cpu, struct ktally_error *error)
{
	int err = table_control(&meter->table, cpu, CONTROL_START);

	if (err == -ENXIO)
		cpu_list_set(&meter->ready, cpu, false);
	else if (err)
		return fail(error, EOPNOTSUPP, "cannot start measuring on CPU %d: %s", cpu,
			    strerror(-err));
	return 0;
}

/* Opens the events of each CPU that is online and lacks them, and lets it join in. */
static int ready_cpus(struct bpf_meter *meter, struct ktally_error *error)
{
	int map_fd = bpf_map__fd(programs_map(&meter->programs, "perf_events"));
	struct cpu_list online = bpf_meter_online(meter);

	cpu_list_for_each(cpu, &online) {
		int err;

		if (cpu_list_has(&meter->ready, cpu))
			continue;
		err = counters_open_cpu(&meter->counters, map_fd, cpu, error);
		err = err ?: stream_stacks_open_cpu(&meter->stream.stacks, cpu, error);
		if (!err && meter->open_cpu)
			err = meter->open_cpu(meter, cpu, error);
		if (err == -ENODEV)
			continue;
		if (err)
			return err;
		cpu_list_set(&meter->ready, cpu, true);
		if (!meter->meter.enabled)
			continue;
		meter->meter.lost.counts[LOST_HOTPLUG]++;
		err = start_cpu(meter, cpu, error);
		if (err)
			return err;
	}
	return 0;
}

int bpf_meter_start(struct bpf_meter *meter, struct bpf_meter_memory memory,
		    struct ktally_error *error)
{
	return programs_load(&meter->programs, memory.skeleton, error)
		       ?: table_map(&meter->table, memory.table_shared, error)
		       ?: ready_cpus(meter, error)
		       ?: watch_start(&meter->watch, memory.shared, error)
		       ?: meter_listen(&meter->meter, watch_fd(&meter->watch), error)
?: stream_start(&meter->stream, &meter->meter, &meter->watch, error);
}

void bpf_meter_release(struct ktally_meter *base)
{
	struct bpf_meter *meter = (struct bpf_meter *)base;

	programs_detach(&meter->programs);
	watch_free(&meter->watch);
	stream_free(&meter->stream);
	table_free(&meter->table);
	counters_free(&meter->counters);
}

static int follow_hotplug(struct bpf_meter *meter, int64_t now_ns, struct ktally_error *error)
{
	struct target *target = &meter->meter.target;

	cpu_list_for_each(cpu, &target->cpus) {
		volatile struct cpu_control *control = table_cpu(&meter->table, cpu);

		if (!control->announced)
			continue;
		control->announced = false;
		if (control->measuring)
			table_control(&meter->table, cpu, CONTROL_STOP);
		cpu_list_set(&meter->ready, cpu, false);
		meter->hotplug_until_ns = now_ns + HOTPLUG_WATCH_NS;
	}
	if (!meter->hotplug_until_ns)
		return 0;
	if (now_ns > meter->hotplug_until_ns)
		meter->hotplug_until_ns = 0;
	return topology_refresh(&target->topology, SYSFS, error) ?: ready_cpus(meter, error);
}

int bpf_meter_enable(struct ktally_meter *base, struct ktally_error *error)
{
	struct bpf_meter *meter = (struct bpf_meter *)base;

	counters_read_clocks(&meter->counters);
	cpu_list_for_each(cpu, &meter->ready) {
		int err = start_cpu(meter, cpu, error);

		if (err)
			return err;
	}
	return 0;
}

/* A record is judged only after all news of cgroups from before it. */
int bpf_meter_take_news(struct bpf_meter *meter, bool ending, struct ktally_error *error)
{
	uint64_t now_ns = watch_kernel_ns(&meter->watch);

	return watch_poll(&meter->watch, error)
		       ?: stream_poll(&meter->stream, now_ns, ending, error);
}

/* News is taken after the turn, so that every cgroup in the finished half is known. */
static int drain(struct bpf_meter *meter, bool ending, struct ktally_error *error)
{
	struct target *target = &meter->meter.target;
	int err = table_turn(&meter->table, error);

	counters_read_clocks(&meter->counters);
	err = err ?: bpf_meter_take_news(meter, ending, error);
	if (!err && ledger_resume(&meter->meter.ledger, ending))
		err = fail_memory(error);
	err = err ?: table_empty(&meter->table, meter->take_cell, meter, error);
	if (target_needs_cgroups(target))
		cgroups_forget(&target->cgroups);
	watch_heard(&meter->watch, NOTE_TABLE_FILLING);
	meter->next_drain_ns = clock_ns(CLOCK_MONOTONIC) + DRAIN_PERIOD_MS * MILLISECOND_NS;
	return err;
}

int bpf_meter_disable(struct ktally_meter *base, struct ktally_error *error)
{
	struct bpf_meter *meter = (struct bpf_meter *)base;
	int err = table_control_all(&meter->table, CONTROL_STOP, error);

	meter_mark_end(base);
	return err ?: drain(meter, false, error);
}

/* It doubles the cost of a switch, and kernels before 6.15 lack it: then the loss goes on. */
void bpf_meter_add_second_hook(struct bpf_meter *meter)
{
	if (meter->tried_second_hook)
		return;
	meter->tried_second_hook = true;
	programs_capture_log(&meter->programs);
	programs_attach_late(&meter->programs, "switch_arrival");
	programs_release_log();
}

static int next_poll_ms(const struct bpf_meter *meter, int64_t now_ns)
{
	int wait_ms = (int)((meter->next_drain_ns - now_ns) / MILLISECOND_NS) + 1;
	int review_ms = cgroups_review_ms(&meter->meter.target.cgroups);

	if (stream_is_on(&meter->stream) && meter->meter.enabled)
		wait_ms = meter->stream.behind ? 0 : STREAM_POLL_MS;
	if (meter->hotplug_until_ns && HOTPLUG_POLL_MS < wait_ms)
		wait_ms = HOTPLUG_POLL_MS;
	return review_ms && review_ms < wait_ms ? review_ms : wait_ms;
}

int bpf_meter_poll(struct ktally_meter *base, struct ktally_error *error)
{
	struct bpf_meter *meter = (struct bpf_meter *)base;
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int err = meter->gathering ? watch_poll(&meter->watch, error)
				   : bpf_meter_take_news(meter, false, error);

	err = err ?: follow_hotplug(meter, now_ns, error);
	if (!err && watch_heard(&meter->watch, NOTE_RUNNING_TASK_MOVED))
		err = table_control_all(&meter->table, CONTROL_SETTLE, error);
	if (!err &&
	    (watch_heard(&meter->watch, NOTE_TABLE_FILLING) || now_ns >= meter->next_drain_ns))
		err = drain(meter, false, error);
	if (err)
		return err;
	if (watch_heard(&meter->watch, NOTE_SWITCH_UNSEEN) ||
	    !base->features.has[FEATURE_EVERY_SWITCH])
		bpf_meter_add_second_hook(meter);
	base->target_ended = watch_target_ended(&meter->watch);
	return next_poll_ms(meter, now_ns);
}

void bpf_meter_count_losses(struct bpf_meter *meter)
{
	const __u64 *in_kernel = meter->watch.shared->lost;
	const struct ledger *ledger = &meter->meter.ledger;
	uint64_t *lost = meter->meter.lost.counts;

	lost[LOST_ROWS] = in_kernel[LOSS_ROWS] + ledger->folded;
	lost[LOST_RECORDS] = in_kernel[LOSS_RECORDS] + meter->stream.dropped;
	lost[LOST_TASKS] = in_kernel[LOSS_TASKS];
	lost[LOST_COUNTER_READS] = in_kernel[LOSS_COUNTER_READS];
	lost[LOST_SKIPPED_HOOKS] =
		in_kernel[LOSS_SKIPPED_HOOKS] + programs_skipped(&meter->programs);
	lost[LOST_UNSEEN_SWITCHES] = in_kernel[LOSS_UNSEEN_SWITCHES];
	lost[LOST_MAPPINGS] = stream_stacks_lost(&meter->stream.stacks);
	lost[LOST_CGROUP_NAMES] = ledger->unnamed;
}

int bpf_meter_gather(struct ktally_meter *base, struct ktally_error *error)
{
	struct bpf_meter *meter = (struct bpf_meter *)base;
	int err = drain(meter, !base->enabled, error);

	bpf_meter_count_losses(meter);
	/* The drain took news that a poll has to act on. Later records belong to the next report.
	 */
	meter->gathering = true;
	err = err ?: ktally_poll(base, error);
	meter->gathering = false;
	return err;
}
