/* SPDX-License-Identifier: BSD-2-Clause */
/* A meter whose programs use the shared target, table and counters. */
#pragma once

#include "kernel/table.h"
#include "meter/meter.h"
#include "meter/stream.h"
#include "pmu/counters.h"
#include "target/watch.h"

struct bpf_meter {
	struct ktally_meter meter;
	struct programs programs;
	struct watch watch;
	struct table table;
	struct counters counters;
	struct stream stream;
	table_visit take_cell; /* moves a cell or shared row into the ledger; gets this meter */
	/* For a meter with events of its own on each CPU, else NULL. -ENODEV leaves that CPU out.
	 */
	int (*open_cpu)(struct bpf_meter *meter, int cpu, struct ktally_error *error);
	struct cpu_list ready; /* the CPUs whose events are open and alive */
	bool tried_second_hook;
	bool gathering;
	int64_t hotplug_until_ns;
	int64_t next_drain_ns;
};

/* Where a skeleton has the shared headers' variables. */
struct bpf_meter_memory {
	struct bpf_object_skeleton *skeleton;
	struct target_settings *target;
	struct table_settings *table;
	struct counter_settings *counters;
	struct target_shared *shared;
	struct table_shared *table_shared;
};

#define BPF_METER_MEMORY(skel)                                                                     \
	((struct bpf_meter_memory){(skel)->skeleton, &(skel)->rodata->target,                      \
				   &(skel)->rodata->table, &(skel)->rodata->counters,              \
				   &(skel)->bss->shared, &(skel)->bss->table_shared})

/* Opens whichever build of bpf/NAME.bpf.c suits the kernel into `skel`. Gives 0 or -ENOMEM. */
#define BPF_METER_OPEN(meter_, name, skel)                                                         \
	__extension__({                                                                            \
		size_t probed_size;                                                                \
		const void *probed = name##_probed_bpf__elf_bytes(&probed_size);                   \
		(skel) = calloc(1, sizeof(*(skel)));                                               \
		!(skel) || name##_bpf__create_skeleton(skel)                                       \
			? -ENOMEM                                                                  \
			: bpf_meter_open_object(meter_, (skel)->skeleton, probed, probed_size);    \
	})
int bpf_meter_open_object(const struct bpf_meter *meter, struct bpf_object_skeleton *skeleton,
			  const void *probed, size_t probed_size);

/* The measured CPUs that are online now. */
struct cpu_list bpf_meter_online(const struct bpf_meter *meter);

/* Opening, in this order. Between the last two, a meter makes its own settings. */
void bpf_meter_begin(struct bpf_meter *meter, const struct ktally_options *options);
int bpf_meter_choose_counters(struct bpf_meter *meter, struct event_list *events,
			      const bool *wanted, struct ktally_error *error);
void bpf_meter_configure(struct bpf_meter *meter, struct bpf_meter_memory memory,
			 struct table_shape shape, size_t task_size);
int bpf_meter_start(struct bpf_meter *meter, struct bpf_meter_memory memory,
		    struct ktally_error *error);
void bpf_meter_set_description(struct bpf_meter *meter, const char *what);
/* Ends what bpf_meter_begin() began, whatever happened since. */
void bpf_meter_end(struct bpf_meter *meter);

/* For struct meter_type. Release comes before the skeleton is destroyed. */
int bpf_meter_enable(struct ktally_meter *meter, struct ktally_error *error);
int bpf_meter_disable(struct ktally_meter *meter, struct ktally_error *error);
int bpf_meter_poll(struct ktally_meter *meter, struct ktally_error *error);
int bpf_meter_gather(struct ktally_meter *meter, struct ktally_error *error);
void bpf_meter_release(struct ktally_meter *meter);

/* Takes the news of cgroups, and then the stream. If `ending`, no record is held back. */
int bpf_meter_take_news(struct bpf_meter *meter, bool ending, struct ktally_error *error);
/* Attaches the program switch_arrival, if that was loaded and has not been tried yet. */
void bpf_meter_add_second_hook(struct bpf_meter *meter);

/* Updates `lost`, after a meter has added more to the ledger. */
void bpf_meter_count_losses(struct bpf_meter *meter);
