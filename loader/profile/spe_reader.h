/* SPDX-License-Identifier: BSD-2-Clause */
/* Arm SPE records from each CPU's AUX buffer. */
#pragma once

#include "profile/plan.h"
#include "profile/spe_packets.h"

struct spe_reader;

int spe_reader_create(struct spe_reader **reader, const struct plan *plan, int cpu_count,
		      struct ktally_error *error);
/* In place of any earlier event of that CPU. Gives -ENODEV if it is offline or lacks SPE. */
int spe_reader_open_cpu(struct spe_reader *reader, int cpu, struct ktally_error *error);
/* They start off. */
void spe_reader_switch(struct spe_reader *reader, bool on);
void spe_reader_free(struct spe_reader *reader);

/* `tid` is from the record's context, or else from the CPU's switches. */
typedef int spe_visit(void *context, int cpu, uint32_t tid, const struct spe_record *record);
/* Flushes the hardware and decodes what has come. Passes on a visit's non-zero return. */
int spe_reader_poll(struct spe_reader *reader, spe_visit *visit, void *context);
/* Truncated buffers, collisions, and records whose thread could not be told. */
uint64_t spe_reader_lost(const struct spe_reader *reader);
/* Of the first CPU, or 0. */
uint64_t spe_machine_midr(const char *sysfs);
