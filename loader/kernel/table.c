// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/table.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define BATCH_ROWS 1024
#define CACHE_LINE 128 /* two CPUs' states never share one */
#define BUSY_PATIENCE_NS (5 * SECOND_NS)

static const char *const row_maps[2] = {"rows_0", "rows_1"};

static size_t cell_size(const struct table *table)
{
	return table->shape.key_room + table->shape.value_size;
}

static size_t cells_per_half(const struct table *table)
{
	return ((size_t)1 << table->shape.cell_bits) + table->shape.overflow_cells;
}

static size_t cell_count(const struct table *table)
{
	return (size_t)table->shape.cpu_count * 2 * cells_per_half(table);
}

static size_t cpu_states_size(const struct table *table)
{
	return (size_t)table->shape.cpu_count * table->shape.cpu_state_size;
}

static void shape_map(struct table *table, const char *name, size_t value_size, size_t entries)
{
	bpf_map__set_value_size(programs_map(table->programs, name), (__u32)value_size);
	programs_size_map(table->programs, name, entries);
}

void table_configure(struct table *table, struct programs *programs, struct table_shape shape,
		     struct table_settings *settings)
{
	shape.cpu_state_size = (shape.cpu_state_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	table->shape = shape;
	table->programs = programs;
	while (table->shape.cell_bits > shape.least_cell_bits &&
	       cell_count(table) * cell_size(table) > shape.cell_budget)
		table->shape.cell_bits--;
	settings->capacity = (__u32)shape.capacity;
	settings->cell_bits = table->shape.cell_bits;
	settings->cells_per_half = (__u32)cells_per_half(table);
	table->control = bpf_object__find_program_by_name(programs->object, "table_control");
	shape_map(table, "cpu_states", shape.cpu_state_size, (size_t)shape.cpu_count);
	shape_map(table, "cells", cell_size(table), cell_count(table));
	for (int half = 0; half < 2; half++) {
		bpf_map__set_key_size(programs_map(programs, row_maps[half]),
				      (__u32)shape.key_size);
		shape_map(table, row_maps[half], shape.value_size, shape.capacity);
	}
}

static char *map_array(struct table *table, const char *name, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(programs_map(table->programs, name)), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

int table_map(struct table *table, struct table_shared *shared, struct ktally_error *error)
{
	table->shared = shared;
	table->cpu_states = map_array(table, "cpu_states", cpu_states_size(table));
	table->cells = map_array(table, "cells", cell_count(table) * cell_size(table));
	table->batch = calloc(BATCH_ROWS + 1, cell_size(table));
	return table->cpu_states && table->cells && table->batch ? 0 : fail_memory(error);
}

void table_take_by_program(struct table *table, const char *program, void *cell)
{
	table->taker = bpf_object__find_program_by_name(table->programs->object, program);
	table->taken = cell;
}

void table_free(struct table *table)
{
	if (table->cpu_states)
		munmap(table->cpu_states, cpu_states_size(table));
	if (table->cells)
		munmap(table->cells, cell_count(table) * cell_size(table));
	free(table->batch);
}

volatile struct cpu_control *table_cpu(const struct table *table, int cpu)
{
	return (void *)(table->cpu_states + (size_t)cpu * table->shape.cpu_state_size);
}

int table_control(struct table *table, int cpu, enum control command)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + BUSY_PATIENCE_NS;

	for (int tries = 0; clock_ns(CLOCK_MONOTONIC) < deadline; tries++) {
		int result = programs_run(table->control, cpu, command, table->half);

		if (result != CONTROL_BUSY)
			return result;
		/* The program in the way may be one that this very thread has preempted. */
		if (tries >= 16)
			usleep(50);
	}
	return -EBUSY;
}

int table_control_all(struct table *table, enum control command, struct ktally_error *error)
{
	for (int cpu = 0; cpu < table->shape.cpu_count; cpu++) {
		int err = table_cpu(table, cpu)->measuring ? table_control(table, cpu, command) : 0;

		if (err && err != -ENXIO)
			return fail(error, EIO, "cannot collect the counts of CPU %d: %s", cpu,
				    strerror(-err));
	}
	return 0;
}

int table_turn(struct table *table, struct ktally_error *error)
{
	table->half ^= 1;
	return table_control_all(table, CONTROL_TURN, error);
}

static int empty_cells(struct table *table, unsigned int half, int cpu, table_visit visit,
		       void *context)
{
	char *cell =
		table->cells + ((size_t)cpu * 2 + half) * cells_per_half(table) * cell_size(table);

	for (size_t i = 0; i < cells_per_half(table); i++, cell += cell_size(table)) {
		const void *value = cell + table->shape.key_room;
		int err;

		if (!*(const uint64_t *)value)
			continue;
		err = visit(context, cpu, cell, value);
		memset(cell, 0, cell_size(table));
		if (err)
			return err;
	}
	return 0;
}

static int rows_fd(const struct table *table, unsigned int half)
{
	return bpf_map__fd(programs_map(table->programs, row_maps[half]));
}

static int take_rows_singly(struct table *table, unsigned int half, table_visit visit,
			    void *context)
{
	char *next = table->batch, *key = table->taken;
	int fd = rows_fd(table, half), end = bpf_map_get_next_key(fd, NULL, next);

	while (!end) {
		int err;

		memcpy(key, next, table->shape.key_size);
		/* From a key that is gone, the search would start again. */
		end = bpf_map_get_next_key(fd, key, next);
		err = programs_run(table->taker, -1, half, 0)
			      ?: visit(context, -1, key, key + table->shape.key_room);
		if (err)
			return err;
	}
	return end == -ENOENT ? 0 : end;
}

static int take_rows_in_batches(struct table *table, unsigned int half, table_visit visit,
				void *context)
{
	const struct table_shape *shape = &table->shape;
	int fd = rows_fd(table, half), end = 0;
	char *key = table->batch, *keys = key + shape->key_room;
	char *values = keys + BATCH_ROWS * shape->key_size;
	__u32 place = 0;

	while (!end) {
		__u32 count = BATCH_ROWS;

		end = bpf_map_lookup_and_delete_batch(fd, &place, &place, keys, values, &count,
						      NULL);
		if (end && end != -ENOENT)
			return end;
		for (__u32 i = 0; i < count; i++) {
			int err;

			memcpy(key, keys + i * shape->key_size, shape->key_size);
			err = visit(context, -1, key, values + i * shape->value_size);
			if (err)
				return err;
		}
	}
	return 0;
}

static int empty_rows(struct table *table, unsigned int half, table_visit visit, void *context)
{
	int err;

	if (!table->shared->entries[half])
		return 0;
	err = (table->taker ? take_rows_singly : take_rows_in_batches)(table, half, visit, context);
	if (err)
		return err;
	table->shared->entries[half] = 0;
	table->shared->warned[half] = false;
	return 0;
}

int table_empty(struct table *table, table_visit visit, void *context, struct ktally_error *error)
{
	unsigned int half = table->half ^ 1;
	int err = empty_rows(table, half, visit, context);

	for (int cpu = 0; !err && cpu < table->shape.cpu_count; cpu++)
		err = empty_cells(table, half, cpu, visit, context);
	return err ? fail(error, EIO, "cannot read the kernel's table: %s", strerror(-err)) : 0;
}
