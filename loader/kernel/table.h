/* SPDX-License-Identifier: BSD-2-Clause */
/* The loader's side of bpf/table.h: it starts, turns and stops the CPUs, and empties a half. */
#pragma once

#include "kernel/programs.h"
#include "pmu/cpu_list.h"
#include "table_types.h"

/* A cell is a key, then a value whose first word is 0 while it is unused. */
struct table_shape {
	size_t cpu_state_size;
	size_t key_room; /* the key's place in a cell */
	size_t key_size; /* how much of that is in use */
	size_t value_size;
	size_t capacity;	/* of each shared half */
	unsigned int cell_bits; /* fewer are taken, down to the least, to keep within the budget */
	unsigned int least_cell_bits;
	size_t cell_budget; /* in bytes, for all CPUs together */
	size_t overflow_cells;
	int cpu_count;
};

struct table {
	struct table_shape shape;
	struct programs *programs;
	const struct bpf_program *control;
	struct table_shared *shared;
	char *cpu_states;
	char *cells;
	char *batch;
	const struct bpf_program *taker;
	char *taken;
	unsigned int half; /* that the kernel is writing to */
};

/* Before the programs are loaded, and after. */
void table_configure(struct table *table, struct programs *programs, struct table_shape shape,
		     struct table_settings *settings);
int table_map(struct table *table, struct table_shared *shared, struct ktally_error *error);
/*
 * While user space reads or changes a map, the kernel skips the programs of perf events on that
 * CPU, even if it is preempted meanwhile. This has `program` fetch the shared rows instead: it is
 * given a half, and moves the row with the key in `cell` to there.
 */
void table_take_by_program(struct table *table, const char *program, void *cell);
void table_free(struct table *table);

volatile struct cpu_control *table_cpu(const struct table *table, int cpu);

/* Gives -ENXIO for a CPU that is offline. */
int table_control(struct table *table, int cpu, enum control command);
/* Sends the command to every CPU that is measuring. */
int table_control_all(struct table *table, enum control command, struct ktally_error *error);

/* Turns the kernel to the other half. Empty the first before the next turn. */
int table_turn(struct table *table, struct ktally_error *error);

/* `cpu` is that of a cell, or -1 for a shared row. The key is whole, padded with zeros. */
typedef int (*table_visit)(void *context, int cpu, const void *key, const void *value);
int table_empty(struct table *table, table_visit visit, void *context, struct ktally_error *error);
