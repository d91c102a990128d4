/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where a meter's sums are kept.
 *
 * Each CPU adds to a small cache of cells of its own, with no helper call, lock or atomic. A cell
 * that has to make way is added to a hash table that all CPUs share. Both come in two halves: the
 * loader turns every CPU to the other half, and then empties the first at leisure. So no update is
 * lost to a reader, and the kernel holds only what was active since the last turn.
 *
 * The loader sets all sizes.
 */
#pragma once

#include "common.h"
#include "table_types.h"

const volatile struct table_settings table;
struct table_shared table_shared;

struct mapped_array {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
};

struct shared_rows {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
};

struct mapped_array cpu_states SEC(".maps");
struct mapped_array cells SEC(".maps");
struct shared_rows rows_0 SEC(".maps");
struct shared_rows rows_1 SEC(".maps");

static __always_inline void *cpu_state(__u32 cpu)
{
	return bpf_map_lookup_elem(&cpu_states, &cpu);
}

static __always_inline void *cell_at(__u32 index)
{
	return bpf_map_lookup_elem(&cells, &index);
}

static __always_inline void *overflow_cell(const struct cpu_control *control, __u32 index)
{
	return cell_at(control->first_cell + (1U << table.cell_bits) + index);
}

static __always_inline void turn_to(struct cpu_control *control, __u32 cpu, __u64 half)
{
	control->half = half & 1;
	control->first_cell = (cpu * 2 + control->half) * table.cells_per_half;
}

/* Returns whether `changing` is this CPU, in which case the meter stops measuring on it. */
static __always_inline bool announce_hotplug(struct cpu_control *control, __u32 changing)
{
	if (changing != bpf_get_smp_processor_id())
		return false;
	if (!control->announced) {
		control->announced = true;
		send_news(NOTE_CPU_CHANGING);
	}
	return true;
}

static __always_inline void *row_in(void *rows, __u32 half, const void *key, const void *first)
{
	void *row = bpf_map_lookup_elem(rows, key);

	if (row)
		return row;
	if (!bpf_map_update_elem(rows, key, first, BPF_NOEXIST))
		atomic_add(table_shared.entries[half], 1);
	if (READ_ONCE(table_shared.entries[half]) >= table.capacity / 4 &&
	    !table_shared.warned[half]) {
		table_shared.warned[half] = true;
		send_news(NOTE_TABLE_FILLING);
	}
	return bpf_map_lookup_elem(rows, key);
}

/* The shared row for `key`, to be added to atomically; NULL if there is no room. */
static __always_inline void *shared_row_starting(const struct cpu_control *control, const void *key,
						 const void *first)
{
	return control->half ? row_in(&rows_1, 1, key, first) : row_in(&rows_0, 0, key, first);
}

static __always_inline void *shared_row(const struct cpu_control *control, const void *key)
{
	return shared_row_starting(control, key, zeros);
}

/*
 * Brackets the work of a program that can be interrupted or preempted, so that the control program
 * and the scheduler's hooks keep out of this CPU's cells meanwhile.
 */
static __always_inline bool cpu_enter(struct cpu_control *control)
{
	if (READ_ONCE(control->busy)) {
		lose(LOSS_SKIPPED_HOOKS);
		return false;
	}
	WRITE_ONCE(control->busy, true);
	barrier();
	return true;
}

static __always_inline void cpu_leave(struct cpu_control *control)
{
	barrier();
	WRITE_ONCE(control->busy, false);
}
