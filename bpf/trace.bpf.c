// SPDX-License-Identifier: BSD-2-Clause
/* Copies the records of any tracepoint, and counts those that it sent. */
#include "trace_types.h"

struct meter_task {
	__u64 unused;
};

#include "counters.h"
#include "stream.h"
#include "table_hooks.h"
#include "target_hooks.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_TRACEPOINTS);
	__type(key, __u32);
	__type(value, struct trace_shape);
} shapes SEC(".maps");

/* A record belongs to whoever its task belongs to at that moment. */
static __always_inline void meter_owner_changed(const char *new_comm)
{
}

/* Global, so that the verifier goes through the loop once, and not once for each way to it. */
__noinline int record_size(__u64 record, __u32 tracepoint)
{
	const struct trace_shape *shape = bpf_map_lookup_elem(&shapes, &tracepoint);
	__u32 size;

	if (!shape)
		return 0;
	size = shape->fixed_size;
	for (__u32 i = 0; i < MAX_DYNAMIC_FIELDS && i < shape->dynamic_count; i++) {
		__u32 place, end;

		bpf_probe_read_kernel(&place, sizeof(place), (void *)record + shape->dynamic[i].at);
		end = shape->dynamic[i].base + (place & 0xffff) + (place >> 16);
		if (end > size)
			size = end;
	}
	return size < MAX_TRACE_BYTES ? size : MAX_TRACE_BYTES;
}

/* `room` is a constant, as a reservation's size has to be. */
static __always_inline bool send_within(void *context, struct task_struct *task,
					const struct trace_key *key, __u64 now, __u32 size,
					const __u32 room)
{
	struct record_head *head = record_begin(context, task, &key->owner, now, room);
	struct trace_record *record;
	__u64 length = size - sizeof(*record);

	if (!head)
		return false;
	record = record_payload(head);
	*record = (struct trace_record){key->tracepoint, size};
	barrier_var(length);
	if (length > room - sizeof(*record) ||
	    bpf_probe_read_kernel(record + 1, length, context + sizeof(*record)))
		record->size = 0;
	return record_send(context, head);
}

static __always_inline bool send(void *context, struct task_struct *task,
				 const struct trace_key *key, __u64 now)
{
	__u32 size = record_size(address_of(context), key->tracepoint);

	if (size <= 64)
		return send_within(context, task, key, now, size, 64);
	if (size <= 192)
		return send_within(context, task, key, now, size, 192);
	if (size <= 1024)
		return send_within(context, task, key, now, size, 1024);
	return send_within(context, task, key, now, size, MAX_TRACE_BYTES);
}

static __always_inline void count(const struct cpu_control *cpu, struct task_struct *task,
				  struct trace_key *key, __u64 now)
{
	struct trace_sums *sums;

	if (rows_are_by_task() && key->owner.kind == OWNER_TASK)
		owner_add_task(&key->owner, task);
	key->owner.cpu = table.by_cpu ? bpf_get_smp_processor_id() : ANY_CPU;
	sums = shared_row(cpu, key);
	if (!sums) {
		struct trace_cell *cell = overflow_cell(cpu, 0);

		if (!cell)
			return;
		cell->key.owner.kind = OWNER_OTHER;
		cell->key.owner.cpu = ANY_CPU;
		sums = &cell->sums;
		lose(LOSS_ROWS);
	}
	sums->seen_ns = now;
	atomic_add(sums->records, 1);
}

SEC("tracepoint")
int trace_hit(void *context)
{
	struct task_struct *task = current_task();
	struct trace_key key = {};
	struct cpu_control *cpu;

	keep_ordinary_stack(context);
	if (!owner_select(&key.owner, task) || !stream_wants(&key.owner, task))
		return PASS_ON;
	cpu = cpu_state(bpf_get_smp_processor_id());
	if (!cpu || !cpu_enter(cpu))
		return PASS_ON;
	if (READ_ONCE(cpu->measuring)) {
		__u64 now = bpf_ktime_get_ns();

		key.tracepoint = bpf_get_attach_cookie(context);
		if (send(context, task, &key, now))
			count(cpu, task, &key, now);
	}
	cpu_leave(cpu);
	return PASS_ON;
}
