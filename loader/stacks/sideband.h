/* SPDX-License-Identifier: BSD-2-Clause */
/* News of mappings, forks, execs and exits from the running kernel, passed on in order of time. */
#pragma once

#include "stacks/spaces.h"

struct sideband;

/* Times are CLOCK_MONOTONIC as BPF programs see it. Free it before `spaces`. */
int sideband_create(struct sideband **sideband, struct spaces *spaces, int cpu_count,
		    struct ktally_error *error);
/* In place of any earlier event of that CPU. Gives -ENODEV if it is not online. */
int sideband_open_cpu(struct sideband *sideband, int cpu, struct ktally_error *error);
void sideband_free(struct sideband *sideband);

/* Readable when a buffer is filling. */
int sideband_fd(const struct sideband *sideband);
/* Returns 0 or -ENOMEM. */
int sideband_poll(struct sideband *sideband);
/* How many records the kernel dropped. */
uint64_t sideband_lost(const struct sideband *sideband);
